package aws_test

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestEveryTemplateFieldReachesEC2(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	launch := newLaunch(with(func(t *aws.Template) {
		t.SecurityGroupIDs = []string{"sg-1", "sg-2"}
		t.IAMInstanceProfile = "web"
		t.KeyName = "ops"
		t.UserData = "#!/bin/sh\necho 'a&b=ü'\n"
		t.RootVolume = &aws.RootVolume{Disk: aws.Disk{VolumeSize: 30, VolumeType: "gp3", IOPS: 4000, Throughput: 250, Encrypted: true, KMSKeyID: "alias/disks"}}
		t.MetadataOptions = &aws.MetadataOptions{HopLimit: 2, ExposeTags: true}
		t.Spot, t.SpotMaxPrice = new(true), "0.05"
		t.Tags = map[string]string{"team": "<shop> & co"}
		t.PrivateIP = "127.1.0.50"
	}), 1)
	_, err := r.Create(t.Context(), launch)
	require.NoError(t, err)

	made := r.cloud.Live()[0]
	for param, want := range map[string]string{
		"ClientToken":             launch.Token,
		"ImageId":                 ec2fake.ImageV1,
		"InstanceType":            "m7g.large",
		"SubnetId":                ec2fake.SubnetA,
		"PrivateIpAddress":        "127.1.0.50",
		"SecurityGroupId.2":       "sg-2",
		"IamInstanceProfile.Name": "web",
		"KeyName":                 "ops",
		"UserData":                base64.StdEncoding.EncodeToString([]byte(launch.Template.UserData)),

		"BlockDeviceMapping.1.DeviceName":              ec2fake.RootDevice,
		"BlockDeviceMapping.1.Ebs.DeleteOnTermination": "true",
		"BlockDeviceMapping.1.Ebs.VolumeSize":          "30",
		"BlockDeviceMapping.1.Ebs.VolumeType":          "gp3",
		"BlockDeviceMapping.1.Ebs.Iops":                "4000",
		"BlockDeviceMapping.1.Ebs.Throughput":          "250",
		"BlockDeviceMapping.1.Ebs.Encrypted":           "true",
		"BlockDeviceMapping.1.Ebs.KmsKeyId":            "alias/disks",

		"MetadataOptions.HttpTokens":              "required",
		"MetadataOptions.HttpPutResponseHopLimit": "2",
		"MetadataOptions.InstanceMetadataTags":    "enabled",
		"TagSpecification.2.ResourceType":         "volume",

		"InstanceMarketOptions.SpotOptions.SpotInstanceType":             "one-time",
		"InstanceMarketOptions.SpotOptions.InstanceInterruptionBehavior": "terminate",
		"InstanceMarketOptions.SpotOptions.MaxPrice":                     "0.05",
	} {
		assert.Equal(t, want, made.Request.Get(param), param)
	}
	require.Equal(t, map[string]string{
		"Name": "test-web", "team": "<shop> & co",
		instance.TagCluster: "test", instance.TagGroup: "web", instance.TagLaunch: launch.Token,
	}, made.Tags)
}

func TestLaunchTemplateSuppliesWhatIsNotSet(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	const profile = "arn:aws:iam::123456789012:instance-profile/web"
	ids := r.create(aws.Template{
		LaunchTemplate:     &aws.LaunchTemplate{Name: "base", Version: 2},
		IAMInstanceProfile: profile, SecurityGroupIDs: []string{}, UserDataBase64: "H4sI\nAAAA\n",
	}, 1)

	made := r.cloud.Live()[0]
	require.Equal(t, ec2fake.ImageV2, made.Image)
	require.Equal(t, "required", made.Request.Get("MetadataOptions.HttpTokens"))
	require.Equal(t, profile, made.Request.Get("IamInstanceProfile.Arn"))
	require.Equal(t, "H4sIAAAA", made.Request.Get("UserData"))
	require.NotContains(t, made.Tags, "Name", "it would override the launch template's")
	require.Equal(t, "test-web", r.get(ids[0]).Name)
}

func TestLostReplyIsReplayedByASuccessorWithoutSurplus(t *testing.T) {
	for name, fault := range map[string]ec2fake.Fault{
		"connection cut": {},
		"server error":   {Status: http.StatusInternalServerError, Code: "InternalError"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ec2fake.Options{ListLag: lag})
			fault.Action, fault.Times, fault.TakesEffect = "RunInstances", 1, true
			r.cloud.Inject(fault)
			launch := newLaunch(with(func(t *aws.Template) { t.Tags = map[string]string{"a": "1", "b": "2", "c": "3"} }), 3)
			_, err := r.Create(t.Context(), launch)
			requireClass(t, sdk.Unknown, err)
			require.Len(t, r.cloud.Calls("RunInstances"), 1, "retrying is for the core")

			successor := attachRig(t, r.cloud, lag)
			require.Empty(t, successor.list(cluster))
			started, err := successor.Create(t.Context(), launch)
			require.NoError(t, err)
			require.Len(t, started, 3)
			require.Equal(t, r.liveIDs(), idsOf(started))
		})
	}
}

