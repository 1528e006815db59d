package aws_test

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/mototest"
	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk/instance"
)

// TestMoto has an emulator that others wrote judge the wire format. Tokens, lag and draining are
// beyond it, and are left to the fake.
func TestMoto(t *testing.T) {
	t.Parallel()
	account := newMotoAccount(t)
	p := connect(t, aws.Settings{Region: ec2fake.Region, Endpoint: account.endpoint})
	require.Equal(t, "aws:123456789012:us-east-1", p.Info().Scope)
	base := aws.Template{AMI: account.image, InstanceType: "m5.large", SubnetID: account.subnet}

	t.Run("web server", func(t *testing.T) {
		web := base
		web.UserData, web.Spot, web.Tags = "#!/bin/sh\necho ü\n", new(true), map[string]string{"team": "a&b"}
		web.RootVolume = &aws.RootVolume{Disk: aws.Disk{VolumeSize: 30, VolumeType: "gp3"}}
		web.TargetGroupARNs = []string{account.targetGroup}
		ran := lifecycle{provider: p, t: t, patience: time.Minute}.run(web)
		require.Equal(t, "a&b", ran.Tags["team"])
		require.Equal(t, 8192, ran.MemoryMB)

		stored, err := account.ec2.DescribeInstanceAttribute(t.Context(), &ec2.DescribeInstanceAttributeInput{InstanceId: &ran.ID, Attribute: "userData"})
		require.NoError(t, err)
		require.Equal(t, base64.StdEncoding.EncodeToString([]byte(web.UserData)), *stored.UserData.Value)
	})

	t.Run("member", func(t *testing.T) {
		member := base
		member.Volumes = []aws.Volume{{VolumeID: account.volume, DeviceName: "/dev/sdf"}}
		for _, member.PrivateIP = range []string{"10.0.0.10", "10.0.0.11"} { // moto never frees an address
			require.Equal(t, member.PrivateIP, lifecycle{provider: p, t: t, patience: time.Minute}.run(member).Address)
		}
		kept, err := account.ec2.DescribeVolumes(t.Context(), &ec2.DescribeVolumesInput{VolumeIds: []string{account.volume}})
		require.NoError(t, err)
		require.Equal(t, types.VolumeStateAvailable, kept.Volumes[0].State)
	})

	t.Run("launch template", func(t *testing.T) {
		template := aws.Template{LaunchTemplate: &aws.LaunchTemplate{Name: "base", Version: 1}, InstanceType: "m5.large", SubnetID: account.subnet}
		lifecycle{provider: p, t: t, patience: time.Minute}.run(template)
	})

	t.Run("migration", func(t *testing.T) {
		ran := lifecycle{provider: p, t: t, patience: time.Minute}.runFeatures(fixtures{
			base: base, otherType: "c5.large", parameter: "/images/web", launchTemplate: "networked",
			elasticIP: account.elasticIP, targetGroup: account.targetGroup,
		})
		describe := func(id string) types.Instance {
			return lo.Must(account.ec2.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{id}})).Reservations[0].Instances[0]
		}
		require.Equal(t, account.image, *describe(ran.fleet).ImageId)
		require.Equal(t, account.subnet, *describe(ran.fleet).SubnetId)
		require.Equal(t, account.subnet, *describe(ran.networked).SubnetId)
		require.Len(t, lo.Must(account.ec2.DescribeLaunchTemplates(t.Context(), &ec2.DescribeLaunchTemplatesInput{})).LaunchTemplates, 2)
		disks := lo.Must(account.ec2.DescribeVolumes(t.Context(), &ec2.DescribeVolumesInput{
			Filters: []types.Filter{{Name: new("tag-key"), Values: []string{"remuda-retired"}}},
		})).Volumes
		require.Len(t, disks, 1)
		require.Equal(t, types.VolumeStateAvailable, disks[0].State)
	})

	t.Run("warm pool", func(t *testing.T) {
		pooled := base
		for _, pooled.Hibernation = range []bool{false, true} {
			ran := lifecycle{provider: p, t: t, patience: time.Minute, warm: true}.run(pooled)
			console, err := p.Logs(t.Context(), ran.ID)
			require.NoError(t, err)
			require.Contains(t, string(console), "Linux version")
		}
	})

	t.Run("notice queue", func(t *testing.T) {
		queue := lo.Must(account.sqs.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("notices")})).QueueUrl
		r := rig{provider: connect(t, aws.Settings{Region: ec2fake.Region, Endpoint: account.endpoint, NoticeQueueURL: *queue}), t: t}
		id, at := r.create(base, 1)[0], time.Now().UTC().Truncate(time.Second)
		warning := fmt.Sprintf(`{"detail-type": "EC2 Spot Instance Interruption Warning", "time": %q, "detail": {"instance-id": %q}}`, at.Format(time.RFC3339), id)
		for _, body := range []string{warning, "junk"} {
			lo.Must(account.sqs.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: queue, MessageBody: &body}))
		}
		want := instance.Notice{Kind: instance.Termination, At: at.Add(2 * time.Minute)}
		require.Equal(t, want, r.notices()[id])
		require.Equal(t, want, (&rig{provider: p, t: t}).get(id).Notice, "another process finds it in the tag")
		left := lo.Must(account.sqs.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{
			QueueUrl: queue, AttributeNames: []sqstypes.QueueAttributeName{"ApproximateNumberOfMessagesNotVisible"},
		}))
		require.Equal(t, "1", left.Attributes["ApproximateNumberOfMessagesNotVisible"], "the junk is deleted")
	})

	t.Run("absent and protected", func(t *testing.T) {
		r := rig{provider: p, t: t}
		protected, other := r.create(base, 1)[0], r.create(base, 1)[0]
		_, err := account.ec2.ModifyInstanceAttribute(t.Context(), &ec2.ModifyInstanceAttributeInput{
			InstanceId: &protected, DisableApiTermination: &types.AttributeBooleanValue{Value: new(true)},
		})
		require.NoError(t, err)
		require.ErrorContains(t, p.Destroy(t.Context(), []string{"i-0123456789abcdef0", protected, other}), protected+" has termination protection")
		require.Equal(t, instance.Running, r.get(protected).State)
		require.Equal(t, instance.Gone, r.get(other).State)
	})
}

