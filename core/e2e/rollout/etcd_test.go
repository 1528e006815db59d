package rollout_test

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

// etcdSite is the etcd example, running on free ports.
type etcdSite struct {
	etcdCluster
	t    *testing.T
	lab  *harness.Lab
	core *harness.Core
}

func startEtcd(t *testing.T, args ...string) *etcdSite {
	t.Helper()
	testbin.Need(t, "curl")
	testbin.Etcd(t)
	s := &etcdSite{t: t, lab: example(t, "etcd"), etcdCluster: etcdCluster{basePort: harness.FreePorts(t, 2*etcdMaxMembers)}}
	s.lab.Env = []string{"REMUDA_VAR_base_port=" + strconv.Itoa(s.basePort)}
	s.core = s.lab.Start("a", args...)
	s.core.Must("wait", "etcd")
	return s
}

// awaitVoters allows for a founder that hears of a change a moment after the others.
func (s *etcdSite) awaitVoters(count int) (ids map[int]string) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprint(count, " voters"), func() bool {
		ids, _ = s.voters(s.t.Context())
		return len(ids) == count
	})
	return ids
}

func (s *etcdSite) killLeader() {
	s.t.Helper()
	harness.Eventually(s.t, "a leader to kill", func() bool {
		for member, instance := range s.core.Group("etcd").Instances {
			var status etcdReply
			if s.call(s.t.Context(), member, "maintenance/status", etcdRequest{}, &status) == nil && status.Leader == status.Header.MemberID {
				s.lab.Signal(s.lab.InstancePIDs()[instance.ID], syscall.SIGKILL)
				harness.Eventually(s.t, "a successor", func() bool {
					pids := s.lab.InstancePIDs()
					return len(pids) == etcdFounders && pids[instance.ID] == 0
				})
				return true
			}
		}
		return false
	})
}

func (s *etcdSite) quotaMB(member int) float64 {
	s.t.Helper()
	match := regexp.MustCompile(`(?m)^etcd_server_quota_backend_bytes (.+)$`).FindStringSubmatch(get(s.t, "http://"+s.address(member)+"/metrics"))
	require.NotNil(s.t, match)
	quota, err := strconv.ParseFloat(match[1], 64)
	require.NoError(s.t, err)
	return quota / (1 << 20)
}

// witness writes to the cluster and counts its living voters, until it is stopped.
type witness struct {
	etcdCluster
	stop func()

	// acknowledged is how many of the keys k0, k1, ... have been written.
	acknowledged atomic.Int64
	// outages counts the samples by how many voters were down. It is read once the witness has stopped.
	outages map[int]int
}

func (s *etcdSite) witness() *witness {
	ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Minute)
	var running sync.WaitGroup
	w := &witness{etcdCluster: s.etcdCluster, outages: map[int]int{}, stop: func() { cancel(); running.Wait() }}
	s.t.Cleanup(w.stop)
	for _, step := range []func(context.Context, int){w.write, w.sample} {
		running.Go(func() {
			for turn := 0; ctx.Err() == nil; turn++ {
				step(ctx, turn)
				time.Sleep(25 * time.Millisecond)
			}
		})
	}
	return w
}

// write tries the next key on one member. If that fails, the next turn tries the same key on another.
func (w *witness) write(ctx context.Context, turn int) {
	key := fmt.Append(nil, "k", w.acknowledged.Load())
	if w.call(ctx, turn%etcdMaxMembers, "kv/put", etcdRequest{Key: key, Value: key}, &etcdReply{}) == nil {
		w.acknowledged.Add(1)
	}
}

// sample counts a voter as down only if etcd lists it both before and after, and drops a look that was too
// slow to be one moment: members are replaced at least two seconds apart.
func (w *witness) sample(ctx context.Context, _ int) {
	before, err := w.voters(ctx)
	if err != nil {
		before = map[int]string{0: "", 1: "", 2: ""} // with every founder away, there is nobody to ask
	}
	var down []int
	began := time.Now()
	for member := range before {
		if w.down(member) {
			down = append(down, member)
		}
	}
	if time.Since(began) > time.Second {
		return
	}
	after, err := w.voters(ctx)
	count := 0
	for _, member := range down {
		if err != nil || after[member] != "" {
			count++
		}
	}
	w.outages[count]++
}