func TestReplayReturnsInstancesThatAreGone(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	launch := newLaunch(basic, 2)
	first, err := r.Create(t.Context(), launch)
	require.NoError(t, err)
	r.cloud.Interrupt(first[0].ID)

	again, err := r.Create(t.Context(), launch)
	require.NoError(t, err)
	require.Equal(t, idsOf(first), idsOf(again))
	require.Equal(t, instance.Gone, again[0].State)
	require.Len(t, r.cloud.Instances(), 2)
}

func TestSpentTokenIsNotGivenUpWhileItsInstancesMayBeUnlisted(t *testing.T) {
	r := newRig(t, ec2fake.Options{ListLag: lag})
	launch := newLaunch(basic, 2)
	first, err := r.Create(t.Context(), launch)
	require.NoError(t, err)

	launch.Template.KeyName = "as if a new version of the plugin built the request differently"
	_, err = r.Create(t.Context(), launch)
	requireClass(t, sdk.Unknown, err, "IdempotentParameterMismatch")

	r.cloud.Advance(lag)
	again, err := r.Create(t.Context(), launch)
	require.NoError(t, err)
	require.Equal(t, idsOf(first), idsOf(again))
}

func TestSpentTokenIsGivenUpOnceTheLagHasPassed(t *testing.T) {
	t.Parallel()
	r := attachRig(t, ec2fake.Start(t, ec2fake.Options{}), 50*time.Millisecond)
	launch := newLaunch(basic, 1)
	first, err := r.Create(t.Context(), launch)
	require.NoError(t, err)
	r.cloud.Interrupt(first[0].ID)
	r.cloud.Advance(2 * time.Hour)

	_, err = r.Create(t.Context(), launch)
	requireClass(t, sdk.Unknown, err)
	require.Eventually(t, func() bool {
		_, err := r.Create(t.Context(), launch)
		return sdk.ClassOf(err) == sdk.Busy
	}, time.Minute, 50*time.Millisecond)
	require.Empty(t, r.cloud.Live())
}

func TestRefusalOfAReplayDoesNotHideTheFirstAttempt(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	launch := newLaunch(basic, 2)
	first, err := r.Create(t.Context(), launch)
	require.NoError(t, err)

	r.cloud.Inject(ec2fake.Fault{Action: "RunInstances", Status: http.StatusBadRequest, Code: "VcpuLimitExceeded"})
	again, err := r.Create(t.Context(), launch)
	require.NoError(t, err)
	require.Equal(t, idsOf(first), idsOf(again))

	r.cloud.Inject(ec2fake.Fault{Action: "DescribeInstances", Status: http.StatusBadRequest, Code: "InvalidParameterValue"})
	_, err = r.Create(t.Context(), launch)
	requireClass(t, sdk.Unknown, err, "VcpuLimitExceeded")
}

func TestShortCapacityGivesWhatThereIsAndNoRetryStorm(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	r.cloud.SetCapacity(ec2fake.SubnetA, false, 3)
	started, err := r.Create(t.Context(), newLaunch(basic, 5))
	require.NoError(t, err)
	require.Len(t, started, 3)

	_, err = r.Create(t.Context(), newLaunch(basic, 2))
	requireClass(t, sdk.NoCapacity, err, "us-east-1a")
	require.Len(t, r.cloud.Calls("RunInstances"), 2, "the SDK would retry an HTTP 500")
}

func TestQuotaRefusesAWholeCallAndAsksForNoMoreUnderItsToken(t *testing.T) {
	for _, template := range []aws.Template{basic, flexible} {
		r := attachRig(t, ec2fake.Start(t, ec2fake.Options{}), 0)
		r.cloud.SetQuota(3)
		_, err := r.Create(t.Context(), newLaunch(template, 5))
		requireClass(t, sdk.NoCapacity, err, "vCPU limit")
		require.Len(t, r.cloud.Calls("RunInstances", "CreateFleet"), 1, "the core halves the count, under a new token")
		r.create(template, 2)
	}
}

