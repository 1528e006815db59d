package spine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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