// motoAccount holds what a user would have made before running Remuda.
type motoAccount struct {
	ec2                                                     *ec2.Client
	sqs                                                     *sqs.Client
	endpoint, image, subnet, volume, targetGroup, elasticIP string
}

func newMotoAccount(t *testing.T) motoAccount {
	ctx, endpoint, zone := t.Context(), mototest.Start(t), new(ec2fake.Region+"a")
	cfg := lo.Must(config.LoadDefaultConfig(ctx, config.WithRegion(ec2fake.Region), config.WithBaseEndpoint(endpoint)))
	client := ec2.NewFromConfig(cfg)

	image := lo.Must(client.DescribeImages(ctx, &ec2.DescribeImagesInput{Owners: []string{"amazon"}})).Images[0].ImageId
	vpc := lo.Must(client.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")})).Vpc.VpcId
	subnet := lo.Must(client.CreateSubnet(ctx, &ec2.CreateSubnetInput{VpcId: vpc, CidrBlock: new("10.0.0.0/16"), AvailabilityZone: zone}))
	volume := lo.Must(client.CreateVolume(ctx, &ec2.CreateVolumeInput{AvailabilityZone: zone, Size: new(int32(10))}))
	lo.Must(client.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("base"), LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: image},
	}))
	lo.Must(client.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("networked"), LaunchTemplateData: &types.RequestLaunchTemplateData{
			ImageId: image, NetworkInterfaces: []types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{{DeviceIndex: new(int32(0))}},
		},
	}))
	lo.Must(ssm.NewFromConfig(cfg).PutParameter(ctx, &ssm.PutParameterInput{Name: new("/images/web"), Value: image, Type: "String"}))
	address := lo.Must(client.AllocateAddress(ctx, &ec2.AllocateAddressInput{Domain: types.DomainTypeVpc}))
	group := lo.Must(elb.NewFromConfig(cfg).CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
		Name: new("web"), VpcId: vpc, Protocol: "HTTP", Port: new(int32(80)),
	}))
	return motoAccount{
		ec2: client, sqs: sqs.NewFromConfig(cfg), endpoint: endpoint, image: *image, elasticIP: *address.AllocationId,
		subnet: *subnet.Subnet.SubnetId, volume: *volume.VolumeId, targetGroup: *group.TargetGroups[0].TargetGroupArn,
	}
}
