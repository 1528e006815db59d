package libvirt

import (
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/virttest"
)

func TestAScalerOutlivesAPowerCutARolloutAKilledCoreAndSizeZero(t *testing.T) {
	r := newRig(t)
	r.start("size = 2\nupdate { max_surge = 1 }\n" + r.guest("echo release-1 >/www/index.html", ""))
	serving := func(release string, domains []virttest.Domain) {
		t.Helper()
		for _, d := range domains {
			require.Equal(t, release, get(t, r.address(d)))
			require.Contains(t, r.core.Must("nodes"), r.address(d))
		}
		r.requireVolumes(domains)
	}
	first := r.settle(2)
	serving("release-1", first)
	require.Contains(t, r.core.Must("logs", r.Name, first[0].ID), "guest: "+first[0].Name+" is up")

	r.Virsh("destroy", first[0].ID)
	repaired := r.settle(2, first[0])
	require.Contains(t, repaired, first[1])
	serving("release-1", repaired)

	r.apply("release-1", "release-2")
	r.Await("the rollout's first VM", func() bool { return r.count("Defined Added") >= 4 })
	r.core.Kill()
	r.core.Start()
	rolled := r.settle(2, repaired...)
	serving("release-2", rolled)

	r.scale(0)
	r.requireVolumes(r.settle(0))
	r.scale(1)
	serving("release-2", r.settle(1, rolled...))

	require.Equal(t, 6, r.count("Started Booted"))
	require.Equal(t, 3, r.peak("", doomed))
	require.Equal(t, 1, r.count("Stopped Destroyed"), "all but one shut down by themselves")
	r.destroy()
}

func TestAnInstanceIsTakenFromASuspendedPool(t *testing.T) {
	r := newRig(t)
	// The page is in memory only, so it could not tell of the wait after a new boot.
	const script = `warming() { grep -qs true /dev/disk/by-id/virtio-remuda-warming; }
		if warming; then echo waiting >/www/index.html; (while warming; do sleep 0.2; done; echo taken >>/www/index.html) & fi`
	r.start("size = 0\nwarm_pool {\nsize = 1\nstate = \"suspended\"\n}\n" + r.guest(script, ""))
	// A group is steady while its pool still fills.
	settle := func(count int) []virttest.Domain {
		r.Await("the pool to be warm", func() bool { return r.count("Stopped Saved") == count && r.core.Group(r.Name).Warm == 1 })
		return r.settle(count)
	}
	pooled := settle(1)[0]
	require.Equal(t, "shut off (saved)", pooled.State)
	address := r.Reservations()[pooled.MAC]

	r.scale(1)
	states := lo.SliceToMap(settle(2), func(d virttest.Domain) (string, string) { return d.State, d.ID })
	require.Equal(t, pooled.ID, states["running"])
	require.Contains(t, states, "shut off (saved)")
	require.Contains(t, r.core.Must("nodes"), address)
	r.Await("the guest to see that it is taken", func() bool { return get(t, address) == "waiting\ntaken" })
	require.Equal(t, 1, r.count("Started Restored"))

	r.destroy()
	require.NotContains(t, r.Run("ls", "/var/lib/libvirt/qemu/save"), r.Name+"-")
}

func TestKillingTheCoreAndItsPluginInMidCallLeavesNoDomainOrVolumeOver(t *testing.T) {
	r := newRig(t)
	r.start("size = 0\n" + r.idle())
	r.settle(0)
	// killAt changes the size, and kills both as soon as the daemon reports one more such event.
	killAt := func(size int, what string) {
		plugin, before := r.core.PluginPID("libvirt.local"), r.count(what)
		command := r.core.Spawn("scale", r.Name, strconv.Itoa(size), "--yes")
		for deadline := time.Now().Add(harness.Patience); r.count(what) == before; time.Sleep(time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "waited for %s", what)
		}
		r.lab.Signal(plugin, syscall.SIGKILL)
		r.core.Kill()
		command.Wait()
		t.Logf("killed with %d domains and %d volumes", len(r.Domains()), len(r.Volumes()))
		r.core.Start()
		r.requireVolumes(r.settle(size))
	}
	killAt(3, "Defined Added")
	killAt(6, "Started Booted")
	require.Equal(t, 6, r.count("Started Booted"))
	require.Equal(t, 6, r.peak("", gone))
	killAt(0, "Stopped Destroyed")
}

func TestAFullHostsShareGoesToAnother(t *testing.T) {
	r := newRig(t)
	full := virttest.New(t)
	r.start(`size = 2
		placement "roomy" {
			`+r.idle()+`
		}
		placement "full" {
			provider = instance.libvirt.full
			`+r.idle()+`
		}`, provider("full", full, "min_free_disk_mb = 1000000"))
	r.requireVolumes(r.settle(2))
	require.Empty(t, full.Volumes())
	require.Contains(t, r.core.Must("events"), "min_free_disk_mb")
}
