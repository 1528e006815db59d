package acceptance

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
)

const twoRegions = `for_each = toset(["eu-west", "us-west"])`

func warningsOf(group fleet.GroupPreview) string { return strings.Join(group.Warnings, "\n") }

func (s *site) grant(name string, groups ...string) {
	s.t.Helper()
	_, err := s.core.CreateToken(s.t.Context(), access.Request{Name: name, Role: access.Operator, Groups: groups})
	require.NoError(s.t, err)
}

func (s *site) grants() map[string][]string {
	s.t.Helper()
	tokens, err := s.core.Tokens()
	require.NoError(s.t, err)
	groups := map[string][]string{}
	for _, token := range tokens {
		groups[token.Name] = token.Groups
	}
	return groups
}

func TestAWholeForEachIsRenamedInMidRollout(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, tier("db", twoRegions, threeMembers), tier("web", twoRegions, "size = 2", after("db[each.key]")))
		s.bump("db", "web")
		s.edit("group.db[", "group.store[")
		s.db().relabel("store")
		assert.Contains(t, warningsOf(s.plan().Groups[1]), "from = group.db-us-west ")

		s.group("store").relabel("store", moved("db", "store"))
		s.mustPrune()
		s.failOver()
		s.awaitAllSteady()
		assert.False(t, s.plan().Changed)
		for _, key := range []string{"eu-west", "us-west"} {
			s.group("db-"+key).expect(quorumOfThree, 6, 3)
			assert.Equal(t, sorted(s.group("db-"+key).ids()), s.nodes()["store-"+key])
		}
	})
}

func TestASingleGroupIsNotMovedIntoAForEachWithoutAKey(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum()
		s.write(unhurried, moved("db", "store"), groupBlock("store", twoRegions, threeMembers))
		_, err := s.prune()
		require.ErrorContains(t, err, "add the key")
		s.idle(time.Minute)
		db.expectOnly(3)
	})
}

func TestGroupsThatAreNotTargetedAreNotTakenForLeftOut(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, scaler(2), quorum())
		s.write(unhurried, groupBlock("api", "size = 2"), scaler(2), moved("db", "store"), groupBlock("store", threeMembers))
		proposal := s.proposal()
		proposal.Groups, proposal.Untargeted = proposal.Groups[:1], []string{"store", "web"}
		preview, err := s.core.Preview(t.Context(), proposal)
		require.NoError(t, err)
		assert.Empty(t, preview.Kept)
		assert.Empty(t, preview.Groups[0].Warnings)

		proposal.Prune = true
		_, err = s.core.Apply(t.Context(), proposal)
		assert.ErrorIs(t, err, fleet.ErrInvalid)
	})
}

func TestARenameKeepsAnAliasPinned(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.movedOn(quorum())
		store := db.rename("store") // unplanned, as a save is
		s.idle(time.Minute)
		db.expectOnly(3)

		s.cloud.refuse("Resolve", errors.New("down"))
		store.relabel("cache", moved("store", "cache"))
		planned := s.plan().Groups[0]
		assert.Equal(t, "store", planned.MovedFrom)
		assert.Empty(t, planned.Instances)
	})
}

func TestASavedPlansSpentMoveRedirectsNoDependent(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		store := groupBlock("store", threeMembers)
		s.settle(unhurried, moved("db", "store"), store, scaler(1))
		s.edit("size = 1", "size = 2")
		plan, _ := s.savePlan()
		s.write(unhurried, store, quorum(), groupBlock("jobs", "size = 1", after("db")))
		s.apply()

		_, err := s.core.Apply(t.Context(), plan)
		require.NoError(t, err)
		assert.False(t, s.plan().Changed)
		_, err = s.db().try(fleet.Command{Verb: fleet.VerbDestroy})
		assert.ErrorContains(t, err, "needed by jobs")
	})
}

func TestTokensAndTheTrailFollowARename(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, scaler(2), quorum())
		s.grant("data", "db")
		s.grant("both", "db", "store", "web")
		s.grant("early", "store")
		s.grant("all")
		store := s.db().relabel("store", moved("db", "store"))
		assert.Contains(t, warningsOf(s.plan().Groups[0]), "limited to the name store, and not to db")
		assert.Equal(t, []string{"db"}, s.grants()["data"], "a plan changes nothing")
		s.apply()
		s.failOver()
		want := map[string][]string{"data": {"store"}, "both": {"store", "web"}, "early": {"store"}, "all": nil}
		assert.Equal(t, want, s.grants())

		s.grant("next", "db")
		want["next"] = []string{"db"}
		store.change("v1", "v2") // with the block still there
		s.write(unhurried, withImage(groupBlock("store", threeMembers), "v2"), quorum())
		s.apply()
		assert.Equal(t, want, s.grants())
		assert.Equal(t, []string{"core:a apply: ", " apply: ", " apply: "}, store.trail())

		s.awaitAllSteady()
		store.do(fleet.VerbRelease)
		s.write(unhurried, moved("store", "cache"), withImage(groupBlock("cache", threeMembers), "v2"))
		s.apply()
		assert.Equal(t, []string{"cache"}, s.grants()["data"], "a released group's too")
	})
}

func TestTokensFollowARenameThatIsImported(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.steadyQuorum().rename("store").awaitSteady()
		export, err := s.core.Export(t.Context(), false)
		require.NoError(t, err)
		s.write(unhurried, quorum())
		s.loseData()
		s.grant("data", "db")
		_, err = s.core.Import(t.Context(), export)
		require.NoError(t, err)
		assert.Equal(t, map[string][]string{"data": {"store"}}, s.grants())
	})
}
