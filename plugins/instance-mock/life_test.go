package mock

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func look(t *testing.T, p *provider, id string) instance.Instance {
	t.Helper()
	found := list(t, p, instance.Filter{IDs: []string{id}})
	require.Len(t, found, 1)
	return found[0]
}

// passes requires the states of an instance, a second apart.
func passes(t *testing.T, p *provider, id string, states ...instance.State) {
	t.Helper()
	for i, want := range states {
		if i > 0 {
			time.Sleep(time.Second)
		}
		require.Equal(t, want, look(t, p, id).State)
	}
}

func TestPowerTakesItsTimeAndIsJournalledOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := plain(t)
		settings.BootTime, settings.StartTime, settings.StopTime = 2*time.Second, time.Second, time.Second
		p := open(t, settings)
		launch := launchOf("a", 2, Template{})
		launch.Tags[instance.TagWarming] = "true"
		started, err := p.Create(t.Context(), launch)
		require.NoError(t, err)
		id, sibling := started[0].ID, started[1].ID
		ids := []string{id, id, "unknown"}
		passes(t, p, id, instance.Pending, instance.Pending, instance.Running)

		for _, stop := range []func() error{
			func() error { return p.PowerOff(t.Context(), ids) },
			func() error { return p.Suspend(t.Context(), ids) },
		} {
			require.NoError(t, stop())
			require.NoError(t, stop())
			require.Equal(t, sdk.Busy, sdk.ClassOf(p.PowerOn(t.Context(), ids)))
			passes(t, p, id, instance.Stopping, instance.Stopped)
			require.NoError(t, p.Reboot(t.Context(), ids))
			require.NoError(t, p.PowerOn(t.Context(), ids))
			require.NoError(t, p.PowerOn(t.Context(), append(ids, sibling)))
			passes(t, p, id, instance.Pending, instance.Running)
		}
		require.NotContains(t, look(t, p, id).Tags, instance.TagWarming)
		require.Contains(t, look(t, p, sibling).Tags, instance.TagWarming)
		for want, count := range map[op]int{opPowerOff: 2, opPowerOn: 2, opReboot: 0} {
			require.Len(t, journalOf(t, settings.Dir, want), count)
		}
		require.Equal(t, list(t, p, instance.Filter{}), list(t, open(t, settings), instance.Filter{}))
	})
}

func TestAStoppedInstanceKeepsItsAddressButNotItsCapacity(t *testing.T) {
	settings := plain(t)
	settings.Capacity = map[string]int{"a": 2}
	p := open(t, settings)
	pool := append(create(t, p, "a", 1, Template{Zone: "a"}), create(t, p, "b", 1, Template{Zone: "a", Address: "127.0.0.9"})...)
	require.NoError(t, p.PowerOff(t.Context(), pool))
	_, err := p.Create(t.Context(), launchOf("c", 1, Template{Address: "127.0.0.9"}))
	require.Equal(t, sdk.Busy, sdk.ClassOf(err))

	create(t, p, "d", 1, Template{Zone: "a"})
	require.Equal(t, sdk.NoCapacity, sdk.ClassOf(p.PowerOn(t.Context(), pool)))
	require.Empty(t, journalOf(t, settings.Dir, opPowerOn))
	require.NoError(t, p.PowerOn(t.Context(), pool[:1]))
	require.NoError(t, p.Destroy(t.Context(), pool[1:]))
	_, err = open(t, settings).Create(t.Context(), launchOf("e", 1, Template{Zone: "a"}))
	require.Equal(t, sdk.NoCapacity, sdk.ClassOf(err), "destroying a stopped instance frees nothing more")
}

func TestARebootHealsWhatIsNotLasting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := plain(t)
		settings.BootTime, settings.BrokenImages = time.Second, []string{"bad"}
		p := open(t, settings)
		ids := append(create(t, p, "a", 2, Template{}), create(t, p, "b", 1, Template{Image: "bad"})...)
		time.Sleep(time.Second)
		byHand(t, p, "impair", ids[0])
		byHand(t, p, "impair", ids[1], "--lasting")
		require.NoError(t, p.Reboot(t.Context(), ids))
		passes(t, p, ids[0], instance.Pending, instance.Running)
		for i, impaired := range []bool{false, true, true} {
			require.Equal(t, impaired, look(t, p, ids[i]).Impaired)
		}
		require.Len(t, journalOf(t, settings.Dir, opReboot), 3)
	})
}

