package aws_test

import (
	"testing"
	"time"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	const moment = 40 * time.Millisecond
	cloud := ec2fake.Start(t, ec2fake.Options{
		ListLag: moment, BootTime: moment, StopTime: moment, CheckTime: moment, DrainTime: moment, PageSize: 5,
	})
	cloud.SetParameter("/images/web", ec2fake.ImageV1)
	suite := conformance.NewInstanceSuite(t, aws.New,
		conformance.Values{"region": ec2fake.Region, "endpoint": cloud.URL, "list_lag": "100ms"},
		conformance.Values{"ami_parameter": "/images/web", "instance_type": "t3.micro", "hibernation": true, "target_group_arns": []string{ec2fake.TargetGroup}})
	suite.MaxInstances = 12
	suite.Test(t)
}
