package harness_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

func at(second int) time.Time { return time.Date(2020, 1, 1, 0, 0, second, 0, time.UTC) }

func stamp(second int) string { return at(second).Format(time.RFC3339) }

func line(second int, op, id, rest string) string {
	return fmt.Sprintf(`{"time":%q,"op":%q,"id":%q%s}`+"\n", stamp(second), op, id, rest)
}

func tags(cluster, member string) string {
	return fmt.Sprintf(`,"tags":{"remuda-cluster":%q,"remuda-group":"db","remuda-member":%q}`, cluster, member)
}

// launch is of an instance that takes two seconds to boot.
func launch(second int, id, member string) string {
	return line(second, "create", id, fmt.Sprintf(`,"token":"t","running_at":%q`, stamp(second+2))+tags("demo", member))
}

// destroy is of an instance that takes two seconds to stop.
func destroy(second int, id string) string {
	return line(second, "destroy", id, fmt.Sprintf(`,"gone_at":%q`, stamp(second+2)))
}

// warm is a launch for the pool.
func warm(second int, id string) string {
	return strings.Replace(launch(second, id, ""), `"tags":{`, `"tags":{"remuda-warming":"true",`, 1)
}

// boot is a power_on or a reboot that takes two seconds.
func boot(second int, op, id string) string {
	return line(second, op, id, fmt.Sprintf(`,"running_at":%q`, stamp(second+2)))
}

func notice(second int, id, kind string, due int) string {
	return line(second, "notice", id, fmt.Sprintf(`,"kind":%q,"at":%q`, kind, stamp(due)))
}

func parse(t *testing.T, lines ...string) harness.Journal {
	t.Helper()
	journal, err := harness.ParseJournal(launch(0, "a", "db-0") + launch(0, "b", "db-1") + launch(0, "c", "db-2") + strings.Join(lines, ""))
	require.NoError(t, err)
	return journal
}

func TestJudgeFindsEachBreach(t *testing.T) {
	for _, c := range []struct {
		name, want string
		lines      []string
	}{
		{"a careful roll", "", []string{destroy(5, "a"), launch(7, "d", "db-0"), destroy(9, "b")}},
		{"a repair", "", []string{line(5, "kill", "a", ""), launch(5, "d", "db-0")}},
		{"a kill cuts stopping short", "", []string{destroy(5, "a"), line(6, "kill", "a", ""), launch(6, "d", "db-0")}},
		{"a twin made by hand", "", []string{line(5, "create", "x", tags("demo", "db-0"))}},
		{"removing the unhealthy", "", []string{line(5, "impair", "a", ""), line(5, "stop", "b", ""), destroy(6, "a"), destroy(6, "b")}},
		{"a healed member counts", "", []string{line(5, "impair", "a", ""), line(6, "heal", "a", ""), destroy(7, "b")}},
		{"an adopted instance", "", []string{line(5, "create", "x", ""), line(6, "tag", "x", tags("demo", "db-9")), destroy(7, "x")}},
		{"an untagged instance", "G1", []string{line(5, "create", "x", ""), destroy(6, "x")}},
		{"another cluster's", "G1", []string{line(5, "create", "x", tags("other", "db-0")), destroy(6, "x")}},
		{"one too many", "G2", []string{launch(5, "d", "db-3")}},
		{"a stopped one counts", "G2", []string{line(5, "stop", "a", ""), launch(6, "d", "db-3")}},
		{"one added by hand counts", "G2", []string{line(5, "kill", "a", ""), line(5, "create", "x", tags("demo", "")), launch(6, "d", "db-0")}},
		{"a twin", "G3", []string{line(5, "kill", "a", ""), launch(6, "d", "db-1")}},
		{"a twin of a stopping member", "G3", []string{destroy(5, "a"), launch(6, "d", "db-0")}},
		{"two at once", "G4", []string{destroy(5, "a"), destroy(5, "b")}},
		{"while another boots", "G4", []string{destroy(5, "a"), launch(7, "d", "db-0"), destroy(8, "b")}},
		{"while another is impaired", "G4", []string{line(5, "impair", "a", ""), destroy(6, "b")}},
		{"a pool is apart from the size", "", []string{warm(5, "p"), line(8, "power_off", "p", ""), line(9, "kill", "a", ""), boot(9, "power_on", "p"), warm(9, "q")}},
		{"one too many in the pool", "G2", []string{warm(5, "p"), warm(5, "q")}},
		{"one that was returned is in the pool", "G2", []string{line(5, "power_off", "a", ""), warm(6, "p")}},
		{"one start too many", "G2", []string{warm(5, "p"), line(8, "power_off", "p", ""), boot(9, "power_on", "p")}},
		{"a warming one covers for none", "G4", []string{warm(5, "p"), destroy(9, "a"), destroy(9, "b")}},
		{"nor does one that is starting", "G4", []string{line(5, "power_off", "a", ""), boot(6, "power_on", "a"), destroy(7, "b")}},
		{"one that has started does", "", []string{line(5, "power_off", "a", ""), boot(6, "power_on", "a"), destroy(8, "b")}},
		{"two stops", "G4", []string{line(5, "power_off", "a", ""), line(5, "power_off", "b", "")}},
		{"a stranger's reboot", "G1", []string{line(5, "create", "x", ""), boot(6, "reboot", "x")}},
		{"reboots in turn", "", []string{boot(5, "reboot", "a"), boot(7, "reboot", "b")}},
		{"reboots that overlap", "G4", []string{boot(5, "reboot", "a"), boot(6, "reboot", "b")}},
		{"a reboot heals", "", []string{line(5, "impair", "a", ""), boot(5, "reboot", "a"), destroy(7, "b")}},
		{"but not what lasts", "G4", []string{line(5, "impair", "a", `,"lasting":true`), boot(5, "reboot", "a"), destroy(7, "b")}},
		{"a launch after a termination", "", []string{notice(5, "b", "termination", 30), notice(5, "a", "termination", 9), launch(9, "d", "db-0")}},
		{"a launch before it", "G2G3", []string{notice(5, "a", "termination", 9), launch(8, "d", "db-0")}},
		{"a destroy after it", "G4", []string{notice(5, "a", "termination", 9), destroy(9, "b")}},
		{"maintenance ends nothing", "", []string{notice(5, "a", "maintenance", 9), destroy(9, "b")}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var broken string
			for _, breach := range parse(t, c.lines...).Judge("demo", time.Time{}).Breaches("db", harness.Limits{MaxLive: 3, MinHealthy: 2, MaxPool: 1}) {
				broken += breach[:2]
			}
			assert.Equal(t, c.want, broken)
		})
	}
}

