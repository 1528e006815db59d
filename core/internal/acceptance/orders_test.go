package acceptance

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestDestroyAndReleaseSayHowManyInstancesTheyConcern(t *testing.T) {
	forEach(t, map[string]fleet.Verb{"destroy": fleet.VerbDestroy, "release": fleet.VerbRelease}, func(t *testing.T, s *site, verb fleet.Verb) {
		web := s.steadyScaler(3)
		assert.Contains(t, web.command(fleet.Command{Verb: verb, DryRun: true}).Message, "its 3 instances")
		assert.Contains(t, web.do(verb).Message, "its 3 instances")
	})
}

func TestARestartReplacesInstancesThatALostLedgerHadRestarted(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(2)
		web.do(fleet.VerbRestart)
		web.awaitSteady()
		restarted := web.ids()
		s.stop()

		fresh := newSite(t, s.clouds)
		text, err := os.ReadFile(s.path())
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(fresh.path(), text, 0o600))
		fresh.start()
		web = fresh.web()
		web.awaitSteady()
		require.ElementsMatch(t, restarted, web.ids())

		web.do(fleet.VerbRestart)
		web.awaitSteady()
		for _, id := range restarted {
			assert.NotContains(t, web.ids(), id)
		}
	})
}
