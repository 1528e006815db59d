package libvirt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/virttest"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func (p *provider) commands() []func(context.Context, []string) error {
	return []func(context.Context, []string) error{p.Destroy, p.PowerOff, p.Suspend, p.PowerOn, p.Reboot}
}

func TestOthersDomainsAreLeftAloneUntilAdopted(t *testing.T) {
	r := newRig(t)
	// A clone has the metadata of its original, here of one that was being destroyed.
	original := r.create(r.launch())
	copied := r.Virsh("dumpxml", original, "--xpath", "//metadata/*") + `<removing xmlns="urn:remuda:removing" deadline="2001-01-01T00:00:00Z"/>`
	r.destroy(original)
	id := r.foreign("clone", r.Path(virttest.Image), copied)
	r.Virsh("start", id)
	before := r.Virsh("dumpxml", id)

	require.Empty(t, r.list())
	require.Empty(t, r.look(id).Tags)
	for _, command := range r.p.commands() {
		err := command(t.Context(), []string{id})
		require.ErrorContains(t, err, "is not Remuda's")
		require.Equal(t, sdk.Invalid, sdk.ClassOf(err))
	}
	launch := r.launch()
	launch.Token = strings.ReplaceAll(id, "-", "")
	r.refused(launch, sdk.Invalid, "not this provider's")
	_, err := r.p.advance(t.Context(), id)
	require.NoError(t, err)
	r.sweep()
	require.Equal(t, before, r.Virsh("dumpxml", id))

	require.NoError(t, r.p.Tag(t.Context(), id, map[string]string{instance.TagCluster: r.Name}))
	require.Equal(t, instance.Running, r.list()[0].State)
	r.Virsh("destroy", id)
	r.destroy(id)
	require.Empty(t, r.Domains())
	require.FileExists(t, r.Path(virttest.Image), "the adopted domain's disk")
}

func TestAProviderWithAnotherPoolSeesAndTouchesNothing(t *testing.T) {
	r := newRig(t)
	id := r.create(r.launch())
	other := newLoneRig(t)
	require.NotEqual(t, r.p.Info().Scope, other.p.Info().Scope)
	require.Equal(t, instance.Gone, other.look(id).State)
	for _, command := range other.p.commands() {
		require.NoError(t, command(t.Context(), []string{id}))
	}
	require.Error(t, other.p.Tag(t.Context(), id, map[string]string{"a": "b"}))
	require.Equal(t, "running", r.Domains()[0].State)
}

func TestNewerMetadataIsRefused(t *testing.T) {
	r := newLoneRig(t)
	r.foreign("newer", r.Path(virttest.Image), `<instance xmlns="urn:remuda:instance" version="2" launched="yesterday"/>`)
	_, err := r.p.List(t.Context(), instance.Filter{})
	require.ErrorContains(t, err, r.Name+"-newer: it has version 2, and this plugin reads only 1")
}

func TestASweepTakesOnlyWhatNothingNeeds(t *testing.T) {
	r := newRig(t)
	living, undefined, rescued := r.create(r.launch()), r.create(r.launch()), r.create(r.member("db-0"))
	r.Virsh(fmt.Sprintf("destroy %[1]s; destroy %[2]s", undefined, rescued))
	r.foreign("rescue", r.part(rescued, rootPart), "")
	anotherHosts := "remuda-00000000-" + undefined + ".root"
	for _, name := range []string{anotherHosts, "remuda-notes.root", filepath.Base(r.part(undefined, consolePart)) + ".0"} {
		require.NoError(t, os.WriteFile(r.Path(name), nil, 0o600))
	}
	old := time.Now().Add(-4 * time.Hour)
	require.NoError(t, os.Chtimes(r.part(rescued, receiptPart), old, old))
	r.Virsh(fmt.Sprintf("undefine %s; undefine %s", undefined, rescued))

	want := append(r.Files("*"+living+"*"), virttest.Image, anotherHosts, "remuda-notes.root", "remuda."+r.Name+".db.db-0@1.data.qcow2",
		filepath.Base(r.part(rescued, rootPart)), filepath.Base(r.part(undefined, receiptPart)))
	r.list()
	r.Await("the sweep that a list sets off", func() bool { return len(r.Files("*")) <= len(want) })
	r.sweep()
	assert.ElementsMatch(t, want, r.Files("*"))
}

func TestAVMThatWasUndefinedAsItRanIsStillDestroyed(t *testing.T) {
	r := newRig(t)
	id := r.create(r.launch())
	r.Virsh("undefine", id)
	require.Len(t, r.list(), 1)
	r.destroy(id)
	require.Empty(t, r.Domains())
	require.Empty(t, r.Volumes())
}

func TestAVolumeThatAnotherDomainUsesOutlivesItsVM(t *testing.T) {
	r := newRig(t)
	stored, attached, under := r.create(r.launch()), r.create(r.launch()), r.create(r.launch())
	roots := []string{r.part(stored, rootPart), r.part(attached, rootPart), r.part(under, rootPart)}
	r.Virsh(fmt.Sprintf("destroy %s; destroy %s; destroy %s", stored, attached, under))
	stopped := r.foreign("stopped", roots[0], "")
	r.Run("qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", roots[2], r.Path("linked.qcow2"))
	running := r.foreign("running", r.Path("linked.qcow2"), "")
	r.Virsh("start", running)
	r.Virsh("attach-disk", running, roots[1], "vdb", "--subdriver", "qcow2", "--live")

	for _, id := range []string{stored, attached, under} {
		r.destroy(id)
	}
	r.sweep()
	require.Len(t, r.Volumes(), 4)
	for _, root := range roots {
		require.FileExists(t, root)
	}

	r.Virsh(fmt.Sprintf("undefine %s; destroy %[2]s; undefine %[2]s", stopped, running))
	r.Await("a sweep to take them", func() bool { r.sweep(); return len(r.Volumes()) == 1 })
	require.Equal(t, []string{"linked.qcow2"}, r.Volumes())
}
