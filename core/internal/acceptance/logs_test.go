package acceptance

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

func (g group) logs(id string) (string, error) {
	logs, err := g.core.Logs(g.t.Context(), g.name, id)
	return logs.Output, err
}

func (g group) consoles() []fleet.Event {
	return lo.Filter(g.core.Events(""), func(event fleet.Event, _ int) bool { return event.Type == "console" })
}

// withSecret gives a group's instances a secret, which they print as they boot.
func withSecret(groupBlock string) string {
	return strings.Replace(groupBlock, `{ image = "v1" }`, "{\n image = \"v1\"\n user_data = \"hunter2hunter2\"\n console = \"key hunter2hunter2\\n\"\n}", 1)
}

func TestLogsAreOfTheGroupsOwnInstancesAndHoldNoSecret(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, withSecret(scaler(2, warmPool(1))), withSecret(quorum()))
		web, db := s.web(), s.db()
		web.awaitRest()
		web.doTo(fleet.VerbEnterStandby, web.ids()[0])
		web.awaitRest()
		for _, id := range []string{web.ids()[0], web.ids()[1], web.pool()[0]} {
			output, err := web.logs(id)
			require.NoError(t, err)
			assert.Equal(t, "key (sensitive)\n", output)
		}
		s.cloud.print(db.members()["b"], "I am b\n")
		output, err := db.logs("b")
		require.NoError(t, err)
		assert.Equal(t, "key (sensitive)\nI am b\n", output)

		stranger := s.cloud.add(map[string]string{instance.TagCluster: "other", instance.TagGroup: "web"})
		for _, id := range []string{db.ids()[0], stranger, s.cloud.add(nil), "b", "nothing", ""} {
			_, err := web.logs(id)
			assert.ErrorIs(t, err, fleet.ErrNotFound, id)
		}

		s.cloud.refuse("Logs", errors.New("bad key hunter2hunter2"))
		_, err = db.logs("b")
		assert.ErrorContains(t, err, "bad key (sensitive)")
	})
}

func TestLogsKeepTheSecretsOfAnInstanceOnStandbyThroughManyRevisions(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(unhurried, withSecret(scaler(1)))
		aside := web.ids()[0]
		web.setAside(aside)
		web.finish(web.change("hunter2", "swordfish0"))
		for i := range 30 {
			web.finish(web.change(fmt.Sprint("swordfish", i), fmt.Sprint("swordfish", i+1)))
		}
		output, err := web.logs(aside)
		require.NoError(t, err)
		assert.Equal(t, "key (sensitive)\n", output)
	})
}

func TestLogsSayWhenAnInstanceIsGone(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(2, warmPool(1)))
		gone := func(id string) bool {
			logs, err := s.core.Logs(t.Context(), "web", id)
			require.NoError(t, err)
			return logs.Gone
		}
		ids := web.ids()
		s.cloud.omit(2, ids...)
		s.awaitOmissions()
		assert.False(t, gone(ids[0]), "lists merely omit it")
		assert.False(t, gone(web.pool()[0]))

		web.finish(web.scale(0))
		assert.True(t, gone(ids[0]))
	})
}

func TestALogThatIsCutStartsWithNoPartOfASecret(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(unhurried, withSecret(scaler(1)))
		filler := strings.Repeat("x", instance.MaxLogBytes-len("nter2\n")-1) + "\n"
		s.cloud.print(web.ids()[0], filler)
		output, err := web.logs(web.ids()[0])
		require.NoError(t, err)
		assert.True(t, output == "(sensitive)\n"+filler, "it starts with %.20q", output)
	})
}

func TestTheConsoleOfANewInstanceThatFailsIsSavedBeforeItsDestroy(t *testing.T) {
	forEach(t, bothKinds(probed), func(t *testing.T, s *site, groupBlock string) {
		g := s.live(slowBoot(), withSecret(groupBlock))
		s.cloud.script(func(f *faults) { f.consoleTime = 5 * time.Second })
		change := g.change("v1", muteImage)
		g.awaitCreates(4)
		failed := g.idsOf(muteImage)[0]
		s.cloud.print(failed, strings.Repeat("noise\n", 100)+"panic: hunter2hunter2 is wrong\n")
		g.awaitRevert(change)
		g.awaitSteady()

		require.Len(t, g.consoles(), 1)
		assert.Equal(t, failed, g.consoles()[0].Instance)
		assert.Equal(t, strings.Repeat("noise\n", 49)+"panic: (sensitive) is wrong\n", g.consoles()[0].Output)
	})
}

func TestOnlyNewInstancesThatFailHaveTheirConsoleSaved(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), withSecret(scaler(3, probed)))
		web.finish(web.change("v1", "v2"))
		s.cloud.warn(instance.Termination, 0, web.ids()[2])
		time.Sleep(5 * time.Minute)
		s.cloud.silence(web.ids()[0])
		time.Sleep(time.Minute)
		web.finish(web.scale(0))
		assert.Zero(t, s.cloud.calls("Logs"))
	})
}

func TestAConsoleThatCannotBeReadHoldsUpNoDestroy(t *testing.T) {
	forEach(t, map[string]func(*faults){
		"refused": func(f *faults) { f.refusals = map[string]error{"Logs": errors.New("no console today")} },
		"hung":    func(f *faults) { f.consoleTime = time.Hour },
	}, func(t *testing.T, s *site, fault func(*faults)) {
		web := s.live(slowBoot(), scaler(1, probed))
		s.cloud.script(fault)
		web.awaitRevert(web.change("v1", muteImage))
		s.patience = 15 * time.Second
		web.awaitSteady()
		assert.Equal(t, map[string]int{"v1": 1}, web.images())
		assert.Contains(t, web.told(fleet.Warning), "could not be read")
	})
}

func TestManyInstancesThatFailAlikeCostAFewReadsOfAConsole(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(`poll_interval = "10s"`), withSecret(scaler(1500)))
		web.awaitRevert(web.change("v1", brokenImage))
		web.awaitSteady()
		assert.Greater(t, web.createsOf(brokenImage), 300)
		assert.NotEmpty(t, web.consoles())
		assert.Less(t, s.cloud.calls("Logs"), 20)
	})
}
