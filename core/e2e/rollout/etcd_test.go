package rollout_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const etcdExample = "examples/hcl/etcd"

// etcdUnhurried has the example outlast a stalled machine, or a frozen member, with no election and no failed probe.
var etcdUnhurried = []string{`"--election-timeout", 5000`, `"--election-timeout", 15000`, `timeout  = "3s"`, `timeout = "1m"`, "failures = 5", "failures = 60"}

// etcdSite is the etcd example, on free ports.
type etcdSite struct {
	etcdCluster
	t      *testing.T
	lab    *harness.Lab
	readme *harness.Readme
	core   *harness.Core
}

// newEtcd copies the example. Times are pairs of old and new text.
func newEtcd(t *testing.T, times ...string) *etcdSite {
	t.Helper()
	testbin.Need(t, "curl")
	testbin.Etcd(t)
	s := &etcdSite{t: t, lab: harness.New(t), etcdCluster: etcdCluster{basePort: harness.FreePorts(t, 2*etcdMaxMembers)}}
	s.lab.Env = []string{"no_proxy=127.0.0.1"}
	s.readme = s.lab.Readme(etcdExample, append([]string{"12379", strconv.Itoa(s.basePort)}, times...)...)
	return s
}

func (s *etcdSite) start(members int) {
	s.t.Helper()
	s.core = s.lab.Start("a", etcdExample, "--var", fmt.Sprint("members=", members))
	s.core.Must("wait", "etcd")
}

func (s *etcdSite) instanceID(member int) string {
	s.t.Helper()
	instances := s.core.Group("etcd").Instances
	i := slices.IndexFunc(instances, func(it fleet.InstanceStatus) bool { return it.Member == fmt.Sprint("etcd-", member) })
	require.GreaterOrEqual(s.t, i, 0, "etcd-%d has no instance", member)
	return instances[i].ID
}

// leader returns the member that says it leads, and its term. Every election begins a term.
func (s *etcdSite) leader() (member, term int) {
	s.t.Helper()
	var status etcdReply
	harness.Eventually(s.t, "a leader", func() bool {
		member = (member + 1) % etcdMaxMembers
		status = etcdReply{}
		return s.call(s.t.Context(), member, "maintenance/status", etcdRequest{}, &status) == nil && status.Leader == status.Header.MemberID
	})
	return member, status.RaftTerm
}

// moveLeader gives a member the lead, and returns its term.
func (s *etcdSite) moveLeader(to int, id string) (term int) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprint("etcd-", to, " to lead"), func() bool {
		var leader int
		if leader, term = s.leader(); leader != to {
			_ = s.call(s.t.Context(), leader, "maintenance/transfer-leadership", etcdRequest{TargetID: id}, &etcdReply{}) // the next turn tells
		}
		return leader == to
	})
	return term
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

func TestTheEtcdExampleRollsWithOneElectionAndLosesNoWrite(t *testing.T) {
	t.Parallel()
	s := newEtcd(t, etcdUnhurried...)
	s.core = s.readme.Start()
	s.readme.Next("wait etcd").Must()
	s.readme.Next("kv/put").Must()
	founders, founded := s.awaitVoters(3), s.lab.InstancePIDs()
	w := s.witness()

	s.readme.Next("members=5").Must()
	voters := s.awaitVoters(5)
	assert.Subset(t, s.lab.InstancePIDs(), founded, "growing should have rolled nobody")

	// By name alone, this leader would go first.
	before, oldLeader := s.moveLeader(0, voters[0]), s.instanceID(0)
	s.readme.Next("members=5 --var quota_mb=512").Must()
	_, after := s.leader()
	assert.Equal(t, before+1, after, "the rollout should have caused one election")
	assert.Contains(t, s.lab.Read(etcdExample+"/run/logs/"+oldLeader+".log"), "skipped leadership transfer; local server is not leader",
		"the old leader should have handed over before it was stopped")
	assert.Equal(t, voters, s.awaitVoters(5), "the members should have kept their identities")
	s.requireWrites(w, 5)
	for member := range 5 {
		assert.InDelta(t, 512, s.quotaMB(member), 0)
	}

	// And this one would retire first.
	before, rolled := s.moveLeader(3, voters[3]), s.lab.InstancePIDs()
	s.readme.Next("members=3").Must()
	_, after = s.leader()
	assert.Equal(t, before+1, after, "shrinking should have caused one election")
	s.requireWrites(w, 3)
	assert.Equal(t, founders, s.awaitVoters(3))
	assert.Subset(t, rolled, s.lab.InstancePIDs(), "shrinking should have rolled nobody")

	w.stop()
	t.Logf("%d writes; samples by voters down: %v", w.acknowledged.Load(), w.outages)
	assert.Positive(t, w.outages[1], "the witness should have seen members go")
	for down := range w.outages {
		assert.LessOrEqual(t, down, 1, "two voters were down at once")
	}

	assert.Contains(t, s.readme.Next("kv/range").Must(), "d29ybGQ=")
	s.readme.Next("destroy").Must()
	s.readme.Finished()
	assert.Empty(t, s.lab.InstancePIDs())
}

func TestEtcdLosesNoWriteWhenItsLeaderAndThenEveryMemberDies(t *testing.T) {
	t.Parallel()
	s := newEtcd(t)
	s.start(4)
	voters, w := s.awaitVoters(4), s.witness()
	s.requireWrites(w, 4)

	leader, _ := s.leader()
	for _, victims := range [][]int{{leader}, {0, 1, 2, 3}} {
		pids := s.lab.InstancePIDs()
		for _, id := range lo.Map(victims, func(member, _ int) string { return s.instanceID(member) }) {
			s.lab.Signal(pids[id], syscall.SIGKILL)
		}
		harness.Eventually(t, "their successors", func() bool {
			return len(lo.OmitByKeys(s.lab.InstancePIDs(), lo.Keys(pids))) == len(victims)
		})
		s.core.Must("wait", "etcd")
		s.requireWrites(w, 4)
	}
	assert.Equal(t, voters, s.awaitVoters(4), "the members should have kept their identities")

	// Hooks run at least once, so a repeat must succeed and change nothing.
	leader, term := s.leader()
	follower, endpoint := (leader+1)%4, "http://"+s.address(0)
	peerURL := func(member int) string { return "http://" + harness.Loopback(s.basePort+2*member+1) }
	for _, repeat := range []string{
		"REMUDA_REASON=join ./member.sh add " + peerURL(3) + " " + endpoint,
		"REMUDA_REASON=join ./member.sh promote " + peerURL(3) + " " + endpoint,
		"REMUDA_REASON=retire ./member.sh remove " + peerURL(4) + " " + endpoint,
		fmt.Sprintf("REMUDA_ADDRESS=127.0.0.1 REMUDA_PORT=%d REMUDA_SUCCESSOR=etcd-%d ./leader.sh move", s.basePort+2*follower, leader),
	} {
		s.lab.Spawn(harness.Command{Program: "sh", Args: []string{"-c", "cd " + etcdExample + " && REMUDA_MEMBER=any " + repeat}}).Must()
	}
	assert.Equal(t, voters, s.awaitVoters(4))
	_, after := s.leader()
	assert.Equal(t, term, after)
}
