package aws_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
)

const (
	spotMarket   = "InstanceMarketOptions.MarketType=spot&InstanceMarketOptions.SpotOptions.MaxPrice=0.07"
	oneInterface = "NetworkInterface.1.DeviceIndex=0&NetworkInterface.1.SecurityGroupId.1=sg-1&NetworkInterface.1.AssociatePublicIpAddress=true"
)

// eitherWay runs a test through RunInstances and through CreateFleet.
func eitherWay(t *testing.T, test func(r *rig, launch func(aws.Template) ec2fake.Instance)) {
	for name, types := range map[string][]string{"one type": nil, "several": flexible.InstanceTypes} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ec2fake.Options{})
			test(r, func(template aws.Template) ec2fake.Instance {
				if types != nil {
					template.InstanceType, template.InstanceTypes = "", types
				}
				return r.launched(template)
			})
		})
	}
}

func TestLaunchTemplateWithInterfacesSpreadsOverSubnets(t *testing.T) {
	eitherWay(t, func(r *rig, launch func(aws.Template) ec2fake.Instance) {
		for _, subnet := range []string{ec2fake.SubnetB, ec2fake.SubnetC} {
			made := launch(r.over(oneInterface+"&NetworkInterface.1.SubnetId="+ec2fake.SubnetA, func(t *aws.Template) { t.SubnetID = subnet }))
			require.Equal(r.t, subnet, made.Subnet)
			requireParams(r.t, made.Request, map[string]string{"NetworkInterface.1.SecurityGroupId.1": "sg-1", "NetworkInterface.1.AssociatePublicIpAddress": "true"})
		}
		const two = "NetworkInterface.1.DeviceIndex=1&NetworkInterface.1.Description=second&NetworkInterface.2.DeviceIndex=0"
		made := launch(r.over(two, func(t *aws.Template) { t.SubnetID, t.SecurityGroupIDs = ec2fake.SubnetB, []string{"sg-2"} }))
		requireParams(r.t, made.Request, map[string]string{
			"NetworkInterface.1.SubnetId": ec2fake.SubnetB, "NetworkInterface.1.Description": "second", "NetworkInterface.1.SecurityGroupId.1": "",
			"NetworkInterface.2.SubnetId": ec2fake.SubnetB, "NetworkInterface.2.SecurityGroupId.1": "sg-2",
		})
	})
}

func TestPublicIPIsSetEitherWayOrLeftToTheSubnet(t *testing.T) {
	eitherWay(t, func(r *rig, launch func(aws.Template) ec2fake.Instance) {
		const public = "NetworkInterface.1.AssociatePublicIpAddress"
		made := launch(with(func(t *aws.Template) {
			t.PublicIP, t.SubnetID, t.SecurityGroupIDs = new(true), ec2fake.SubnetB, []string{"sg-2"}
		}))
		require.Equal(r.t, ec2fake.SubnetB, made.Subnet)
		requireParams(r.t, made.Request, map[string]string{public: "true", "NetworkInterface.1.SecurityGroupId.1": "sg-2", "NetworkInterface.1.DeleteOnTermination": "true"})
		require.Equal(r.t, "false", launch(r.over(oneInterface, func(t *aws.Template) { t.PublicIP = new(false) })).Request.Get(public))
		require.NotContains(r.t, launch(basic).Request, public)
	})
}

func TestMemberKeepsItsAddressOverALaunchTemplatesInterface(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	require.Equal(t, "127.2.0.9", r.launched(r.over(oneInterface, func(t *aws.Template) { t.SubnetID, t.PrivateIP = ec2fake.SubnetB, "127.2.0.9" })).Address)
}

func TestSpotFalseIsNeverSilentlySpot(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	template := r.over(spotMarket, func(t *aws.Template) { t.Spot = new(false) })
	_, err := r.Create(t.Context(), newLaunch(template, 1))
	requireClass(t, sdk.Invalid, err, "spot: is false")
	require.Empty(t, r.cloud.Instances())

	template.InstanceTypes = flexible.InstanceTypes
	require.False(t, r.launched(template).Spot)
}

func TestLaunchTemplateDecidesTheMarketIfSpotIsUnset(t *testing.T) {
	eitherWay(t, func(r *rig, launch func(aws.Template) ec2fake.Instance) {
		made := launch(r.over(spotMarket+"&InstanceMarketOptions.SpotOptions.SpotInstanceType=persistent", nil))
		require.True(r.t, made.Spot)
		require.Equal(r.t, "0.07", made.Request.Get("InstanceMarketOptions.SpotOptions.MaxPrice"))
		require.NotEqual(r.t, "persistent", made.Request.Get("InstanceMarketOptions.SpotOptions.SpotInstanceType"), "it would launch its own replacement")
	})
}

func TestRootDiskDiesWithItsInstanceWhateverTheImageSays(t *testing.T) {
	eitherWay(t, func(r *rig, launch func(aws.Template) ec2fake.Instance) {
		const image = "ImageId=" + ec2fake.ImageKeepingRoot
		const root = "&BlockDeviceMapping.1.DeviceName=" + ec2fake.RootDevice + "&BlockDeviceMapping.1.Ebs.VolumeSize=40"
		require.False(r.t, launch(with(func(t *aws.Template) { t.AMI = ec2fake.ImageKeepingRoot })).RootKept)
		require.False(r.t, launch(r.over(image, func(t *aws.Template) { t.RootVolume = &aws.RootVolume{} })).RootKept)

		made := launch(r.over(image+root, nil))
		require.False(r.t, made.RootKept)
		require.Equal(r.t, "40", made.Request.Get("BlockDeviceMapping.1.Ebs.VolumeSize"))
		made = launch(r.over(image+"&BlockDeviceMapping.1.DeviceName=/dev/sdb&BlockDeviceMapping.1.Ebs.VolumeSize=50", nil))
		require.False(r.t, made.RootKept)
		require.Equal(r.t, "/dev/sdb", made.Request.Get("BlockDeviceMapping.1.DeviceName"))

		require.True(r.t, launch(r.over(image+root+"&BlockDeviceMapping.1.Ebs.DeleteOnTermination=false", nil)).RootKept, "the user's own choice")
	})
}

func TestPolicyOfTheFirstReleaseStillLaunchesAndRetires(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	for _, action := range []string{"DescribeLaunchTemplateVersions", "DescribeImages", "DescribeVolumes"} {
		r.deny(action)
	}
	r.create(basic, 1)
	r.create(r.over("", nil), 1)
	require.NoError(t, r.Retire(t.Context(), "test", "db", "db-0"))

	_, err := r.Create(t.Context(), newLaunch(r.over(oneInterface, func(t *aws.Template) { t.PublicIP = new(false) }), 1))
	requireClass(t, sdk.Denied, err, "reading launch template")
}