// requireWrites waits for some more writes, and requires every acknowledged one on each of the members.
func (s *etcdSite) requireWrites(w *witness, members int) {
	s.t.Helper()
	written := w.acknowledged.Load() + 10
	harness.Eventually(s.t, "more writes", func() bool { return w.acknowledged.Load() >= written })
	for member := range members {
		var reply etcdReply
		harness.Eventually(s.t, "a read", func() bool {
			return s.call(s.t.Context(), member, "kv/range", etcdRequest{Key: []byte("k"), RangeEnd: []byte("l")}, &reply) == nil
		})
		stored := map[string]string{}
		for _, kv := range reply.KVs {
			stored[string(kv.Key)] = string(kv.Value)
		}
		for n := range written {
			key := fmt.Sprint("k", n)
			require.Equal(s.t, key, stored[key], "etcd-%d lost an acknowledged write", member)
		}
	}
}

func TestEtcdLosesNoWriteThroughADeathARollAndResizing(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	founders := s.awaitVoters(3)
	w := s.witness()
	s.requireWrites(w, 3)

	s.killLeader()
	s.core.Must("wait", "etcd")
	s.requireWrites(w, 3)

	s.core.Must("apply", "--yes", "--wait", "--var", "quota_mb=512")
	s.requireWrites(w, 3)
	for member := range 3 {
		assert.InDelta(t, 512, s.quotaMB(member), 0)
	}
	rolled := s.lab.InstancePIDs()

	s.core.Must("apply", "--yes", "--wait", "--var", "quota_mb=512", "--var", "members=5")
	s.awaitVoters(5)
	s.requireWrites(w, 5)

	s.core.Must("apply", "--yes", "--wait", "--var", "quota_mb=512", "--var", "members=3")
	s.requireWrites(w, 3)
	assert.Equal(t, founders, s.awaitVoters(3), "the founders should have kept their identities")
	assert.Equal(t, rolled, s.lab.InstancePIDs(), "resizing should have rolled nobody")

	w.stop()
	t.Logf("%d writes; samples by voters down: %v", w.acknowledged.Load(), w.outages)
	assert.Positive(t, w.outages[1], "the witness should have seen members go")
	for down := range w.outages {
		assert.LessOrEqual(t, down, 1, "two voters were down at once")
	}

	s.core.Must("destroy", "etcd", "--yes", "--wait")
	assert.Empty(t, s.lab.InstancePIDs())
}

func TestEtcdStartsLargerAndTakesBackARetiredMember(t *testing.T) {
	t.Parallel()
	s := startEtcd(t, "--var", "members=5")
	first := s.awaitVoters(5)

	s.core.Must("apply", "--yes", "--wait", "--var", "members=4")
	s.awaitVoters(4)
	s.core.Must("apply", "--yes", "--wait", "--var", "members=5")
	assert.NotEqual(t, first[4], s.awaitVoters(5)[4], "etcd never lets a removed ID return")

	// Hooks run at least once, so a repeat must succeed and change nothing.
	settled := s.awaitVoters(5)
	for _, repeat := range []struct {
		action, reason string
		member         int
	}{{"add", "join", 4}, {"promote", "join", 4}, {"remove", "retire", 5}} {
		s.lab.Spawn(harness.Command{
			Program: s.lab.Path("member.sh"),
			Args:    []string{repeat.action, "http://" + harness.Loopback(s.basePort+2*repeat.member+1), "http://" + s.address(0)},
			Env:     []string{"REMUDA_REASON=" + repeat.reason, fmt.Sprint("REMUDA_MEMBER=etcd-", repeat.member)},
		}).Must()
	}
	assert.Equal(t, settled, s.awaitVoters(5))
}