func TestJudgeCountsFromATime(t *testing.T) {
	journal := parse(t,
		line(4, "call", "", `,"method":"List"`),
		line(5, "call", "", `,"method":"Destroy"`), destroy(5, "a"),
		line(7, "call", "", `,"method":"Create","lost":true`), launch(7, "d", "db-0"),
		line(8, "create", "x", ""), line(8, "tag", "x", tags("demo", "db-9")),
		`{"time":"2020-01-01T00:00:09Z","op":"ki`)

	assert.Equal(t, 4, journal.Judge("demo", time.Time{}).Group("db").Creates)
	verdict := journal.Judge("demo", at(5))
	assert.Equal(t, map[string]int{"Destroy": 1, "Create": 1}, verdict.Calls)
	assert.Equal(t, []string{"x"}, verdict.Claimed)
	db := verdict.Group("db")
	assert.Equal(t, []string{"b", "c", "d", "x"}, db.IDs())
	db.Live = nil
	assert.Equal(t, harness.GroupVerdict{Creates: 1, Destroys: 1, PeakLive: 3, LeastHealthy: 2}, db)
}

func TestJudgeFollowsInstancesThroughTheirLives(t *testing.T) {
	db := parse(t,
		warm(3, "p"), warm(3, "q"), line(6, "power_off", "p", ""), line(6, "power_off", "q", `,"suspended":true`),
		notice(7, "a", "termination", 30), notice(7, "b", "termination", 30),
		boot(8, "power_on", "p"), destroy(10, "a"), boot(11, "reboot", "c"),
	).Judge("demo", time.Time{}).Group("db")

	assert.Equal(t, []string{"c", "p"}, db.IDs())
	require.Equal(t, []string{"q"}, db.PoolIDs())
	assert.True(t, db.Pool[0].Stopped && db.Pool[0].Suspended)
	db.Live, db.Pool = nil, nil
	assert.Equal(t, harness.GroupVerdict{
		Creates: 5, Destroys: 1, Stops: 2, Starts: 1, Reboots: 1, PeakLive: 4, PeakPool: 2, LeastHealthy: 2, Reclaimed: []string{"b"},
	}, db)
}
