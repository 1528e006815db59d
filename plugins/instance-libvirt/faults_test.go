package libvirt

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/virttest"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// drill spoils each step of an operation in turn.
type drill struct {
	*rig
	proxy *proxy
	fault fault
	// step counts the calls that change something, for a kill, and otherwise all. A kill after any other call
	// leaves the host as the one before it did.
	step int
	// hit names the changes that have been spoilt.
	hit []string
}

// newDrill runs alone, since the domains of other tests would add calls.
func newDrill(t *testing.T, f fault) *drill {
	return &drill{rig: newLoneRig(t), proxy: newProxy(t), fault: f}
}

// spoil runs an operation in a provider of its own, which then ends. It reports whether there was a step left to spoil.
func (d *drill) spoil(operation func(*provider) error) (struck bool, err error) {
	d.step++
	victim, left := d.open(values{"uri": d.proxy.uri}), d.step
	d.proxy.arm(d.fault, "the daemon is out of sorts", func(procedure uint32) bool {
		change, changes := changingCalls[procedure]
		if changes || d.fault != kill {
			left--
		}
		if changes && left == 0 {
			d.hit = append(d.hit, change)
		}
		return left == 0
	})
	err = operation(victim)
	require.NoError(d.t, victim.Close())
	d.t.Logf("step %d: %v", d.step, err)
	return d.proxy.disarm(), err
}

// requireBare allows only what a member keeps.
func (d *drill) requireBare() {
	d.t.Helper()
	require.Empty(d.t, d.Domains())
	require.ElementsMatch(d.t, d.Files("remuda.*"), d.Volumes())
}

// everything is a launch that takes each step there is.
func (d *drill) everything() instance.Launch[Template] {
	return warming(d.member("db-0", values{"address": d.Address(2 + d.step), "disks": []values{{"name": "data", "size_gb": 1 + d.step}}}))
}

func (d *drill) spoilLaunch(launch instance.Launch[Template]) (bool, error) {
	return d.spoil(func(p *provider) error { return lo.T2(p.Create(d.t.Context(), launch)).B })
}

var launchSteps = []string{"reserve", "define", "make a volume", "resize", "upload", "start", "write metadata"}

func TestALaunchThatIsKilledAtAnyStepIsFinishedByItsRepeat(t *testing.T) {
	d := newDrill(t, kill)
	for struck := true; struck; {
		launch := d.everything()
		var err error
		struck, err = d.spoilLaunch(launch)
		require.Equal(t, sdk.Unknown, sdk.ClassOf(err))

		id := d.create(launch)
		domains := d.Domains()
		require.Len(t, domains, 1)
		require.Equal(t, "running", domains[0].State)
		require.Len(t, d.Volumes(), 5)
		require.Equal(t, map[string]string{domains[0].MAC: launch.Template.Address}, d.Reservations())
		require.Contains(t, d.Run("blkid", "-p", d.part(id, seedPart)), `LABEL="cidata"`)
		require.Contains(t, d.Run("cat", d.part(id, warmingPart)), "true")
		d.destroy(id)
		d.requireBare()
	}
	require.Subset(t, d.hit, launchSteps)
}

func TestALaunchThatIsKilledAtAnyStepAndNeverRepeatedLeaksNothing(t *testing.T) {
	d := newDrill(t, kill)
	for struck := true; struck; {
		struck, _ = d.spoilLaunch(d.everything())
		for _, left := range d.Domains() {
			if left.State == "running" {
				require.Len(t, d.list(), 1, "a VM that runs is the core's to count")
				d.destroy(left.ID)
				continue
			}
			require.Empty(t, d.list())
			d.Virsh("metadata", left.ID, "urn:remuda:launching", "--key", "remuda", "--set", `<launching deadline="2001-01-01T00:00:00Z"/>`)
			d.Await("the launch to be undone", func() bool { return len(d.list())+len(d.Domains()) == 0 })
		}
		d.requireBare()
	}
	require.Subset(t, d.hit, launchSteps)
}

func TestALaunchThatFailsAtAnyCallLeavesOneVMOrNothing(t *testing.T) {
	d := newDrill(t, refuse)
	for struck := true; struck; {
		var err error
		if struck, err = d.spoilLaunch(d.everything()); err == nil {
			domains := d.Domains()
			require.Equal(t, []string{"running"}, lo.Map(domains, func(d virttest.Domain, _ int) string { return d.State }))
			d.destroy(domains[0].ID)
		} else {
			require.ErrorContains(t, err, "out of sorts")
			require.Equal(t, sdk.Unknown, sdk.ClassOf(err))
		}
		d.requireBare()
	}
	require.Subset(t, d.hit, launchSteps)
}

func TestADestroyThatIsSpoiltAtAnyStepLeaksNothing(t *testing.T) {
	for name, f := range map[string]fault{"killed": kill, "refused": refuse} {
		t.Run(name, func(t *testing.T) {
			d := newDrill(t, f)
			for struck := true; struck; {
				launch := warming(d.launch())
				id := d.create(launch)
				// As if it had once been in a pool.
				d.Virsh("net-update", d.Name, "add", "ip-dhcp-host", `<host mac="`+macOf(id)+`" ip="`+d.Address(9)+`"/>`, "--live", "--config")

				var err error
				struck, err = d.spoil(func(p *provider) error { return p.Destroy(t.Context(), []string{id}) })
				if d.look(id).State == instance.Running {
					require.Error(t, err, "a destroy that was not recorded")
					require.NoError(t, d.p.Destroy(t.Context(), []string{id}))
				}
				d.await(id, instance.Gone)
				d.requireBare()
				require.Empty(t, d.Reservations())
				require.Equal(t, id, d.create(launch))
				require.Empty(t, d.Domains(), "the repeat of its launch")
			}
			require.Subset(t, d.hit, []string{"write metadata", "cut the power", "reserve", "delete a volume", "undefine"})
		})
	}
}
