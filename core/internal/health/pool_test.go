package health

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
)

const interval, timeout = 10 * time.Second, 5 * time.Second

// network is a prober under fake time, whose targets answer in a millisecond unless they hang.
type network struct {
	*Prober
	t *testing.T

	mu             sync.Mutex
	hangs          func(Target) bool
	fault          error
	inFlight, peak int
	// longestGap is by group, between two probes of a target that answers.
	last       map[Target]time.Time
	longestGap map[string]time.Duration
}

func withNetwork(t *testing.T, descriptors int, test func(*testing.T, *network)) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{t: t, hangs: func(Target) bool { return false }, last: map[Target]time.Time{}, longestGap: map[string]time.Duration{}}
		random := rand.New(rand.NewPCG(1, 2))
		n.Prober = newProber(Method{
			Probe: n.probe,
			Stagger: func(_ Target, interval time.Duration) time.Duration {
				return time.Duration(random.Int64N(int64(interval)))
			},
		}, descriptors, 2)
		test(t, n)
	})
}

func (n *network) probe(ctx context.Context, target Target) error {
	n.mu.Lock()
	takes, err := ms, n.fault
	if last, seen := n.last[target]; n.hangs(target) {
		takes, err = timeout, errors.New("no answer")
	} else if seen {
		n.longestGap[target.Group] = max(n.longestGap[target.Group], time.Since(last))
	}
	n.last[target] = time.Now()
	n.inFlight++
	n.peak = max(n.peak, n.inFlight)
	n.mu.Unlock()
	select {
	case <-time.After(takes):
	case <-ctx.Done():
	}
	n.change(func() { n.inFlight-- })
	return err
}

func (n *network) gaps() (longest map[string]time.Duration) {
	n.change(func() { longest = maps.Clone(n.longestGap) })
	return longest
}

func (n *network) highest() (peak int) {
	n.change(func() { peak = n.peak })
	return peak
}

func (n *network) change(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

func (n *network) track(group string, count int, command ...string) *Set {
	set := n.NewSet(n.t.Context(), func() {})
	n.t.Cleanup(set.Close)
	all := targets(group, count)
	*all[0].Check = fleet.HealthCheck{Command: command, Interval: fleet.Duration(interval), Timeout: fleet.Duration(timeout)}
	trackAll(set, all)
	return set
}

// hang has the first so many targets of all groups but "fine" hang.
func (n *network) hang(count int) {
	n.change(func() {
		n.hangs = func(target Target) bool {
			return target.Group != "fine" && lo.Must(strconv.Atoi(target.Ref.ID)) < count
		}
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAZoneThatHangsHasItsVerdictsInTime(t *testing.T) {
	withNetwork(t, 4096, func(t *testing.T, n *network) {
		set := n.track("web", 5000)
		pass(time.Second)
		n.hang(1500)
		pass(3*interval + timeout - 400*ms)
		failed := lo.PickBy(set.Changes(), func(_ fleet.Ref, probe fleet.Probe) bool { return probe.Failures >= 3 })
		require.Equal(t, 1500, len(failed))
		require.LessOrEqual(t, n.gaps()["web"], interval)
		require.Zero(t, set.Delay())
	})
}

func TestWithFewDescriptorsThoseThatHangStarveNoOther(t *testing.T) {
	for groups, size := range map[int]int{1: 1000, 100: 10} {
		withNetwork(t, 256, func(t *testing.T, n *network) {
			fine := n.track("fine", 200)
			var sets []*Set
			for i := range groups {
				sets = append(sets, n.track(fmt.Sprint("web", i), size))
			}
			pass(time.Second)
			n.hang(size * 6 / 10)
			// Each has to hang once, before it is known to.
			pass(4 * interval)
			if groups == 1 {
				require.LessOrEqual(t, n.gaps()["fine"], interval)
			}
			n.change(func() { clear(n.longestGap); clear(n.last) })
			pass(3 * interval)
			require.Equal(t, interval, lo.Max(lo.Values(n.gaps())))
			require.LessOrEqual(t, n.highest(), 128)
			require.Zero(t, fine.Delay())
			require.Equal(t, &cause.Cause{Code: cause.FewDescriptors, Count: 128}, sets[0].Delay().Because)
			require.GreaterOrEqual(t, sets[0].Changes()[fleet.Ref{ID: "0"}].Failures, 2, "those that hang are still probed")

			n.hang(0)
			pass(3 * interval)
			require.Zero(t, sets[0].Delay())
		})
	}
}

func TestCommandsHaveABoundOfTheirOwn(t *testing.T) {
	withNetwork(t, 1<<20, func(t *testing.T, n *network) {
		n.hang(3000)
		commands := n.track("web", 3000, "check")
		pass(2 * interval)
		require.InDelta(t, maxProcesses*7/8, n.highest(), maxProcesses/8)
		require.Equal(t, cause.FewProcesses, commands.Delay().Because.Code)
		fine := n.track("fine", 300)
		pass(10 * ms)
		require.Equal(t, 300, len(fine.Changes()))
	})
}

func TestABurstIsSpreadOut(t *testing.T) {
	withNetwork(t, 1<<16, func(t *testing.T, n *network) {
		n.hang(2000)
		n.track("web", 2000)
		pass(ms)
		require.Equal(t, 2*socketBurst, n.highest())
		pass(time.Second)
		require.Equal(t, 2000, n.highest())
	})
}

func TestAProbeThatIsNotMadeCountsForNothing(t *testing.T) {
	withNetwork(t, 1024, func(t *testing.T, n *network) {
		set := n.track("web", 3)
		pass(time.Second)
		set.Changes()
		n.change(func() { n.fault = fmt.Errorf("%w: out of ports", ErrNotMade) })
		pass(time.Minute)
		require.Empty(t, set.Changes())
		require.Equal(t, "the core could not make a probe: out of ports", set.Delay().Because.Detail)

		n.change(func() { n.fault = nil })
		pass(2 * time.Second)
		require.Len(t, set.Changes(), 3)
		pass(interval)
		require.Zero(t, set.Delay())
	})
}

func TestSlotsComeBackFromTargetsAndSetsThatGo(t *testing.T) {
	withNetwork(t, 64, func(t *testing.T, n *network) {
		n.hang(100)
		emptied, closed := n.track("a", 100), n.track("b", 100)
		pass(3 * interval)
		require.NotZero(t, emptied.Delay())
		for _, target := range targets("a", 100) {
			emptied.Track(Target{Ref: target.Ref})
		}
		closed.Close()
		pass(interval)
		require.Zero(t, emptied.Delay())
		require.Empty(t, emptied.Changes())
		require.Equal(t, 32, n.sockets.free())
	})
}
