package aws_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

var asMember = instance.Use{Member: "db-0"}

func faultyFields(err error) (fields []string) {
	for _, problem := range err.(interface{ Unwrap() []error }).Unwrap() {
		classified, _ := errors.AsType[*sdk.Error](problem)
		fields = append(fields, classified.Field)
	}
	return fields
}

func manyTags(n int) map[string]string {
	tags := map[string]string{}
	for i := range n {
		tags[fmt.Sprint("key", i)] = ""
	}
	return tags
}

func TestValidateNamesTheField(t *testing.T) {
	type T = aws.Template
	for _, c := range []struct {
		field string
		edit  func(*T)
	}{
		{"ami", func(t *T) { t.AMI = "" }},
		{"ami", func(t *T) { t.AMI = "resolve:ssm:/latest" }},
		{"ami", func(t *T) { t.AMI += "\n" }},
		{"instance_type", func(t *T) { t.InstanceType = "" }},
		{"instance_type", func(t *T) { t.InstanceType = "large" }},
		{"launch_template", func(t *T) { t.LaunchTemplate = &aws.LaunchTemplate{Version: 1} }},
		{"launch_template", func(t *T) { t.LaunchTemplate = &aws.LaunchTemplate{ID: "lt-1", Name: "base", Version: 1} }},
		{"launch_template.version", func(t *T) { t.LaunchTemplate = &aws.LaunchTemplate{Name: "base"} }},
		{"subnet_id", func(t *T) { t.SubnetID = "vpc-1" }},
		{"subnet_id", func(t *T) { t.SubnetID, t.PrivateIP = "", "10.0.0.5" }},
		{"security_group_ids.1", func(t *T) { t.SecurityGroupIDs = []string{"sg-1", "default"} }},
		{"user_data", func(t *T) { t.UserData = strings.Repeat("ü", 8193) }},
		{"user_data_base64", func(t *T) { t.UserDataBase64 = base64.StdEncoding.EncodeToString(make([]byte, 16385)) }},
		{"user_data_base64", func(t *T) { t.UserDataBase64 = "#!/bin/sh" }},
		{"user_data_base64", func(t *T) { t.UserData, t.UserDataBase64 = "a", "YQ==" }},
		{"root_volume.volume_size", func(t *T) { t.RootVolume = &aws.RootVolume{Disk: aws.Disk{VolumeSize: 1 << 32}} }},
		{"root_volume.volume_type", func(t *T) { t.RootVolume = &aws.RootVolume{Disk: aws.Disk{VolumeType: "st1"}} }},
		{"root_volume.kms_key_id", func(t *T) { t.RootVolume = &aws.RootVolume{Disk: aws.Disk{KMSKeyID: "alias/disks"}} }},
		{"metadata_options.http_tokens", func(t *T) { t.MetadataOptions = &aws.MetadataOptions{HTTPTokens: "v2"} }},
		{"metadata_options.http_put_response_hop_limit", func(t *T) { t.MetadataOptions = &aws.MetadataOptions{HopLimit: 65} }},
		{"spot_max_price", func(t *T) { t.SpotMaxPrice = "$1" }},
		{"tags", func(t *T) { t.Tags = manyTags(44) }},
		{"tags", func(t *T) { t.Tags = map[string]string{"AWS:owner": "x"} }},
		{"tags", func(t *T) { t.Tags = map[string]string{instance.TagGroup: "other"} }},
		{"tags", func(t *T) { t.Tags = map[string]string{strings.Repeat("k", 128): ""} }},
		{"tags", func(t *T) { t.Tags = map[string]string{"k": strings.Repeat("v", 257)} }},
		{"tags", func(t *T) {
			t.Tags, t.MetadataOptions = map[string]string{"a/b": ""}, &aws.MetadataOptions{ExposeTags: true}
		}},
		{"private_ip", func(t *T) { t.PrivateIP = "10.0.0.5/24" }},
		{"volumes.0.device_name", func(t *T) { t.Volumes = []aws.Volume{{VolumeID: "vol-1", DeviceName: "/dev/nvme1n1"}} }},
		{"volumes.1.volume_id", func(t *T) { *t = withVolumes("vol-1", "vol-1") }},
		{"volumes.1.device_name", func(t *T) { *t = withVolumes("vol-1", "vol-2"); t.Volumes[1].DeviceName = "/dev/sdf" }},
		{"ami_parameter", func(t *T) { t.AMIParameter = "/images/web" }},
		{"ami_parameter", func(t *T) { t.AMI, t.AMIParameter = "", "resolve:ssm:/images/web" }},
		{"launch_template.version_alias", func(t *T) { t.LaunchTemplate = &aws.LaunchTemplate{Name: "base", VersionAlias: "latest"} }},
		{"launch_template.version_alias", func(t *T) { t.LaunchTemplate = &aws.LaunchTemplate{Name: "base", Version: 1, VersionAlias: "$Latest"} }},
		{"instance_types", func(t *T) { t.InstanceTypes = []string{"t3.micro"} }},
		{"instance_types.1", func(t *T) { t.InstanceType, t.InstanceTypes = "", []string{"t3.micro", "t3.micro"} }},
		{"instance_types.0", func(t *T) { t.InstanceType, t.InstanceTypes = "", []string{"t3.*"} }},
		{"private_ip", func(t *T) { *t = flexible; t.PrivateIP = "10.0.0.5" }},
		{"spot_allocation_strategy", func(t *T) { t.SpotStrategy = "prioritized" }},
		{"on_demand_allocation_strategy", func(t *T) { t.OnDemandStrategy = "diversified" }},
		{"elastic_ip", func(t *T) { t.ElasticIP = "192.0.2.1" }},
		{"data_volumes.0.volume_size", func(t *T) { t.DataVolumes = []aws.DataVolume{{DeviceName: "/dev/sdf"}} }},
		{"data_volumes.0.device_name", func(t *T) { *t = withVolumes("vol-1"); t.DataVolumes = stateful.DataVolumes }},
		{"subnet_id", func(t *T) { *t = stateful; t.SubnetID = "" }},
		{"target_groups.0.port", func(t *T) { *t = onPorts(65536) }},
		{"target_groups.1.arn", func(t *T) { *t = onPorts(8080, 0) }},
		{"tags", func(t *T) { *t = watching(ec2fake.TargetGroup); t.Tags = manyTags(43) }},
		{"target_groups", func(t *T) {
			*t = watching(lo.Times(11, func(n int) string { return fmt.Sprint(ec2fake.TargetGroup, n) })...)
		}},
		{"target_group_arns.0", func(t *T) { t.TargetGroupARNs = []string{"web"} }},
	} {
		t.Run(c.field, func(t *testing.T) {
			err := with(c.edit).Validate(asMember)
			require.Error(t, err)
			require.Equal(t, []string{c.field}, faultyFields(err))
		})
	}
}

