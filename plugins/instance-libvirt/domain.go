package libvirt

import (
	"fmt"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda/remuda/sdk/instance"
)

// parallelReads is how many calls the daemon takes from one connection at once, by default.
const parallelReads = 5

// domain is one look at a virtual machine, whoever made it.
type domain struct {
	id         string
	handle     virt.Domain
	definition libvirtxml.Domain
	state      virt.DomainState
	reason     int32
	// metadata is empty unless the domain is this provider's.
	metadata
	stopping *step
	// elsewhere marks one of Remuda's that belongs to a provider with another pool.
	elsewhere bool
}

func idOf(raw virt.UUID) string { return uuid.UUID(raw).String() }

// find returns nil if there is no such domain.
func (h *host) find(id string) (*domain, error) {
	raw, err := uuid.Parse(id)
	if err != nil || raw.String() != id {
		return nil, nil
	}
	handle, err := h.DomainLookupByUUID(virt.UUID(raw))
	if err != nil {
		return nil, except(err, virt.ErrNoDomain)
	}
	return h.inspect(handle)
}

// domains returns all that the host has.
func (h *host) domains() ([]*domain, error) {
	handles, _, err := h.ConnectListAllDomains(1, 0)
	if err != nil {
		return nil, err
	}
	found := make([]*domain, len(handles))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, handle := range handles {
		reads.Go(func() (err error) {
			found[i], err = h.inspect(handle)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(found, func(d *domain) bool { return d == nil }), nil
}

// inspect returns nil if the domain has just gone. It reads the state after the definition: the other way round,
// a launch that ended between the two would look like a VM that had stopped.
func (h *host) inspect(handle virt.Domain) (*domain, error) {
	d := &domain{id: idOf(handle.UUID), handle: handle}
	text, err := h.DomainGetXMLDesc(handle, virt.DomainXMLInactive)
	if err != nil {
		return nil, except(err, virt.ErrNoDomain)
	}
	if err := d.decode(text, idOf(h.pool.UUID)); err != nil {
		return nil, fmt.Errorf("reading the definition of the domain %s: %w", handle.Name, err)
	}
	state, reason, err := h.DomainGetState(handle, 0)
	if err != nil {
		return nil, except(err, virt.ErrNoDomain)
	}
	if d.state, d.reason = virt.DomainState(state), reason; d.Record != nil && d.active() {
		if d.stopping, err = h.readStopping(handle); err != nil {
			return nil, except(err, virt.ErrNoDomain)
		}
	}
	return d, nil
}

func (d *domain) decode(text, pool string) error {
	if err := d.definition.Unmarshal(text); err != nil {
		return err
	}
	if d.definition.Devices == nil {
		d.definition.Devices = new(libvirtxml.DomainDeviceList)
	}
	if d.definition.Metadata == nil {
		return nil
	}
	m, err := decodeMetadata(d.definition.Metadata.XML)
	if err != nil || m.Record == nil || m.Record.ID != d.id {
		return err
	}
	if d.elsewhere = m.Record.Pool != pool; !d.elsewhere {
		d.metadata = m
	}
	return nil
}

func (d *domain) active() bool { return d.state != virt.DomainShutoff }

// unborn reports a launch that has not got as far as a start. It is not listed, so that the core repeats the launch.
func (d *domain) unborn() bool { return d.Launching != nil && !d.active() }

func (d *domain) listed() bool { return !d.elsewhere && !d.unborn() }

// memoryMB relies on libvirt, which always reports KiB.
func (d *domain) memoryMB() int {
	if d.definition.Memory == nil {
		return 0
	}
	return int(d.definition.Memory.Value >> 10)
}

// nic returns the MAC of the first interface, and its network unless it is on none of libvirt's.
func (d *domain) nic() (mac, network string) {
	interfaces := d.definition.Devices.Interfaces
	if len(interfaces) == 0 || interfaces[0].MAC == nil {
		return "", ""
	}
	if source := interfaces[0].Source; source != nil && source.Network != nil {
		network = source.Network.Network
	}
	return interfaces[0].MAC.Address, network
}

// attachedLike reports whether the domain is on a template's network or bridge.
func (d *domain) attachedLike(t Template) bool {
	return slices.ContainsFunc(d.definition.Devices.Interfaces, func(nic libvirtxml.DomainInterface) bool {
		source := nic.Source
		return source != nil && (source.Bridge != nil && source.Bridge.Bridge == t.Bridge ||
			source.Network != nil && source.Network.Network == t.network())
	})
}

func (d *domain) view() instance.Instance {
	view := instance.Instance{ID: d.id, Name: d.handle.Name, MemoryMB: d.memoryMB()}
	if cpus := d.definition.VCPU; cpus != nil {
		view.CPUs = int(cpus.Value)
	}
	if d.Record != nil {
		view.Tags, view.LaunchedAt = d.Record.tags(), d.Record.LaunchedAt
	}
	if d.Address != nil {
		view.Address = d.Address.IP
	}
	switch fault := d.fault(); {
	case d.Removing != nil || d.stopping != nil || d.pausedFor(virt.DomainPausedSave):
		view.State = instance.Stopping
	case !d.active():
		view.State, view.Detail = instance.Stopped, shutoffReasons[virt.DomainShutoffReason(d.reason)]
	case fault != "":
		view.State, view.Impaired, view.Detail = instance.Running, true, fault
	case d.pausedFor(virt.DomainPausedStartingUp) || d.awaitsAddress():
		view.State = instance.Pending
	default:
		view.State = instance.Running
	}
	return view
}

func (d *domain) pausedFor(reason virt.DomainPausedReason) bool {
	return d.state == virt.DomainPaused && virt.DomainPausedReason(d.reason) == reason
}

// awaitsAddress leaves out an adopted domain, which may have its address from somewhere that the plugin cannot see.
func (d *domain) awaitsAddress() bool {
	return d.seeksAddress() && d.Address == nil && !d.Record.Adopted
}

func (d *domain) seeksAddress() bool {
	return d.Record != nil && d.active() && d.Record.AddressFrom != fromNone && (d.Address == nil || !d.Address.Fixed)
}

// fault says why an active domain cannot work. The pauses of a reboot, a snapshot or a migration are none.
func (d *domain) fault() string {
	switch {
	case d.state == virt.DomainCrashed || d.pausedFor(virt.DomainPausedCrashed):
		return "the guest crashed"
	case d.state == virt.DomainPmsuspended:
		return "the guest put itself to sleep"
	case d.pausedFor(virt.DomainPausedIoerror):
		return "paused by a disk error; the pool may be full"
	case d.pausedFor(virt.DomainPausedWatchdog):
		return "paused by its watchdog"
	case d.pausedFor(virt.DomainPausedUser):
		return "paused by hand"
	}
	return ""
}

var shutoffReasons = map[virt.DomainShutoffReason]string{
	virt.DomainShutoffShutdown:  "the guest shut down",
	virt.DomainShutoffDestroyed: "its power was cut",
	virt.DomainShutoffCrashed:   "it crashed",
	virt.DomainShutoffMigrated:  "it was migrated",
	virt.DomainShutoffSaved:     "suspended",
	virt.DomainShutoffFailed:    "it failed to start",
}
