package mock

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// planLaunch returns the create entries for as much of a launch as there is room for.
func (c *cloud) planLaunch(launch instance.Launch[Template], settings Settings) ([]entry, error) {
	template := launch.Template
	if holder := c.byAddress[template.Address]; holder != nil {
		return nil, sdk.Errorf(sdk.Busy, "address %s is in use by %s", template.Address, holder.id)
	}
	count := launch.Count
	if limit, limited := c.limit(template.Zone, settings); limited {
		count = max(0, min(count, limit-c.inZone[template.Zone]))
	}

	tags := map[string]string{}
	maps.Copy(tags, launch.Tags)
	entries := make([]entry, count)
	for i := range entries {
		serial := len(c.machines) + i + 1
		entries[i] = entry{
			Op:        opCreate,
			ID:        fmt.Sprintf("m-%s-%06d", c.name, serial),
			Name:      fmt.Sprintf("%s-%d", cmp.Or(tags[instance.TagGroup], "mock"), serial),
			Address:   cmp.Or(template.Address, c.freeAddress(serial)),
			Token:     launch.Token,
			Tags:      tags,
			Template:  &template,
			Impaired:  slices.Contains(settings.BrokenImages, template.Image),
			RunningAt: stamp{c.now.Add(settings.BootTime)},
		}
	}
	return entries, shortfall(launch, count)
}

func shortfall(launch instance.Launch[Template], started int) error {
	if started >= launch.Count {
		return nil
	}
	return sdk.Errorf(sdk.NoCapacity, "zone %q had room for %d of %d instances", launch.Template.Zone, started, launch.Count)
}

func (c *cloud) limit(zone string, settings Settings) (limit int, limited bool) {
	byHand, overridden := c.capacity[zone]
	if byHand != nil {
		return *byHand, true
	}
	limit, limited = settings.Capacity[zone]
	return limit, limited && !overridden
}

// freeAddress returns an address from 127.64.0.0 up, so that a health check aimed at a simulated
// instance never leaves this host. The serial number sets the low 22 bits, which keeps the addresses
// of one launch apart.
func (c *cloud) freeAddress(serial int) string {
	var address string
	for block := byte(1); block <= 3; block++ {
		address = netip.AddrFrom4([4]byte{127, block<<6 | byte(serial>>16)&0x3f, byte(serial >> 8), byte(serial)}).String()
		if c.byAddress[address] == nil {
			break
		}
	}
	return address
}

// planDestroy returns the destroy entries for a batch, or refuses all of it.
func (c *cloud) planDestroy(ids []string, settings Settings) ([]entry, error) {
	var entries []entry
	for _, m := range c.living(ids) {
		if m.protected {
			return nil, sdk.Errorf(sdk.Denied, "the cloud protects %s; lift that with remuda-instance-mock unprotect", m.id)
		}
		entries = append(entries, entry{Op: opDestroy, ID: m.id, GoneAt: stamp{c.now.Add(settings.StopTime)}})
	}
	return entries, nil
}

// living returns, once each, the named machines that are neither gone nor going.
func (c *cloud) living(ids []string) (machines []*machine) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if m := c.machines[id]; m != nil && !m.destroyed() && !m.goneBy(c.now) {
			machines = append(machines, m)
		}
	}
	return machines
}

// mustExist returns an error unless the instance exists now.
func (c *cloud) mustExist(id string) error {
	switch m := c.machines[id]; {
	case m == nil:
		return sdk.Errorf(sdk.Invalid, "there is no instance %q", id)
	case m.goneBy(c.now):
		return sdk.Errorf(sdk.Invalid, "instance %s is already gone", id)
	}
	return nil
}