func TestScalerCannotHaveAnAddressOrDisk(t *testing.T) {
	member := withVolumes("vol-1")
	member.PrivateIP = "10.0.0.5"
	member.ElasticIP, member.DataVolumes = "eipalloc-1", []aws.DataVolume{{DeviceName: "/dev/sdg", SnapshotID: "snap-1"}}
	require.NoError(t, member.Validate(asMember))
	require.Equal(t, []string{"private_ip", "elastic_ip", "volumes", "data_volumes"}, faultyFields(member.Validate(instance.Use{})))
}

func TestTemplateAtEveryLimitIsValidAndLaunches(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	launch := newLaunch(with(func(t *aws.Template) {
		t.UserData = strings.Repeat("x", 16384)
		t.Tags = manyTags(42)
		t.Tags[strings.Repeat("ü", 127)] = strings.Repeat("ü", 256)
	}), 1)
	for _, key := range []string{instance.TagMember, instance.TagPlacement, instance.TagRevision} {
		launch.Tags[key] = "x"
	}
	require.NoError(t, launch.Template.Validate(asMember))
	_, err := r.Create(t.Context(), launch)
	require.NoError(t, err)
	require.Len(t, r.cloud.Live()[0].Tags, 50)
}

func TestSettingsValidate(t *testing.T) {
	require.NoError(t, aws.Settings{Endpoint: "http://127.0.0.1:5000", AssumeRole: &aws.AssumeRole{RoleARN: ec2fake.Role}}.Validate())
	bad := aws.Settings{Endpoint: "localhost:5000", AssumeRole: &aws.AssumeRole{RoleARN: "admin"}, ListLag: -1, NoticeQueueURL: "notices"}
	require.Equal(t, []string{"endpoint", "notice_queue_url", "assume_role.role_arn", "list_lag"}, faultyFields(bad.Validate()))
}
