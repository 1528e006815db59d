package libvirt

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

// debian runs an example, with edits in pairs of old and new text, on a real cloud image.
func debian(t *testing.T, example string, edits func(*rig) []string) *rig {
	image := os.Getenv("REMUDA_LIBVIRT_IMAGE")
	if image == "" {
		t.Skip("set REMUDA_LIBVIRT_IMAGE to a Debian image with cloud-init and qemu-guest-agent; testdata/debian-image.sh builds one")
	}
	r := newRig(t)
	r.Run("cp", image, r.Path("debian-12.qcow2"))
	require.NoError(t, os.CopyFS(r.lab.Dir, os.DirFS(filepath.Join(testbin.Root(t), "examples/hcl", example))))
	for pairs := edits(r); len(pairs) > 0; pairs = pairs[2:] {
		r.lab.Edit("main.hcl", pairs[0], pairs[1])
	}
	r.core = r.lab.Start("a")
	return r
}

// awaitBoot is settle for a guest that takes minutes.
func (r *rig) awaitBoot(boots int) {
	began := time.Now()
	for r.count("Started Booted") < boots || r.core.Group(r.Name).Phase != fleet.Steady {
		require.Less(r.t, time.Since(began), 12*time.Minute, "waited for Debian")
		time.Sleep(time.Second)
	}
	r.t.Logf("healthy after %s", time.Since(began).Round(time.Second))
}

func TestDebianRunsTheQuorumExample(t *testing.T) {
	r := debian(t, "libvirt-quorum", func(r *rig) []string {
		return []string{
			`group "db"`, `group "` + r.Name + `"`, `pool = "default"`, `pool = "` + r.Name + `"`, "range(3)", "range(1)",
			"192.168.122.${10 + i}", r.Address(10), "disk_gb ", `network = "` + r.Name + "\"\nshutdown_timeout = \"5m\"\ndisk_gb ",
		}
	})
	r.awaitBoot(1)
	first := r.Domains()[0]
	require.Equal(t, first.ID, get(t, r.Address(10)))
	require.Contains(t, r.core.Must("logs", r.Name, first.ID), "Cloud-init v.")

	r.core.Must("replace", r.Name, first.ID, "--yes")
	r.awaitBoot(2)
	require.Equal(t, []string{first.ID, r.Domains()[0].ID}, strings.Fields(get(t, r.Address(10))))
	require.Equal(t, 1, r.count("Stopped Shutdown"))
}

func TestDebianRunsTheScalerExample(t *testing.T) {
	r := debian(t, "libvirt-scaler", func(r *rig) []string {
		return []string{
			`group "web"`, `group "` + r.Name + `"`, "size = 4", "size = 1", "br0", r.Name,
			`uri = "qemu+ssh://root@kvm-a/system"`, `pool = "` + r.Name + `"`, `uri = "qemu+ssh://root@kvm-b/system"`, "",
		}
	})
	r.awaitBoot(1)
	d := r.Domains()[0]
	address := leased.FindStringSubmatch(r.Virsh("net-dhcp-leases", r.Name))[1]
	require.Contains(t, r.core.Must("nodes"), address)
	require.Equal(t, d.Name, get(t, address))
}