func TestLaunchErrorsAreClassified(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		class  sdk.Class
	}{
		{503, "RequestLimitExceeded", sdk.Throttled},
		{400, "EC2ThrottledException", sdk.Throttled},
		{400, "RequestThrottledException", sdk.Throttled},
		{429, "", sdk.Throttled},
		{400, "InstanceLimitExceeded", sdk.NoCapacity},
		{400, "Unsupported", sdk.NoCapacity},
		{400, "MaxSpotInstanceCountExceeded", sdk.NoCapacity},
		{400, "SpotMaxPriceTooLow", sdk.NoCapacity},
		{500, "UnfulfillableCapacity", sdk.NoCapacity},
		{400, "InsufficientFreeAddressesInSubnet", sdk.NoCapacity},
		{403, "UnauthorizedOperation", sdk.Denied},
		{400, "RequestExpired", sdk.Denied},
		{400, "InvalidParameterCombination", sdk.Invalid},
		{400, "RequestTimeout", sdk.Unknown},
		{503, "Unavailable", sdk.Unknown},
		{504, "", sdk.Unknown},
	} {
		t.Run(c.code, func(t *testing.T) {
			r := newRig(t, ec2fake.Options{})
			r.cloud.Inject(ec2fake.Fault{Action: "RunInstances", Status: c.status, Code: c.code})
			_, err := r.Create(t.Context(), newLaunch(basic, 1))
			requireClass(t, c.class, err, c.code)
		})
	}
}

func TestRefusalNamesTheField(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	for field, template := range map[string]aws.Template{
		"ami":             with(func(t *aws.Template) { t.AMI, t.RootVolume = "ami-404", &aws.RootVolume{} }),
		"subnet_id":       with(func(t *aws.Template) { t.SubnetID = "subnet-404" }),
		"launch_template": {LaunchTemplate: &aws.LaunchTemplate{ID: ec2fake.LaunchTemplate, Version: 9}},
	} {
		_, err := r.Create(t.Context(), newLaunch(template, 1))
		requireClass(t, sdk.Invalid, err)
		refusal, _ := errors.AsType[*sdk.Error](err)
		require.Equal(t, field, refusal.Field)
	}
}

func TestAcceptedLaunchThatDiesIsListedWithTheReason(t *testing.T) {
	r := newRig(t, ec2fake.Options{BootTime: time.Minute})
	r.cloud.Doom(1)
	id := r.create(basic, 1)[0]
	require.Equal(t, instance.Pending, r.get(id).State)

	r.cloud.Advance(time.Minute)
	require.Equal(t, instance.Gone, r.get(id).State)
	require.Contains(t, r.get(id).Detail, "Server.InsufficientInstanceCapacity")
	require.Equal(t, instance.Termination, r.get(id).Notice.Kind, "it is no fault of the template")
}

func TestLaunchThatDiesForCapacityRefusesItsPlacementsNext(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	inSpot := func() instance.Launch[aws.Template] {
		launch := newLaunch(basic, 1)
		launch.Tags[instance.TagPlacement] = "spot"
		return launch
	}
	r.cloud.Doom(1)
	failing := inSpot()
	first, err := r.Create(t.Context(), failing)
	require.NoError(t, err)

	successor := attachRig(t, r.cloud, 0)
	successor.list(cluster)
	_, err = successor.Create(t.Context(), inSpot())
	requireClass(t, sdk.NoCapacity, err, first[0].ID, "Server.InsufficientInstanceCapacity")
	again, err := successor.Create(t.Context(), failing)
	require.NoError(t, err)
	require.Equal(t, idsOf(first), idsOf(again), "a repeat still gets its own instances")
	require.Len(t, r.cloud.Instances(), 1)
}

// launchThousand launches as the core does: in full batches, all at once.
func (r *rig) launchThousand() {
	var batches errgroup.Group
	size := r.Info().MaxBatch
	for range 1000 / size {
		batches.Go(func() error {
			_, err := r.Create(r.t.Context(), newLaunch(basic, size))
			return err
		})
	}
	require.NoError(r.t, batches.Wait())
	require.Len(r.t, r.cloud.Live(), 1000)
	require.LessOrEqual(r.t, len(r.cloud.Calls("RunInstances")), 10)
	r.requireNeverThrottled()
}

func TestLaunchesStayUnderTheRateLimits(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	r.launchThousand()

	// The allowance of instances is spent, and refills more slowly than this caller will wait.
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	_, err := r.Create(ctx, newLaunch(basic, 100))
	requireClass(t, sdk.Throttled, err, "rate limit")
	require.Len(t, r.cloud.Calls("RunInstances"), 10)
}

func BenchmarkLaunchThousand(b *testing.B) {
	calls := 0
	for b.Loop() {
		r := attachRig(b, ec2fake.Start(b, ec2fake.Options{}), 0)
		r.launchThousand()
		calls += len(r.cloud.Calls("RunInstances"))
	}
	b.ReportMetric(float64(calls)/float64(b.N), "launch-calls/op")
}
