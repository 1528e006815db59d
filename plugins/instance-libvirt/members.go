package libvirt

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// member says whose an instance is. Its name is empty in a scaler.
//
// libvirt cannot rename a volume, so a member's disks belong to a generation, and retiring ends the generation
// with an empty volume:
//
//	remuda.shop.db.db-0@1.data.qcow2
//	remuda.shop.db.db-0@1.retired
//	remuda.shop.db.db-0@2.data.qcow2
type member struct{ cluster, group, name string }

const retiredSuffix = "retired"

var (
	memberKey    = regexp.MustCompile(`^[\w-]{1,63}/[\w-]{1,63}/[\w.-]{1,63}$`)
	dataDiskName = regexp.MustCompile(`^remuda\..+@\d+\.[^.]+\.qcow2$`)
)

func memberOf(tags map[string]string) member {
	return member{tags[instance.TagCluster], tags[instance.TagGroup], tags[instance.TagMember]}
}

func (m member) String() string { return m.cluster + "/" + m.group + "/" + m.name }

// check refuses names that no configuration allows, since they go into the names of files.
func (m member) check() error {
	if m.name != "" && !memberKey.MatchString(m.String()) {
		return sdk.Errorf(sdk.Invalid, "%q is not the name of a cluster, a group and a member", m)
	}
	return nil
}

func (m member) mac() string { return macOf(m.String()) }

func (m member) prefix() string { return "remuda." + m.cluster + "." + m.group + "." + m.name + "@" }

func (m member) volumeName(generation int, suffix string) string {
	return fmt.Sprintf("%s%d.%s", m.prefix(), generation, suffix)
}

func (m member) diskName(generation int, disk string) string {
	return m.volumeName(generation, disk+".qcow2")
}

// generation returns the current one, and whether it has any disk yet.
func (m member) generation(volumes []virt.StorageVol) (current int, hasDisks bool) {
	newestDisk, newestRetired := 0, 0
	for _, volume := range volumes {
		rest, ours := strings.CutPrefix(volume.Name, m.prefix())
		number, suffix, _ := strings.Cut(rest, ".")
		switch generation, err := strconv.Atoi(number); {
		case !ours || err != nil:
		case suffix == retiredSuffix:
			newestRetired = max(newestRetired, generation)
		default:
			newestDisk = max(newestDisk, generation)
		}
	}
	return max(newestDisk, newestRetired+1), newestDisk > newestRetired
}

func (m member) checkGone(domains []*domain) error {
	for _, d := range domains {
		if d.Record != nil && memberOf(d.Record.tags()) == m {
			return sdk.Errorf(sdk.Busy, "the member %s still has the domain %s", m.name, d.handle.Name)
		}
	}
	return nil
}

// checkVacant holds a member's launch back while another domain is that member, or has its MAC, address or a disk.
func (p *provider) checkVacant(h *host, others []*domain, b blueprint, owner member) error {
	if owner.name == "" {
		return nil
	}
	if err := h.addLiveDisks(others); err != nil {
		return err
	}
	for _, d := range others {
		mac, _ := d.nic()
		if d.active() && (mac == b.mac || slices.ContainsFunc(b.drives, func(own drive) bool {
			return d.uses(virt.StorageVol{Pool: p.settings.Pool, Name: own.volume.Name, Key: p.storage.path(own.volume.Name)})
		})) {
			return sdk.Errorf(sdk.Busy, "the domain %s is running with the MAC address or a disk of the member %s", d.handle.Name, owner.name)
		}
	}
	if err := owner.checkGone(others); err != nil {
		return err
	}
	// Where libvirt serves no DHCP, nothing else refuses this, and one VM would answer the health checks of both.
	for _, d := range others {
		if d.Address != nil && d.Address.IP == b.Address && (d.Address.Fixed || d.active()) && d.attachedLike(b.Template) {
			return sdk.Errorf(sdk.Busy, "the domain %s has the address %s", d.handle.Name, b.Address)
		}
	}
	return nil
}

// Retire ends the generation of a member's disks, and frees its address.
func (p *provider) Retire(ctx context.Context, cluster, group, name string) error {
	owner := member{cluster, group, name}
	if err := owner.check(); err != nil {
		return err
	}
	return p.changes.hold(ctx, func() error {
		return p.hosts.briefly(ctx, func(h *host) error {
			all, err := h.domains()
			if err != nil {
				return err
			}
			if err := owner.checkGone(all); err != nil {
				return err
			}
			volumes, err := p.storage.volumes(ctx, h)
			if err != nil {
				return err
			}
			if generation, hasDisks := owner.generation(volumes); hasDisks {
				if err := p.storage.store(ctx, h, owner.volumeName(generation, retiredSuffix), nil); err != nil {
					return err
				}
			}
			return h.releaseEverywhere(owner.mac())
		})
	})
}
