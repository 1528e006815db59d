package libvirt

import (
	"net/netip"
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda/remuda/sdk"
)

func TestAMemberKeepsItsMACAddressAndDisksUntilItRetires(t *testing.T) {
	r := newRig(t)
	disk := func(generation string) string {
		return r.Path("remuda." + r.Name + ".db.db-0@" + generation + ".data.qcow2")
	}
	retire := func() error { return r.p.Retire(t.Context(), r.Name, "db", "db-0") }

	id := r.create(r.member("db-0"))
	mac, ip := r.Domains()[0].MAC, r.look(id).Address
	require.Equal(t, map[string]string{mac: ip}, r.Reservations())
	r.refused(r.member("db-0"), sdk.Busy, "is running with the MAC")
	r.Virsh("destroy", id)
	r.refused(r.member("db-0"), sdk.Busy, "still has the domain")
	require.Equal(t, sdk.Busy, sdk.ClassOf(retire()))
	r.destroy(id)
	r.Run("qemu-io", "-c", "write -P 7 0 512", disk("1"))
	r.refused(r.member("db-1", values{"address": ip}), sdk.Busy, "reserves "+ip)

	for _, size := range []int{2, 1} {
		id = r.create(r.member("db-0", values{"disks": []values{{"name": "data", "size_gb": size}}}))
		require.Equal(t, []string{mac, ip}, []string{r.Domains()[0].MAC, r.look(id).Address})
		require.Contains(t, r.Virsh("domblklist", id), disk("1"))
		r.destroy(id)
		require.Contains(t, r.Run("qemu-img", "info", disk("1")), "virtual size: 2 GiB")
	}

	require.NoError(t, retire())
	require.NoError(t, retire())
	require.Empty(t, r.Reservations())
	id = r.create(r.member("db-0"))
	require.Contains(t, r.Virsh("domblklist", id), disk("2"))
	r.destroy(id)
	r.sweep()
	r.Run("qemu-io", "-c", "read -P 7 0 512", disk("1"))
	r.Run("qemu-io", "-c", "read -P 0 0 512", disk("2"))
}

func TestAMemberWaitsForWhoeverRunsWithItsDisk(t *testing.T) {
	r := newRig(t)
	r.destroy(r.create(r.member("db-0")))
	r.Virsh("start", r.foreign("backup", r.Path(r.Files("*.data.qcow2")[0]), ""))
	r.refused(r.member("db-0"), sdk.Busy, r.Name+"-backup")
}

func TestAMemberOnABridgeHasTheMACAndAddressThatItIsGiven(t *testing.T) {
	r := newRig(t)
	id := r.create(r.member("db-0", values{"network": "", "bridge": r.Name, "address_from": "", "mac": "52-54-00-AB-CD-EF", "address": r.Address(7)}))
	assert.Equal(t, "52:54:00:ab:cd:ef", r.Domains()[0].MAC)
	assert.Equal(t, r.Address(7), r.look(id).Address)
	assert.Empty(t, r.Reservations())

	onBridge := values{"network": "", "bridge": r.Name, "address_from": ""}
	r.refused(r.member("db-1", onBridge, values{"address": r.Address(7)}), sdk.Busy, "has the address "+r.Address(7))
	r.create(r.member("db-1", onBridge, values{"address": r.Address(8)}))
}

func TestAMemberIsGivenOnlyAFreeAddress(t *testing.T) {
	n := network{gateway: netip.MustParsePrefix("10.0.0.1/24"), dhcp: &libvirtxml.NetworkDHCP{
		Ranges: []libvirtxml.NetworkDHCPRange{{Start: "10.0.0.7", End: "10.0.0.9"}},
		Hosts:  []libvirtxml.NetworkDHCPHost{{MAC: "aa", IP: "10.0.0.9"}},
	}}
	leases := []virt.NetworkDhcpLease{{Mac: virt.OptString{"bb"}, Ipaddr: "10.0.0.8"}}
	for _, c := range []struct{ mac, wanted, gets string }{{"aa", "", "10.0.0.9"}, {"bb", "10.0.0.8", "10.0.0.8"}, {"cc", "", "10.0.0.7"}} {
		ip, err := n.choose(c.mac, c.wanted, leases)
		require.NoError(t, err)
		assert.Equal(t, c.gets, ip)
	}
	leases = append(leases, virt.NetworkDhcpLease{Mac: virt.OptString{"dd"}, Ipaddr: "10.0.0.7"})
	for wanted, class := range map[string]sdk.Class{
		"": sdk.NoCapacity, "10.0.0.9": sdk.Busy, "10.0.0.8": sdk.Busy, "10.0.0.1": sdk.Invalid, "10.0.1.5": sdk.Invalid,
	} {
		_, err := n.choose("cc", wanted, leases)
		assert.Equal(t, class, sdk.ClassOf(err), wanted)
	}
}
