package libvirt

import (
	"slices"
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda/remuda/sdk/instance"
)

func TestKVMIsUsedOnlyWhereItWorks(t *testing.T) {
	for _, c := range []struct {
		host, guest, offered, feature string
		want                          bool
	}{
		{"x86_64", "x86_64", "kvm", "vmx", true},
		{"x86_64", "x86_64", "kvm", "svm", true},
		{"x86_64", "x86_64", "kvm", "hypervisor", false},
		{"x86_64", "x86_64", "qemu", "vmx", false},
		{"x86_64", "i686", "kvm", "vmx", false},
		{"aarch64", "aarch64", "kvm", "", true},
	} {
		var caps libvirtxml.Caps
		require.NoError(t, caps.Unmarshal(`<capabilities><host><cpu><arch>`+c.host+`</arch></cpu></host>
			<guest><arch name="`+c.guest+`"><domain type="qemu"/><domain type="`+c.offered+`"/></arch></guest></capabilities>`))
		works, err := kvmWorks(caps, func(*libvirtxml.CapsHostCPU) ([]string, error) { return []string{"sse2", c.feature}, nil })
		require.NoError(t, err)
		assert.Equal(t, c.want, works, c)
	}
}

func TestPausesAreToldApart(t *testing.T) {
	for reason, want := range map[virt.DomainPausedReason]struct {
		state    instance.State
		impaired bool
	}{
		virt.DomainPausedStartingUp:   {instance.Pending, false},
		virt.DomainPausedSave:         {instance.Stopping, false},
		virt.DomainPausedShuttingDown: {instance.Running, false},
		virt.DomainPausedSnapshot:     {instance.Running, false},
		virt.DomainPausedIoerror:      {instance.Running, true},
		virt.DomainPausedCrashed:      {instance.Running, true},
	} {
		view := (&domain{state: virt.DomainPaused, reason: int32(reason)}).view()
		assert.Equal(t, want.state, view.State, reason)
		assert.Equal(t, want.impaired, view.Impaired, reason)
	}
}

func TestGenerationsSurviveTidyingByHand(t *testing.T) {
	neighbours := []string{"remuda.c.g.db-10@7.data.qcow2", "remuda.c.g.db-1.a@7.retired", "remuda.c.g.db-1@notes.txt"}
	for _, c := range []struct {
		volumes  []string
		want     int
		hasDisks bool
	}{
		{nil, 1, false},
		{[]string{"1.data.qcow2", "1.retired"}, 2, false},
		{[]string{"1.retired"}, 2, false},
		{[]string{"1.retired.qcow2"}, 1, true},
		{[]string{"10.data.qcow2", "9.data.qcow2"}, 10, true},
		{[]string{"1.data.qcow2", "1.retired", "2.data.qcow2"}, 2, true},
	} {
		names := slices.Concat(neighbours, lo.Map(c.volumes, func(rest string, _ int) string { return "remuda.c.g.db-1@" + rest }))
		got, hasDisks := member{"c", "g", "db-1"}.generation(lo.Map(names, func(name string, _ int) virt.StorageVol { return virt.StorageVol{Name: name} }))
		assert.Equal(t, c.want, got, c.volumes)
		assert.Equal(t, c.hasDisks, hasDisks, c.volumes)
	}
}

func TestOnlyAReachableAddressIsReported(t *testing.T) {
	assert.Equal(t, "10.0.0.5", preferred([]string{"fe80::1", "2001:db8::5", "127.0.0.1", "10.0.0.5", "10.0.0.6"}))
	assert.Equal(t, "2001:db8::5", preferred([]string{"fe80::1", "2001:db8::5"}))
	assert.Empty(t, preferred([]string{"<x/>", "example.com", "169.254.0.1", "2001:db8::5%a b"}))
}

// What is here has been stored by users, so a change to it needs a new version.
func TestTheStoredFormsStay(t *testing.T) {
	m, err := decodeMetadata(`<other:instance xmlns:other="urn:other" version="9"/>
		<r:instance xmlns:r="urn:remuda:instance" version="1" id="i" pool="p" launched="2026-01-02T03:04:05Z" shutdown-seconds="1.5" address-from="lease">
		  <r:tag key="k" value="v"/></r:instance>
		<address xmlns="urn:remuda:address" ip="10.0.0.5" fixed="true"/>
		<removing xmlns="urn:remuda:removing" deadline="2026-01-02T03:05:05Z"/>`)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"k": "v"}, m.Record.tags())
	assert.Equal(t, "1.5s", m.Record.shutdownTimeout().String())
	assert.Equal(t, &address{"10.0.0.5", true}, m.Address)
	assert.Equal(t, "1m0s", m.Removing.Deadline.Sub(m.Record.LaunchedAt).String())
	assert.Equal(t, "52:a7:0e:d1:15:92", member{"shop", "db", "db-0"}.mac())
}
