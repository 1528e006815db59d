package libvirt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAQuorumRollsWithItsAddressesAndDisks(t *testing.T) {
	r := newRig(t)
	const script = `disk=/dev/disk/by-id/virtio-data
		boots=$(($(head -c 8 $disk | tr -d '\0') + 1))
		echo $boots | dd of=$disk conv=fsync
		echo $(hostname) release-1 boot-$boots >/www/index.html`
	r.start(fmt.Sprintf("members = { db-0 = %q, db-1 = %q, db-2 = null }\n", r.Address(10), r.Address(11)) +
		r.guest(script, "address = each.value\ndisks {\nname = \"data\"\nsize_gb = 1\n}"))
	// The last is the plugin's choice.
	addresses := []string{r.Address(10), r.Address(11), r.Address(254)}
	first := r.settle(3)
	for i, address := range addresses {
		require.Equal(t, fmt.Sprintf("db-%d release-1 boot-1", i), get(t, address))
	}

	r.apply("release-1", "release-2")
	r.Await("the first member to shut down", func() bool { return r.count("Stopped Shutdown") > 0 })
	r.core.Kill()
	r.core.Start()
	rolled := r.settle(3, first...)
	for i, address := range addresses {
		require.Equal(t, fmt.Sprintf("db-%d release-2 boot-2", i), get(t, address))
		require.Equal(t, first[i].MAC, rolled[i].MAC)
		require.Equal(t, 1, r.peak(fmt.Sprintf("-db-%d-", i), gone))
	}
	r.requireVolumes(rolled)
	require.Equal(t, 6, r.count("Started Booted"))

	r.core.Must("reboot", r.Name, rolled[0].ID)
	r.Await("the member to reboot", func() bool { return strings.Count(r.core.Must("logs", r.Name, rolled[0].ID), " is up") == 2 })
	require.Equal(t, rolled, r.settle(3))
	require.Equal(t, "db-0 release-2 boot-3", get(t, addresses[0]))

	r.destroy()
	require.Len(t, r.Files("*@1.retired"), 3)
	r.Run("qemu-io", "-c", fmt.Sprintf("read -P %d 0 1", '3'), r.Path("remuda.demo."+r.Name+".db-0@1.data.qcow2"))
}