func TestTheGravestNoticeStandsAndTerminationTakesEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := plain(t)
		settings.Capacity = map[string]int{"": 1}
		p := open(t, settings)
		id := create(t, p, "a", 1, Template{})[0]
		notice := func(kind instance.NoticeKind, ahead time.Duration) instance.Notice {
			byHand(t, p, "notice", id, ahead.String(), "--kind", string(kind))
			return instance.Notice{Kind: kind, At: time.Now().UTC().Add(ahead)}
		}
		require.Equal(t, notice(instance.Maintenance, time.Second), look(t, p, id).Notice)
		passes(t, p, id, instance.Running, instance.Running)
		require.Zero(t, look(t, p, id).Notice)
		require.Equal(t, notice(instance.Advice, 0), look(t, p, id).Notice)

		end := notice(instance.Termination, 2*time.Second)
		notice(instance.Termination, time.Hour)
		byHand(t, p, "notice", id, "--kind", "advice")
		require.Contains(t, byHand(t, p, "list"), "running,termination")
		passes(t, p, id, instance.Running, instance.Running, instance.Gone)
		require.Equal(t, end, look(t, open(t, settings), id).Notice)
		require.Len(t, journalOf(t, settings.Dir, opNotice), 3)
		require.NoError(t, p.Destroy(t.Context(), []string{id}))
		require.Empty(t, journalOf(t, settings.Dir, opDestroy))
		create(t, p, "b", 1, Template{})
	})
}

func TestAHiddenInstanceExistsUnlisted(t *testing.T) {
	p := open(t, plain(t))
	ids := create(t, p, "a", 1, Template{})
	byHand(t, p, "hide", ids[0])
	byHand(t, p, "hide", ids[0])
	require.Len(t, journalOf(t, p.settings.Dir, opHide), 1)
	require.Empty(t, list(t, p, instance.Filter{}))
	require.Empty(t, list(t, p, instance.Filter{IDs: ids}))
	require.Equal(t, ids, create(t, p, "a", 1, Template{}))
	require.Contains(t, byHand(t, p, "list"), "running,hidden")
	byHand(t, p, "show", ids[0])
	require.Equal(t, ids, idsOf(list(t, p, instance.Filter{})))
}

func TestTheConsoleTellsAnInstancesLifeAndOnlyGrows(t *testing.T) {
	for _, pause := range []time.Duration{0, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			settings := plain(t)
			settings.BootTime, settings.StartTime, settings.StopTime = pause, pause, pause
			p := open(t, settings)
			ids := create(t, p, "a", 1, Template{Console: "hello\n"})
			var console string
			step := func(err error) {
				require.NoError(t, err)
				for range 2 {
					text, err := p.Logs(t.Context(), ids[0])
					require.NoError(t, err)
					require.True(t, strings.HasPrefix(string(text), console), "%s", text)
					console = string(text)
					time.Sleep(time.Second)
				}
			}
			byHand(t, p, "protect", ids[0])
			step(nil)
			step(p.Suspend(t.Context(), ids))
			step(p.PowerOn(t.Context(), ids))
			byHand(t, p, "impair", ids[0])
			step(p.Reboot(t.Context(), ids))
			byHand(t, p, "print", ids[0], "key=hunter2")
			byHand(t, p, "notice", ids[0], "3s")
			step(p.PowerOff(t.Context(), ids))
			step(nil)
			require.Equal(t, "booting|hello|running|suspending|suspended|resuming|running|failing the cloud's status check|rebooting|hello|running|"+
				"key=hunter2|notice of termination at |powering off|powered off|taken back by the cloud|",
				strings.ReplaceAll(regexp.MustCompile(`2000-\S+ ?`).ReplaceAllString(console, ""), "\n", "|"))
		})
	}
}
