package libvirt

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda/remuda/sdk"
)

// The parts of an instance that are volumes. Each is named remuda-OWNER-ID.PART.
const (
	rootPart    = "root"
	seedPart    = "seed"
	warmingPart = "warming"
	consolePart = "console"
	// receiptPart is empty, and outlives its instance. It says that the launch has been carried out.
	receiptPart = "launched"
)

// partName also matches the numbered files into which the console is rotated.
var partName = regexp.MustCompile(`^remuda-([0-9a-f]{8})-([0-9a-f-]{36})\.(root|seed|warming|console|launched)(?:\.\d+)?$`)

const refreshTries = 50

// storage is the provider's pool.
type storage struct {
	dir string
	// owner tells this host's volumes from those of another that mounts the same folder.
	owner string
	// lock keeps refreshes apart from the making of volumes, during which libvirt refuses them.
	lock slots
}

// part is a volume of an instance.
type part struct {
	virt.StorageVol
	owner, id, kind string
}

func (h *host) openStorage() (*storage, error) {
	text, err := h.StoragePoolGetXMLDesc(h.pool, 0)
	if err != nil {
		return nil, err
	}
	var pool libvirtxml.StoragePool
	if err := pool.Unmarshal(text); err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"dir", "fs", "netfs"}, pool.Type) || pool.Target == nil {
		return nil, sdk.FieldErrorf("pool", "is of type %s, but must be dir, fs or netfs to hold qcow2 files", pool.Type)
	}
	return &storage{dir: pool.Target.Path, owner: fmt.Sprintf("%.4x", sha256.Sum256([]byte(h.scope))), lock: make(slots, 1)}, nil
}

func (s *storage) name(id, kind string) string { return "remuda-" + s.owner + "-" + id + "." + kind }

func (s *storage) path(name string) string { return path.Join(s.dir, name) }

// refresh has libvirt read the folder again, since it does not notice files that others have made.
func (s *storage) refresh(ctx context.Context, h *host) error {
	return s.lock.hold(ctx, func() error {
		for try := 1; ; try++ {
			err := h.StoragePoolRefresh(h.pool, 0)
			if err == nil || try == refreshTries || !strings.Contains(err.Error(), "asynchronous jobs") {
				return err
			}
			time.Sleep(100 * time.Millisecond) // another client is making a volume
		}
	})
}

// volumes lists the folder as it is now.
func (s *storage) volumes(ctx context.Context, h *host) ([]virt.StorageVol, error) {
	if err := s.refresh(ctx, h); err != nil {
		return nil, err
	}
	volumes, _, err := h.StoragePoolListAllVolumes(h.pool, 1, 0)
	return volumes, err
}

func partsOf(volumes []virt.StorageVol) (parts []part) {
	for _, volume := range volumes {
		if match := partName.FindStringSubmatch(volume.Name); match != nil {
			parts = append(parts, part{volume, match[1], match[2], match[3]})
		}
	}
	return parts
}

// ensure makes a volume, unless an earlier try has.
func (s *storage) ensure(ctx context.Context, h *host, wanted libvirtxml.StorageVolume) (volume virt.StorageVol, err error) {
	text, err := wanted.Marshal()
	if err != nil {
		return volume, err
	}
	if err := s.lock.hold(ctx, func() error {
		if volume, err = h.StorageVolCreateXML(h.pool, text, 0); is(err, virt.ErrStorageVolExist) {
			volume, err = h.StorageVolLookupByName(h.pool, wanted.Name)
		}
		return err
	}); err != nil {
		return volume, fmt.Errorf("making the volume %s: %w", wanted.Name, err)
	}
	return volume, nil
}

// store makes a raw volume with this content.
func (s *storage) store(ctx context.Context, h *host, name string, content []byte) error {
	volume, err := s.ensure(ctx, h, newVolume(name, "raw", uint64(len(content))))
	if err != nil || len(content) == 0 {
		return err
	}
	return h.upload(ctx, volume, content)
}

// upload does not wait past ctx for go-libvirt, which can hang for good if a stream gets two errors.
func (h *host) upload(ctx context.Context, volume virt.StorageVol, content []byte) error {
	done := make(chan error, 1)
	go func() { done <- h.StorageVolUpload(volume, bytes.NewReader(content), 0, uint64(len(content)), 0) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func newVolume(name, format string, size uint64) libvirtxml.StorageVolume {
	return libvirtxml.StorageVolume{
		Name: name, Capacity: &libvirtxml.StorageVolumeSize{Unit: "bytes", Value: size},
		Target: &libvirtxml.StorageVolumeTarget{Format: &libvirtxml.StorageVolumeTargetFormat{Type: format}},
	}
}

// newDisk asks for the current qcow2 format, since libvirt's default cannot give back trimmed space.
func newDisk(name string, size uint64) libvirtxml.StorageVolume {
	disk := newVolume(name, "qcow2", size)
	disk.Target.Compat = "1.1"
	return disk
}

func (h *host) describe(volume virt.StorageVol) (described libvirtxml.StorageVolume, err error) {
	text, err := h.StorageVolGetXMLDesc(volume, 0)
	if err == nil {
		err = described.Unmarshal(text)
	}
	if err == nil && (described.Target == nil || described.Capacity == nil) {
		err = fmt.Errorf("the volume %s has no file", volume.Name)
	}
	return described, err
}

// resolve finds the volume that a template's field names: one in the pool or, by its path, one in any.
func (h *host) resolve(field, name string) (libvirtxml.StorageVolume, error) {
	var volume virt.StorageVol
	var err error
	where := "the pool " + h.pool.Name
	if path.IsAbs(name) {
		where = "any of the host's pools"
		volume, err = h.StorageVolLookupByPath(name)
	} else {
		volume, err = h.StorageVolLookupByName(h.pool, name)
	}
	if is(err, virt.ErrNoStorageVol) {
		err = sdk.FieldErrorf(field, "%q is not a volume in %s", name, where)
	}
	if err != nil {
		return libvirtxml.StorageVolume{}, err
	}
	return h.describe(volume)
}

func (h *host) delete(volume virt.StorageVol) error {
	if err := except(h.StorageVolDelete(volume, 0), virt.ErrNoStorageVol); err != nil {
		return fmt.Errorf("deleting the volume %s: %w", volume.Name, err)
	}
	return nil
}

func (h *host) checkDiskSpace(minFreeMB int) error {
	_, _, _, free, err := h.StoragePoolGetInfo(h.pool)
	if err == nil && free>>20 < uint64(minFreeMB) {
		return sdk.Errorf(sdk.NoCapacity, "the pool %s has %d MiB free, and min_free_disk_mb is %d", h.pool.Name, free>>20, minFreeMB)
	}
	return err
}
