package libvirt

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func (r *rig) awaitLogged(id, text string, times int) {
	r.t.Helper()
	r.Await("the guest to print "+text, func() bool { return strings.Count(r.logs(id), text) >= times })
}

func TestAGuestRebootsAndShutsDownByItself(t *testing.T) {
	r := newRig(t)
	id := r.create(r.launch(guest))
	ids := []string{id}
	address := r.await(id, instance.Running).Address
	require.Contains(t, r.Virsh("domifaddr", id), " "+address+"/24")
	r.awaitLogged(id, " is up\n", 1)

	require.NoError(t, r.p.Reboot(t.Context(), ids))
	r.awaitLogged(id, "guest: powering off", 1)

	// It is booting again, and misses the first press of the button.
	require.NoError(t, r.p.PowerOff(t.Context(), ids))
	require.Equal(t, sdk.Busy, sdk.ClassOf(r.p.PowerOn(t.Context(), ids)))
	require.Equal(t, "the guest shut down", r.await(id, instance.Stopped).Detail)
	r.awaitLogged(id, "guest: powering off", 2)
	require.Equal(t, map[string]string{r.Domains()[0].MAC: address}, r.Reservations())

	r.destroy(id)
	require.Empty(t, r.Reservations())
	require.Empty(t, r.Volumes())
}

func TestTheAgentGivesTheAddressOnABridge(t *testing.T) {
	r := newRig(t)
	r.Need("/usr/sbin/qemu-ga", "qemu-guest-agent")
	id := r.create(r.launch(guest, values{"network": "", "bridge": r.Name, "address_from": "", "cmdline": "console=ttyS0 quiet agent"}))
	address := r.await(id, instance.Running).Address
	require.Contains(t, r.Virsh("net-dhcp-leases", r.Name), " "+address+"/24")
	r.restart(nil)
	require.Equal(t, address, r.look(id).Address, "in a new leader's first list")
}

func TestAVMWithNoAddressYetIsPending(t *testing.T) {
	r := newRig(t)
	require.Equal(t, instance.Pending, r.look(r.create(r.launch(values{"address_from": "lease"}))).State)
}

func TestAStopIsForcedOnlyAtItsDeadlineEvenByTheNextPlugin(t *testing.T) {
	r := newLoneRig(t)
	stopped, destroyed := r.create(r.launch(values{"shutdown_timeout": "8m"})), r.create(r.launch(values{"shutdown_timeout": "8m"}))
	require.NoError(t, r.p.PowerOff(t.Context(), []string{stopped}))
	require.NoError(t, r.p.Destroy(t.Context(), []string{destroyed}))
	r.KillDaemon()
	r.restart(nil)
	for _, id := range []string{stopped, destroyed} {
		_, err := r.p.advance(t.Context(), id)
		require.NoError(t, err)
		require.Equal(t, instance.Stopping, r.look(id).State)
		require.Equal(t, "running", r.Virsh("domstate", id))
	}

	r.Virsh("metadata", stopped, "urn:remuda:stopping", "--live", "--key", "remuda", "--set", `<stopping deadline="2001-01-01T00:00:00Z"/>`)
	r.Virsh("metadata", destroyed, "urn:remuda:removing", "--config", "--key", "remuda", "--set", `<removing deadline="2001-01-01T00:00:00Z"/>`)
	r.await(destroyed, instance.Gone)
	require.Equal(t, "its power was cut", r.await(stopped, instance.Stopped).Detail)
	r.Virsh("start", stopped)
	require.Equal(t, instance.Running, r.look(stopped).State, "a VM that was started by hand")
}

func TestAPausedVMIsImpairedAndNotWaitedFor(t *testing.T) {
	r := newRig(t)
	id := r.create(r.launch(values{"shutdown_timeout": "8m"}))
	r.Virsh("suspend", id)
	require.True(t, r.look(id).Impaired)
	require.NoError(t, r.p.Reboot(t.Context(), []string{id}))
	require.Equal(t, "running", r.Virsh("domstate", id))
	r.Virsh("suspend", id)
	require.NoError(t, r.p.Destroy(t.Context(), []string{id}))
	require.Empty(t, r.Domains())
}

func TestLogsAreTheEndOfTheConsoleAcrossARotation(t *testing.T) {
	r := newRig(t)
	id := r.create(r.launch())
	r.Virsh("destroy", id)
	console := r.part(id, consolePart)
	require.NoError(t, os.WriteFile(console+".0", []byte(strings.Repeat("old\n", 1<<18)), 0o600))
	require.NoError(t, os.WriteFile(console, []byte("new\n"), 0o600))
	assert.True(t, r.logs(id) == strings.Repeat("old\n", instance.MaxLogBytes/4-1)+"new\n")
	r.destroy(id)
	assert.Empty(t, r.Volumes())

	r.restart(values{"console_log": false})
	assert.Empty(t, r.logs(r.create(r.launch())))
	assert.Empty(t, r.Files("*.console"))
}
