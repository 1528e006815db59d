package acceptance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

func TestSizeZero(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(0)
		assert.Zero(t, s.cloud.calls("Create"))
		web.finish(web.change("size = 0", "size = 2"))
		web.finish(web.change("size = 2", "size = 0"))
		web.expect(harness.Limits{MaxLive: 2}, 2, 2)
		assert.Equal(t, fleet.Steady, web.status().Phase)
	})
}

func TestOthersInstancesAreLeftAlone(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		var others []string
		for _, tags := range []map[string]string{
			nil,
			{instance.TagGroup: "web"},
			{instance.TagCluster: "other", instance.TagGroup: "web"},
			{instance.TagCluster: cluster},
			s.group("unheard-of").tags(),
		} {
			others = append(others, s.cloud.add(tags))
		}
		web := s.steadyScaler(2)
		web.do(fleet.VerbDestroy)
		web.awaitGone()

		web.expect(harness.Limits{MaxLive: 2}, 2, 2)
		assert.Zero(t, s.cloud.calls("Tag"))
		for _, destroyed := range s.entries("destroy") {
			assert.NotContains(t, others, destroyed.ID)
		}
	})
}

func TestUnknownMemberAndNewerTwinAreDestroyed(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum()
		members := db.ids()
		for _, name := range []string{"z", "b"} {
			db.addMember(name)
			db.awaitSteady()
			assert.Equal(t, members, db.ids(), "after adding %s", name)
		}
		db.expect(quorumOfThree, 3, 2)
	})
}

func TestOfTwinsTheHealthyStays(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.db()
		s.cloud.impair(db.addMember("b"))
		time.Sleep(time.Second)
		newer := db.addMember("b")
		db.addMember("a")
		db.addMember("c")
		s.write(lab(), quorum())
		s.start()
		// A core that is new to a group destroys nothing unasked.
		db.awaitPhase(fleet.Blocked, "remuda apply")
		db.finish(s.apply()[0])
		assert.Equal(t, newer, db.members()["b"])
		db.expect(quorumOfThree, 0, 1)
	})
}

func TestMembersJoinAHealthyBootstrapMemberOneAtATime(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.db().addMember("b")
		live := s.steadyQuorum().verdict().Live
		require.Len(t, live, 3)
		assert.Equal(t, "a", live[1].Member())
		assert.False(t, live[2].Time.Before(live[1].RunningAt), "c was launched while a was booting")
	})
}

func TestGroupsThatComeAndGoLeaveABoundedLedger(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(1)
		web.do(fleet.VerbDestroy)
		web.awaitGone()

		const rounds, perRound = 6, 200
		spec := s.proposal().Groups[0]
		spec.Policy.Size = 0
		for round := range rounds {
			var passing fleet.Proposal
			for i := range perRound {
				spec.Name = fmt.Sprintf("preview-%d-%d", round, i)
				passing.Groups = append(passing.Groups, spec)
			}
			for _, proposal := range []fleet.Proposal{passing, {Prune: true}} {
				_, err := s.core.Apply(t.Context(), proposal)
				require.NoError(t, err)
			}
			s.eventually("the groups to go", func() bool { return len(s.core.Status().Groups) == 0 })
			time.Sleep(time.Second)
		}

		// The file still has its group, which must not come back.
		s.failOver()
		s.idle(10 * time.Second)
		export, err := s.core.Export(t.Context(), false)
		require.NoError(t, err)
		assert.LessOrEqual(t, strings.Count(string(export), `"name": "preview-`), 1000)
		assert.Equal(t, perRound, strings.Count(string(export), fmt.Sprintf(`"name": "preview-%d-`, rounds-1)), "the latest are kept")
	})
}
