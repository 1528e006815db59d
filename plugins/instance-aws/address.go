package aws

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/remuda/remuda/sdk"
)

// associateAddress gives a member its Elastic IP, and never takes it from another holder. Termination frees it.
func (p *provider) associateAddress(ctx context.Context, t Template, id string) error {
	if t.ElasticIP == "" {
		return nil
	}
	reply, err := p.ec2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: []types.Filter{filterOn("allocation-id", t.ElasticIP)}})
	if err != nil {
		return classify(err, "describing %s", t.ElasticIP)
	}
	if len(reply.Addresses) == 0 {
		return sdk.FieldErrorf("elastic_ip", "%s does not exist in %s", t.ElasticIP, p.info.Scope)
	}
	m, err := p.find(ctx, id)
	if err != nil {
		return err
	}
	switch holder := cmp.Or(aws.ToString(reply.Addresses[0].InstanceId), aws.ToString(reply.Addresses[0].NetworkInterfaceId)); holder {
	case "":
	case id, m.primaryInterface:
		return nil
	default:
		return sdk.Errorf(sdk.Busy, "%s is still associated with %s", t.ElasticIP, holder)
	}
	// EC2 takes an instance's ID only if it has one interface.
	request := &ec2.AssociateAddressInput{AllocationId: &t.ElasticIP, NetworkInterfaceId: &m.primaryInterface, AllowReassociation: aws.Bool(false)}
	if _, err := p.ec2.AssociateAddress(ctx, request, once); err != nil {
		return classify(err, "associating %s with %s", t.ElasticIP, id)
	}
	return nil
}
