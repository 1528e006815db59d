package acceptance

import (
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
