package gce

import (
	"cmp"
	"context"
	"path"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk"
)

// layExternalAddress gives a member its reserved address, in the network tier that the address has.
func (a *attempt) layExternalAddress(ctx context.Context, nic *computepb.NetworkInterface) error {
	if a.Template.ExternalAddress == "" {
		return nil
	}
	ref, _ := parseReference(a.Template.ExternalAddress)
	address, err := a.addresses.Get(ctx, &computepb.GetAddressRequest{
		Project: cmp.Or(ref.project, a.project), Region: cmp.Or(ref.location, regionOf(a.zone)), Address: ref.name,
	}, once)
	if err != nil {
		return classify(err, "reading address %s", a.Template.ExternalAddress)
	}
	if address.GetAddressType() == "INTERNAL" || address.GetIpVersion() == "IPV6" {
		return sdk.FieldErrorf("external_address", "%s is %s, which is not an external IPv4 address", ref.name, address.GetAddress())
	}
	for _, user := range address.GetUsers() {
		if holder := path.Base(user); holder != a.name { // else a rival call has just made this very VM
			return sdk.Errorf(sdk.Busy, "address %s is still used by %s", ref.name, holder)
		}
	}
	nic.AccessConfigs = []*computepb.AccessConfig{{Type: new("ONE_TO_ONE_NAT"), NatIP: address.Address, NetworkTier: address.NetworkTier}}
	return nil
}
