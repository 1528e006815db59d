//go:build chaos && linux

// Package chaos_test runs three cores and their etcd or PostgreSQL under kills, freezes and partitions, and
// judges them by the mock's journal and by the answers that their user was given. It needs root and iproute2.
//
//	REMUDA_CHAOS_ELECTOR=postgres REMUDA_CHAOS_DURATION=10m REMUDA_CHAOS_SEED=7 go test -tags chaos ./core/e2e/chaos -v -timeout 30m
//
// The seed chooses the faults and the commands, but not how real processes interleave.
package chaos_test

import (
	"cmp"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	cluster = "chaos"
	// strikesPerStorm is how many sets of faults come between two audits.
	strikesPerStorm = 4
)

func TestChaos(t *testing.T) {
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("REMUDA_CHAOS_DURATION"), "10m"))
	require.NoError(t, err, "REMUDA_CHAOS_DURATION")
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("REMUDA_CHAOS_SEED"), strconv.Itoa(rand.IntN(1e6))), 10, 32)
	require.NoError(t, err, "REMUDA_CHAOS_SEED")
	elector := cmp.Or(os.Getenv("REMUDA_CHAOS_ELECTOR"), "etcd")
	require.Contains(t, stores, elector, "REMUDA_CHAOS_ELECTOR")
	if !inSandbox(t, build) {
		return
	}
	t.Logf("seed %d, on %s, for %s", seed, elector, duration)

	s := startSite(t, elector, seed)
	strangers := []string{s.cloud.Add(), s.cloud.Add("remuda-cluster=other", "remuda-group=web")}
	u, faults := newUser(s, rand.New(rand.NewPCG(seed, 1))), saboteur{site: s, dice: rand.New(rand.NewPCG(seed, 2))}
	u.createGroups()
	readings, audited, strikes := gauges{}, time.Time{}, 0
	takeStock := func() {
		u.finish()
		s.settle(u.groups())
		now := time.Now()
		u.audit(audited)
		audited = now
		s.measure(readings)
		s.note("audited")
	}

	takeStock()
	u.tally.acknowledged = 0 // count only those under faults
	for end := time.Now().Add(duration); time.Now().Before(end) && !t.Failed(); takeStock() {
		for range strikesPerStorm {
			u.work(time.Duration(faults.dice.Int64N(int64(lease))))
			mend := faults.strike()
			u.work(time.Duration(faults.dice.Int64N(int64(2 * lease))))
			mend()
			strikes++
		}
	}

	readings.check(t)
	verdict, instances := s.cloud.Judge(cluster), s.cloud.Hand("list")
	for _, id := range strangers {
		assert.Contains(t, instances, id)
	}
	for _, g := range u.groups() {
		t.Logf("%s: %d instances created, %d destroyed", g.name, verdict.Group(g.name).Creates, verdict.Group(g.name).Destroys)
	}
	t.Logf("seed %d: %d strikes; commands %+v", seed, strikes, u.tally)
	assert.Positive(t, u.tally.acknowledged, "no command got through, so the run showed nothing")
}

// settle waits until the leader has seen every group steady, and the other cores have heard so.
func (s *site) settle(groups []*group) {
	for _, g := range groups {
		latest := s.awaitLeader().AwaitSteady(g.name)
		for _, c := range s.cores {
			c.Await(g.name, "to be steady at "+c.Name, func(status fleet.GroupStatus) bool {
				return status.Phase == fleet.Steady && status.ObservedGeneration >= latest.Generation
			})
		}
	}
}
