package spine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

func (r *rig) addMember(name string) string {
	r.t.Helper()
	return r.cloud.Add(ourCluster, ourGroup+"db", "remuda-member="+name)
}

func (r *rig) member(name string) (id string) {
	r.t.Helper()
	for _, m := range r.judge().Group("db").Live {
		if m.Member() == name {
			return m.ID
		}
	}
	r.t.Fatalf("%s has no instance", name)
	return ""
}

func TestSizeZero(t *testing.T) {
	r := startSteady(t, mock(), web(0))
	assert.Zero(t, r.judge().Calls["Create"])
	r.Edit(file, "size = 0", "size = 2")
	r.apply()
	r.Edit(file, "size = 2", "size = 0")
	r.apply()
	r.expect("web", harness.Limits{MaxLive: 2}, 2, 2)
	assert.Equal(t, fleet.Steady, r.core.Group("web").Phase)
}

func TestOthersInstancesAreLeftAlone(t *testing.T) {
	r := prepare(t, mock(), web(2))
	others := []string{
		r.cloud.Add(),
		r.cloud.Add(ourGroup + "web"),
		r.cloud.Add("remuda-cluster=other", ourGroup+"web"),
		r.cloud.Add(ourCluster),
		r.cloud.Add(ourCluster, ourGroup+"unheard-of"),
	}
	r.core.Start()
	r.awaitSteady()
	r.core.Must("destroy", "web", "--yes", "--wait")

	r.expect("web", harness.Limits{MaxLive: 2}, 2, 2)
	assert.Zero(t, r.judge().Calls["Tag"])
	left := r.cloud.Hand("list")
	for _, id := range others {
		assert.Contains(t, left, id)
	}
}

func TestUnknownMemberAndNewerTwinAreDestroyed(t *testing.T) {
	r := startSteady(t, mock(), db)
	members := r.live("db")
	for _, name := range []string{"db-9", "db-1"} {
		r.addMember(name)
		r.awaitSteady()
		assert.Equal(t, members, r.live("db"), "after adding %s", name)
	}
	r.expect("db", dbLimits, 3, 2)
}

func TestOfTwinsTheHealthyStays(t *testing.T) {
	r := prepare(t, mock(), db)
	older, newer := r.addMember("db-1"), r.addMember("db-1")
	r.cloud.Hand("impair", older)
	r.addMember("db-0")
	r.addMember("db-2")
	r.core.Start()
	// A core that is new to a group destroys nothing unasked.
	r.core.AwaitPhase("db", fleet.Blocked, "remuda apply")
	r.apply()
	assert.Equal(t, newer, r.member("db-1"))
	r.expect("db", dbLimits, 0, 1)
}

func TestInstanceWithNoMemberIsReportedAndLeft(t *testing.T) {
	r := startSteady(t, mock(), db)
	id := r.cloud.Add(ourCluster, ourGroup+"db")
	r.core.Await("db", "a warning", func(s fleet.GroupStatus) bool { return strings.Contains(strings.Join(s.Warnings, " "), id) })
	assert.Contains(t, r.core.Must("status", "db"), id)

	r.core.Must("destroy", "db", "--yes", "--wait")
	assert.Equal(t, []string{id}, r.live("db"))
}

func TestBootstrapInstancesAreAdopted(t *testing.T) {
	r := prepare(t, mock(), web(3), db)
	worker, member := r.cloud.Add(ourCluster, ourGroup+"web"), r.addMember("db-0")
	r.core.Start()
	r.awaitSteady()

	for name, id := range map[string]string{"web": worker, "db": member} {
		r.expect(name, harness.Limits{MaxLive: 3}, 2, 0)
		oldest := r.judge().Group(name).Live[0]
		assert.Equal(t, id, oldest.ID)
		assert.NotEmpty(t, oldest.Tags[instance.TagRevision])
	}
	r.core.Must("plan", "--detailed-exitcode")
}

func TestMembersJoinAHealthyBootstrapMemberOneAtATime(t *testing.T) {
	r := prepare(t, mock(`boot_time = "300ms"`), db)
	r.addMember("db-1")
	r.core.Start()
	r.awaitSteady()

	live := r.judge().Group("db").Live
	require.Len(t, live, 3)
	assert.Equal(t, "db-0", live[1].Member())
	assert.False(t, live[2].Time.Before(live[1].RunningAt), "db-2 was launched while db-0 was booting")
}

func TestMembersJoinAndRetireByName(t *testing.T) {
	r := startSteady(t, mock(`boot_time = "100ms"`, `stop_time = "100ms"`), db)
	kept := r.member("db-2")
	r.Edit(file, `"db-0", "db-1"`, `"db-4", "db-3"`)
	r.apply()

	var members []string
	for _, m := range r.judge().Group("db").Live {
		members = append(members, m.Member())
	}
	assert.Equal(t, []string{"db-2", "db-3", "db-4"}, members)
	assert.Equal(t, kept, r.member("db-2"))
	r.expect("db", harness.Limits{MaxLive: 5, MinHealthy: 3}, 5, 2)
}
