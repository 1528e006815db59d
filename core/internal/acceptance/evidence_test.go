package acceptance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// seldomProbedQuorum has no routine probe fall due within a test.
func (s *site) seldomProbedQuorum(size int, body ...string) group {
	members := fmt.Sprintf(`members = [for i in range(%d) : "m${i}"]`, size)
	s.settle(unhurried, groupBlock("db", append(body, members, strings.Replace(probed, `"1s"`, `"10000h"`, 1))...))
	return s.db()
}

func TestAMemberGoesOnceAMajorityHasBeenProbed(t *testing.T) {
	type quorum struct {
		size, probes int
		hooks        string
	}
	forEach(t, map[string]quorum{
		"even":                     {size: 40, probes: 21},
		"odd":                      {size: 41, probes: 21},
		"before and after a drain": {size: 40, probes: 42, hooks: drainHook},
		"all of a small one":       {size: 5, probes: 4},
	}, func(t *testing.T, s *site, q quorum) {
		db := s.seldomProbedQuorum(q.size, q.hooks)
		ids, probes := db.ids(), 0
		leaving, others := ids[0], lo.Keyify(ids[1:])
		s.idle(time.Second)
		s.cloud.slowProbes(func(id string) time.Duration {
			if lo.HasKey(others, id) {
				probes++
			}
			return time.Millisecond
		})
		db.doTo(fleet.VerbReplace, leaving)
		db.awaitCreates(q.size + 1)
		db.awaitPhase(fleet.Steady, "") // unlike --wait, this asks for no probes of its own
		db.expect(harness.Limits{MaxLive: q.size, MinHealthy: q.size - 1}, q.size+1, 1)
		s.cloud.locked(func() { assert.Equal(t, q.probes, probes) })
	})
}

func TestALargeQuorumKeepsAMemberThatItsMajorityNeeds(t *testing.T) {
	forEach(t, map[string]int{"the first fail": 1, "the last fail": 21}, func(t *testing.T, s *site, from int) {
		db := s.seldomProbedQuorum(40, update("max_unavailable = 19"))
		ids := db.ids()
		s.idle(time.Second)
		s.cloud.silence(ids[from : from+19]...)
		db.doTo(fleet.VerbReplace, ids[0])
		s.idle(time.Minute)
		assert.Zero(t, db.verdict().Destroys)
	})
}
