package libvirt

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/virttest"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestAVMIsWhatItsTemplateSays(t *testing.T) {
	r := newRig(t)
	id := r.create(r.launch(values{"cpus": 2, "memory_mb": 48, "disk_gb": 3}))
	view := r.look(id)
	assert.Equal(t, []int{2, 48}, []int{view.CPUs, view.MemoryMB})
	assert.Regexp(t, `CPU\(s\): +2\n(.*\n)*Max memory: +49152 KiB`, r.Virsh("dominfo", id))
	overlay := r.Run("qemu-img", "info", "--force-share", r.part(id, rootPart))
	assert.Contains(t, overlay, "virtual size: 3 GiB")
	assert.Contains(t, overlay, "backing file: "+r.Path(virttest.Image)+"\nbacking file format: qcow2")
	assert.Empty(t, lo.Must(os.ReadDir(r.p.scratch)), "user data left on the core")
}

func TestAKVMDefinitionFitsTheSchema(t *testing.T) {
	r := newRig(t)
	r.Need("/usr/bin/xmllint", "libxml2-utils")
	r.p.hardware.domainType = "kvm"
	require.NoError(t, r.p.hosts.with(t.Context(), func(h *host) error {
		b, err := r.p.draw(h, "00000000-0000-4000-8000-000000000001", warming(r.member("db-0", guest)), nil)
		require.NoError(t, err)
		text, err := r.p.definition(b)
		require.Contains(t, text, `<domain type="kvm">`)
		require.NoError(t, os.WriteFile(r.Path("domain.xml"), []byte(text), 0o600))
		return err
	}))
	r.Run("virt-xml-validate", r.Path("domain.xml"), "domain")
}

func TestUEFIVariablesGoWithTheirVM(t *testing.T) {
	r := newRig(t)
	r.Need("/usr/share/OVMF", "ovmf")
	id := r.create(r.launch(values{"uefi": true, "memory_mb": 128}))
	variables := r.Virsh("dumpxml", id, "--xpath", "//nvram/text()")
	require.FileExists(t, variables)
	r.destroy(id)
	require.NoFileExists(t, variables)
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = `"'/></cmdline></metadata><devices><disk type="file"/></devices>]]><!-- &amp; &x; é `
	r := newRig(t)
	r.Need("/usr/bin/xmllint", "libxml2-utils")
	image := `a "b' <c> &amp;,file=d.qcow2`
	r.Run("qemu-img", "create", "-f", "qcow2", r.Path(image), "1G")
	launch := r.launch(values{"image": image, "kernel": virttest.Kernel, "cmdline": hostile, "user_data": hostile + "\x00\r\n", "network_config": "version: 2"})
	launch.Tags[instance.TagGroup], launch.Tags[hostile] = "../"+hostile, hostile
	id := r.create(launch)
	require.Equal(t, launch.Tags, r.look(id).Tags)
	require.NoError(t, r.p.Tag(t.Context(), id, map[string]string{"more": hostile}))
	launch.Tags["more"] = hostile
	require.Equal(t, launch.Tags, r.look(id).Tags)

	require.NoError(t, os.WriteFile(r.Path("dump.xml"), []byte(r.Virsh("dumpxml", id)), 0o600))
	assert.Equal(t, "2", r.Run("xmllint", "--xpath", "count(//disk)", r.Path("dump.xml")))
	assert.Equal(t, strings.TrimSpace(hostile), r.Run("xmllint", "--xpath", "string(//cmdline)", r.Path("dump.xml")))
	assert.Regexp(t, `^[a-z0-9-]+$`, r.look(id).Name)

	storage, err := file.OpenFromPathWithExclusive(r.part(id, seedPart), true, false)
	require.NoError(t, err)
	defer storage.Close()
	seed, err := iso9660.Read(storage, 0, 0, 0)
	require.NoError(t, err)
	assert.Equal(t, launch.Template.UserData, string(lo.Must(seed.ReadFile("user-data"))))
	assert.Equal(t, "version: 2", string(lo.Must(seed.ReadFile("network-config"))))

	r.refused(r.launch(values{"network": hostile}), sdk.Invalid, "network: the host has no network")
	r.refused(r.member("../../x"), sdk.Invalid, "is not the name of")
	launch = r.launch()
	launch.Tags["k"] = "\x01"
	r.refused(launch, sdk.Invalid, "control characters")
}

