package gce

import (
	"testing"
	"time"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	const moment = 40 * time.Millisecond
	cloud := gcefake.New(t, gcefake.Options{ListLag: 4 * moment, OperationTime: moment, StopTime: moment, DrainTime: moment, PageSize: 3})
	cloud.AddGroup(zoneA, "web")
	cloud.AddBackendService("web", "web")
	cloud.PublishImage("debian-cloud", "debian-12", "debian-12-bookworm-v20260101")
	suite := conformance.NewInstanceSuite(t, New,
		conformance.Values{"project": gcefake.Project, "zones": []string{zoneA}, "endpoint": cloud.URL, "list_lag": "200ms"},
		conformance.Values{"machine_type": "e2-small", "image_family": "debian-cloud/debian-12", "instance_group": "web", "backend_services": []string{"web"}})
	suite.MaxInstances = 12
	suite.Test(t)
}
