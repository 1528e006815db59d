package cloud

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk/instance"
)

// gceLab is a core and the built plugin, against a fake that lags, pages and takes its time.
// No group here has a health check, since the VMs' addresses are not this machine's.
type gceLab struct {
	*harness.Lab
	t     *testing.T
	cloud *gcefake.Cloud
	core  *harness.Core
}

func newGCELab(t *testing.T) *gceLab {
	t.Helper()
	t.Parallel()
	testbin.Build(t, "plugins/instance-gce/cmd/remuda-instance-gce")
	const moment = 200 * time.Millisecond
	cloud := gcefake.New(t, gcefake.Options{ListLag: moment, OperationTime: 2 * moment, StopTime: moment, DrainTime: moment, CheckTime: 3 * moment, PageSize: 4})
	return &gceLab{Lab: harness.New(t), t: t, cloud: cloud}
}

func (l *gceLab) settings() string {
	return fmt.Sprintf("endpoint = %q\nlist_lag = \"1s\"\npoll_interval = \"300ms\"\n", l.cloud.URL)
}

func (l *gceLab) start(groups string) {
	l.t.Helper()
	l.Write("main.hcl", fmt.Sprintf(`
		cluster "demo" {}
		instance "gce" "main" {
			project = %q
			zones   = [%q, %q]
			%s
		}
		%s`, gcefake.Project, gcefake.ZoneA, gcefake.ZoneB, l.settings(), groups))
	l.core = l.Start("a")
}

func (l *gceLab) apply(old, replacement string) {
	l.t.Helper()
	l.Edit("main.hcl", old, replacement)
	l.core.Must("apply", "main.hcl", "--yes")
}

// settle waits until the cloud holds just so many VMs, all running and as wanted, and the core agrees.
func (l *gceLab) settle(group string, count int, wanted func(gcefake.VM) bool) []gcefake.VM {
	l.t.Helper()
	harness.Eventually(l.t, fmt.Sprintf("%d VMs as wanted", count), func() bool {
		vms := l.cloud.VMs()
		return len(vms) == count && lo.EveryBy(vms, func(vm gcefake.VM) bool { return vm.Status == "RUNNING" && wanted(vm) })
	})
	l.core.AwaitSteady(group)
	vms := l.cloud.VMs()
	require.Len(l.t, vms, count)
	return vms
}

func gceAny(gcefake.VM) bool { return true }

func gceNot(gone ...gcefake.VM) func(gcefake.VM) bool {
	return func(vm gcefake.VM) bool {
		return !slices.ContainsFunc(gone, func(other gcefake.VM) bool { return other.ID() == vm.ID() })
	}
}

func gceLarger(vm gcefake.VM) bool { return vm.MachineType == "e2-medium" }

// gceLevel follows a set of VMs through the record. It returns the set's greatest size, and its least
// since a moment.
func gceLevel(events []gcefake.Event, since time.Time, enters gcefake.EventKind, leaves ...gcefake.EventKind) (least, most int) {
	inside := map[string]bool{}
	least = len(events)
	for _, event := range events {
		if event.Kind == enters {
			inside[event.VM.ID()] = true
		} else if slices.Contains(leaves, event.Kind) {
			delete(inside, event.VM.ID())
		}
		if most = max(most, len(inside)); event.Time.After(since) {
			least = min(least, len(inside))
		}
	}
	return least, most
}

// checkPeak checks the most VMs that existed at once without being deleted.
func (l *gceLab) checkPeak(want int) {
	l.t.Helper()
	_, peak := gceLevel(l.cloud.Events(), time.Time{}, gcefake.Created, gcefake.Deleting, gcefake.Gone)
	assert.LessOrEqual(l.t, peak, want, "VMs at once")
}

// checkIdentity checks that no member ever had two VMs, stopping ones included.
func (l *gceLab) checkIdentity() {
	l.t.Helper()
	for member, events := range lo.GroupBy(l.cloud.Events(), func(e gcefake.Event) string { return e.VM.Labels[instance.TagMember] }) {
		_, peak := gceLevel(events, time.Time{}, gcefake.Created, gcefake.Gone)
		assert.Equal(l.t, 1, peak, "VMs of member %s at once", member)
	}
}

func (l *gceLab) destroy(group string) {
	l.t.Helper()
	l.core.Must("destroy", group, "--yes", "--wait")
	assert.Empty(l.t, l.cloud.VMs())
}

// awaitLists gives the core a chance to do wrong. A short list is two pages.
func (l *gceLab) awaitLists(count int) {
	l.t.Helper()
	pages := l.cloud.Calls("instances.aggregatedList") + 2*count
	harness.Eventually(l.t, "more lists", func() bool { return l.cloud.Calls("instances.aggregatedList") >= pages })
}
