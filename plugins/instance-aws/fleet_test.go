package aws_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

var flexible = with(func(t *aws.Template) {
	t.InstanceType, t.InstanceTypes = "", []string{"m7g.large", "c7i.xlarge", "t3.micro"}
})

func (r *rig) liveTypes() map[string]int {
	return lo.CountValuesBy(r.cloud.Live(), func(i ec2fake.Instance) string { return i.Type })
}

func TestFleetTakesTypesInOrderAndGivesWhatThereIs(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	r.cloud.SetStock("m7g.large", 2)
	r.cloud.SetStock("c7i.xlarge", 2)
	r.cloud.SetStock("t3.micro", 1)
	r.create(flexible, 3)
	require.Equal(t, map[string]int{"m7g.large": 2, "c7i.xlarge": 1}, r.liveTypes())

	started, err := r.Create(t.Context(), newLaunch(flexible, 5))
	require.NoError(t, err)
	require.Equal(t, r.liveIDs()[3:], idsOf(started))
	require.Len(t, started, 2)

	_, err = r.Create(t.Context(), newLaunch(flexible, 1))
	requireClass(t, sdk.NoCapacity, err, "not enough m7g.large")
	require.Len(t, r.cloud.Calls("CreateFleet", "RunInstances"), 3)
	require.Equal(t, []string{"base"}, r.cloud.LaunchTemplates())
}

func TestFleetLaysTheTemplateOverTheLaunchTemplate(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	const theirs = "KeyName=theirs&SecurityGroupId.1=sg-1&TagSpecification.1.ResourceType=instance&TagSpecification.1.Tag.1.Key=Name&TagSpecification.1.Tag.1.Value=shop"
	launch := newLaunch(r.over(theirs, func(t *aws.Template) {
		t.InstanceTypes, t.SubnetID, t.AMI = flexible.InstanceTypes, ec2fake.SubnetB, ec2fake.ImageV2
		t.UserData, t.IAMInstanceProfile, t.Hibernation, t.Tags = "hi", "web", true, map[string]string{"team": "a&b"}
		t.RootVolume, t.PublicIP = &aws.RootVolume{Disk: aws.Disk{VolumeSize: 30}}, new(true)
		t.Spot, t.SpotMaxPrice, t.SpotStrategy = new(true), "0.05", "diversified"
	}), 1)
	launch.Tags[instance.TagWarming] = "true"
	started, err := r.Create(t.Context(), launch)
	require.NoError(t, err)
	require.Subset(t, started[0].Tags, launch.Tags)

	made := r.cloud.Live()[0]
	require.True(t, made.Spot)
	require.Equal(t, ec2fake.SubnetB, made.Subnet)
	require.Equal(t, lo.Assign(launch.Tags, map[string]string{"Name": "shop", "team": "a&b"}), made.Tags)
	requireParams(t, made.Request, map[string]string{
		"ImageId": ec2fake.ImageV2, "KeyName": "theirs", "NetworkInterface.1.SecurityGroupId.1": "sg-1", "UserData": "aGk=",
		"IamInstanceProfile.Name": "web", "HibernationOptions.Configured": "true", "BlockDeviceMapping.1.Ebs.VolumeSize": "30",
		"MetadataOptions.HttpTokens": "required", "MetadataOptions.InstanceMetadataTags": "enabled",
		"InstanceMarketOptions.SpotOptions.MaxPrice": "0.05",
	})
	requireParams(t, r.cloud.Calls("CreateFleet")[0].Params, map[string]string{"ClientToken": launch.Token, "SpotOptions.AllocationStrategy": "diversified"})
}

func TestPartialFleetIsNotToppedUpByARepeat(t *testing.T) {
	for name, options := range map[string]ec2fake.Options{
		"the repeat lists the instances": {ListLag: lag},
		"the repeat lists none":          {BareFleetReplay: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, options)
			r.cloud.SetCapacity(ec2fake.SubnetA, false, 3)
			r.cloud.Inject(ec2fake.Fault{Action: "CreateFleet", Times: 1, TakesEffect: true})
			launch := newLaunch(flexible, 5)
			_, err := r.Create(t.Context(), launch)
			requireClass(t, sdk.Unknown, err)

			r.cloud.SetCapacity(ec2fake.SubnetA, false, 100)
			for range 2 { // The second finds its launch template deleted.
				started, err := attachRig(t, r.cloud, options.ListLag).Create(t.Context(), launch)
				require.NoError(t, err)
				require.Equal(t, r.liveIDs(), idsOf(started))
			}
			require.Len(t, r.cloud.Instances(), 3)
			require.Equal(t, []string{"base"}, r.cloud.LaunchTemplates())
		})
	}
}

func TestFleetThatIsListedInPartIsNotTakenForTheWhole(t *testing.T) {
	r := newRig(t, ec2fake.Options{ListLag: lag, BareFleetReplay: true, FleetStagger: time.Minute})
	r.cloud.SetStock("m7g.large", 1)
	launch := newLaunch(flexible, 3)
	first, err := r.Create(t.Context(), launch)
	require.NoError(t, err)
	for listed, wait := range []time.Duration{lag, time.Minute} {
		require.Len(t, r.list(cluster), listed)
		_, err = r.Create(t.Context(), launch)
		requireClass(t, sdk.Unknown, err, "earlier attempt")
		r.cloud.Advance(wait)
	}
	again, err := r.Create(t.Context(), launch)
	require.NoError(t, err)
	require.Equal(t, idsOf(first), idsOf(again))
}

func TestErrorsInsideAFleetsReplyEndItsToken(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	for code, class := range map[string]sdk.Class{
		"UnfulfillableCapacity": sdk.NoCapacity, "InvalidFleetConfiguration": sdk.Invalid,
		"RequestLimitExceeded": sdk.Busy, "UnauthorizedOperation": sdk.Busy, "InternalError": sdk.Busy,
	} {
		r.cloud.Inject(ec2fake.Fault{Action: "CreateFleet", Times: 1, InFleet: true, Code: code})
		_, err := r.Create(t.Context(), newLaunch(flexible, 1))
		requireClass(t, class, err, code+": An injected fault.")
	}
}

func TestFleetWaitsUntilEC2KnowsItsLaunchTemplate(t *testing.T) {
	r := newRig(t, ec2fake.Options{TemplateLag: time.Minute})
	launch := newLaunch(flexible, 2)
	_, err := r.Create(t.Context(), launch)
	requireClass(t, sdk.Unknown, err, "launch template")
	r.cloud.Advance(time.Minute)
	started, err := r.Create(t.Context(), launch)
	require.NoError(t, err)
	require.Len(t, started, 2)
}

func TestOnlyAbandonedLaunchTemplatesOfTheClusterAreSwept(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	r.cloud.Inject(ec2fake.Fault{Action: "CreateFleet", Times: 3, Status: http.StatusInternalServerError, Code: "InternalError"})
	abandon := func(cluster string) string {
		launch := newLaunch(flexible, 1)
		launch.Tags[instance.TagCluster] = cluster
		_, err := r.Create(t.Context(), launch)
		requireClass(t, sdk.Unknown, err)
		return "remuda-" + launch.Token
	}
	r.cloud.Advance(-2 * time.Hour)
	abandon("test")
	foreign := abandon("other")
	r.cloud.Advance(2 * time.Hour)
	recent := abandon("test")

	attachRig(t, r.cloud, 0).create(flexible, 1)
	require.Equal(t, []string{"base", foreign, recent}, r.cloud.LaunchTemplates())
}
