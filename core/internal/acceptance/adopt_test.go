package acceptance

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

func TestAnInstanceCanBeAdoptedOnceItsGroupIsReleased(t *testing.T) {
	forEach(t, map[string]string{"under its first name": "db", "after a rename": "store"}, func(t *testing.T, s *site, name string) {
		s.settle(unhurried, scaler(0), quorum())
		web, db, id := s.web(), s.db(), s.db().members()["b"]
		if name != db.name {
			db = db.rename(name)
		}
		_, err := web.try(fleet.Command{Verb: fleet.VerbAdopt, Instance: id})
		require.ErrorContains(t, err, "`remuda release "+name+"` first")

		db.do(fleet.VerbRelease)
		web.do(fleet.VerbPause)
		web.scale(1)
		web.doTo(fleet.VerbAdopt, id)
		web.do(fleet.VerbResume)
		s.idle(time.Minute)
		s.failOver()
		s.idle(time.Minute)
		status := web.awaitSteady()
		require.Len(t, status.Instances, 1)
		assert.Equal(t, id, status.Instances[0].ID)
		assert.Empty(t, status.Instances[0].Member)

		web.scale(0)
		web.awaitSteady()
		destroys := s.entries("destroy")
		require.Len(t, destroys, 1)
		assert.Equal(t, id, destroys[0].ID)
	})
}

func TestAnInstanceOfAnUnknownGroupIsNotAdopted(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(1)
		id := s.cloud.add(map[string]string{instance.TagCluster: cluster, instance.TagGroup: "mail"})
		_, err := web.try(fleet.Command{Verb: fleet.VerbAdopt, Instance: id})
		require.ErrorContains(t, err, "which this ledger does not know")
	})
}

func TestAnotherGroupsLaunchProvesNoRevision(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, scaler(0, probed), strings.ReplaceAll(groupBlock("old", "size = 1"), "v1", "v0"))
		web, id := s.web(), s.group("old").ids()[0]
		s.group("old").do(fleet.VerbRelease)
		s.write(unhurried, scaler(0, probed))
		web.change("v1", "broken")
		web.do(fleet.VerbPause)
		web.scale(1)
		web.doTo(fleet.VerbAdopt, id)
		web.do(fleet.VerbResume)
		time.Sleep(time.Minute)
		require.True(t, slices.Contains(web.ids(), id))
		export, err := s.core.Export(t.Context(), false)
		require.NoError(t, err)
		assert.NotContains(t, string(export), `"stable": 2`)
	})
}
