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
	} {
		t.Run(c.name, func(t *testing.T) {
			var broken string
			for _, breach := range parse(t, c.lines...).Judge("demo", time.Time{}).Breaches("db", harness.Limits{MaxLive: 3, MinHealthy: 2}) {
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