func TestWhatTheHostLacksIsNamed(t *testing.T) {
	r := newRig(t)
	r.Run("qemu-img", "create", "-f", "qcow2", r.Path("large.qcow2"), "2500M")
	r.refused(r.launch(values{"image": "absent"}), sdk.Invalid, `image: "absent" is not a volume in the pool `+r.Name)
	r.refused(r.launch(values{"kernel": "/absent/vmlinuz"}), sdk.Invalid, "kernel: ")
	r.refused(r.launch(values{"image": "large.qcow2", "disk_gb": 2}), sdk.Invalid, "disk_gb: must be at least 3")
	r.refused(r.launch(values{"network": "", "bridge": "absent0"}), sdk.Unknown, "absent0")

	r.Define("net-define", fmt.Sprintf(`<network><name>%s-bare</name></network>`, r.Name))
	r.refused(r.launch(values{"network": r.Name + "-bare", "address_from": "lease"}), sdk.Invalid, "serves no DHCP")
	_, err := r.tryOpen(values{"pool": "absent"})
	assert.ErrorContains(t, err, "no storage pool with matching name 'absent'")
}

func TestAHostWithoutRoomHasNoCapacity(t *testing.T) {
	r := newLoneRig(t)
	r.Virsh("start", r.foreign("other", r.Path(virttest.Image), ""))
	r.Run("qemu-img", "create", "-f", "qcow2", r.Path("second.qcow2"), "1G")
	second := values{"image": "second.qcow2"}
	r.restart(values{"max_memory_mb": 96})

	classes := make([]sdk.Class, 5)
	var launches sync.WaitGroup
	for i := range classes {
		launch := r.launch(second)
		launches.Go(func() {
			if _, err := r.p.Create(t.Context(), launch); err != nil {
				classes[i] = sdk.ClassOf(err)
			}
		})
	}
	launches.Wait()
	require.Equal(t, map[sdk.Class]int{"": 2, sdk.NoCapacity: 3}, lo.CountValues(classes))
	require.Len(t, r.Domains(), 3)

	stopped := r.list()[0].ID
	require.NoError(t, r.p.PowerOff(t.Context(), []string{stopped}))
	r.create(r.launch(second))
	require.Equal(t, sdk.NoCapacity, sdk.ClassOf(r.p.PowerOn(t.Context(), []string{stopped})))
	require.Equal(t, instance.Stopped, r.look(stopped).State)

	r.restart(values{"min_free_disk_mb": 1 << 20})
	r.refused(r.launch(second), sdk.NoCapacity, "min_free_disk_mb")

	x := newProxy(t)
	r.restart(values{"uri": x.uri})
	x.arm(refuse, "cannot set up guest memory 'pc.ram': Cannot allocate memory", func(procedure uint32) bool { return procedure == procDomainCreate })
	r.refused(r.launch(second), sdk.NoCapacity, "Cannot allocate memory")
}

func TestAFullDiskHasNoCapacity(t *testing.T) {
	r := newRig(t)
	r.restart(values{"min_free_disk_mb": 0})
	r.Run("mount", "-t", "tmpfs", "-o", "size=512K", "small", r.Dir)
	defer r.Run("umount", "--lazy", r.Dir)
	r.refused(r.launch(values{"image": "", "kernel": virttest.Kernel, "user_data": strings.Repeat("x", 1<<20)}), sdk.NoCapacity, "No space left")
}

func TestATokenHoldsAcrossRestartsOfThePluginAndTheDaemon(t *testing.T) {
	r := newLoneRig(t)
	kept, destroyed, stopped, undefined := r.launch(), r.launch(), r.launch(), r.launch()
	launches := []instance.Launch[Template]{kept, destroyed, stopped, undefined}
	ids := lo.Map(launches, func(launch instance.Launch[Template], _ int) string { return r.create(launch) })
	r.destroy(ids[1])
	r.Virsh(fmt.Sprintf("destroy %s; destroy %[2]s; undefine %[2]s", ids[2], ids[3]))
	scope := r.p.Info().Scope

	for _, restart := range []func(){r.KillDaemon, func() { r.restart(nil) }} {
		restart()
		for i, want := range []instance.State{instance.Running, instance.Gone, instance.Stopped, instance.Gone} {
			again, err := r.p.Create(t.Context(), launches[i])
			require.NoError(t, err)
			require.Equal(t, ids[i], again[0].ID)
			require.Equal(t, want, again[0].State)
		}
		require.Len(t, r.Domains(), 2)
		require.Equal(t, scope, r.p.Info().Scope)
	}
}

func TestTwoCoresThatSendOneLaunchMakeOneVM(t *testing.T) {
	r := newRig(t)
	rival := r.open(nil)
	for round := range 3 {
		launch := r.launch()
		var both sync.WaitGroup
		both.Go(func() { _, _ = r.p.Create(t.Context(), launch) })
		time.Sleep(time.Duration(round) * 50 * time.Millisecond)
		both.Go(func() { _, _ = rival.Create(t.Context(), launch) })
		both.Wait()
		id := r.create(launch)
		require.Len(t, r.Domains(), 1)
		r.destroy(id)
		r.sweep()
		require.Empty(t, r.Domains())
		require.Empty(t, r.Volumes())
	}
}
