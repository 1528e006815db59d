package health

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
)

const ms = time.Millisecond

func targets(group string, count int) []Target {
	check := &fleet.HealthCheck{TCP: true, Interval: fleet.Duration(time.Second), Timeout: fleet.Duration(time.Second), Failures: 3}
	all := make([]Target, count)
	for i := range all {
		all[i] = Target{Ref: fleet.Ref{ID: strconv.Itoa(i)}, Group: group, Address: "127.0.0.1", Check: check}
	}
	return all
}

// rig is a set under fake time, whose probes do as the test says.
type rig struct {
	*Set
	start   time.Time
	failing atomic.Bool
	takes   atomic.Int64
	wakes   atomic.Int64

	known map[fleet.Ref]fleet.Probe

	log   sync.Mutex
	began []time.Duration
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{start: time.Now(), known: map[fleet.Ref]fleet.Probe{}}
		prober := NewProber(command.Run)
		prober.method.Probe = func(ctx context.Context, _ Target) error {
			r.log.Lock()
			r.began = append(r.began, time.Since(r.start))
			r.log.Unlock()
			select {
			case <-time.After(time.Duration(r.takes.Load())):
			case <-ctx.Done():
				return ctx.Err()
			}
			if r.failing.Load() {
				return errors.New("refused")
			}
			return nil
		}
		r.Set = prober.NewSet(t.Context(), func() { r.wakes.Add(1) })
		defer r.Close()
		test(t, r)
	})
}

// after lets time pass, and returns what is then known of the first target.
func (r *rig) after(d time.Duration) fleet.Probe {
	time.Sleep(d)
	synctest.Wait()
	maps.Copy(r.known, r.Changes())
	return r.known[fleet.Ref{ID: "0"}]
}

func trackAll(set *Set, all []Target) {
	for _, target := range all {
		set.Track(target)
	}
}

func (r *rig) starts() []time.Duration {
	r.log.Lock()
	defer r.log.Unlock()
	return slices.Clone(r.began)
}

func TestANewTargetIsProbedOnARampThatCountsOnceAnInterval(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.failing.Store(true)
		trackAll(r.Set, targets("web", 1))
		require.Equal(t, fleet.Probe{CheckedAt: r.start.Add(775 * ms), Failures: 1, Since: r.start, Detail: "refused"}, r.after(999*ms))
		require.Equal(t, []time.Duration{0, 25 * ms, 75 * ms, 175 * ms, 375 * ms, 775 * ms}, r.starts())
		require.Equal(t, 6, r.after(4001*ms).Failures)
		require.EqualValues(t, 6, r.wakes.Load())
		require.Len(t, r.starts(), 12, "the ramp has levelled out")
	})
}

func TestACheckThatCountsNoFailuresWakesOnlyWhenItsAnswerChanges(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		idle := targets("web", 1)
		idle[0].Check.Failures = 0
		r.failing.Store(true)
		trackAll(r.Set, idle)
		require.False(t, r.after(time.Minute).Unanswered)
		require.EqualValues(t, 1, r.wakes.Load())

		r.takes.Store(int64(time.Second))
		require.True(t, r.after(time.Minute).Unanswered)
		require.EqualValues(t, 2, r.wakes.Load())
	})
}

func TestOnlyNewsWakes(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.takes.Store(int64(time.Nanosecond))
		trackAll(r.Set, targets("web", 1))
		known := r.after(10 * time.Second)
		require.True(t, known.Passed)
		require.Equal(t, r.start, known.Since)
		require.EqualValues(t, 1, r.wakes.Load())

		r.failing.Store(true)
		known = r.after(3 * time.Second)
		require.Equal(t, fleet.Probe{
			CheckedAt: known.CheckedAt, Failures: 3, Since: known.CheckedAt.Add(-2 * time.Second), Passed: true, Detail: "refused",
		}, known)
		require.EqualValues(t, 4, r.wakes.Load())

		r.failing.Store(false)
		known = r.after(time.Second)
		require.Equal(t, fleet.Probe{CheckedAt: known.CheckedAt, Since: known.CheckedAt, Passed: true}, known)
		require.EqualValues(t, 5, r.wakes.Load())
	})
}

func TestTrackKeepsHistoryOnlyForTheSameProbe(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		trackAll(r.Set, targets("web", 3))
		r.after(time.Minute)
		trackAll(r.Set, targets("web", 2))
		require.Equal(t, r.start, r.after(0).Since, "an equal check is the same check")
		r.Track(Target{Ref: fleet.Ref{ID: "2"}})
		time.Sleep(time.Minute)
		require.Len(t, r.Changes(), 2, "a target without a check is no longer probed")

		for _, change := range []func(*Target){
			func(target *Target) { target.Address = "127.0.0.2" },
			func(target *Target) { target.Check.Port = 80 },
		} {
			r.after(time.Minute)
			changed := targets("web", 1)
			change(&changed[0])
			trackAll(r.Set, append(changed, changed[0]))
			require.True(t, time.Now().Equal(r.after(0).Since))
		}
	})
}

func TestAProbeThatIsCutShortIsNoFailure(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.takes.Store(int64(time.Hour))
		trackAll(r.Set, targets("web", 2))
		r.after(ms)
		r.Track(Target{Ref: fleet.Ref{ID: "1"}})
		r.after(ms)
		r.Close()
		require.Len(t, r.starts(), 2)
		require.Zero(t, r.after(0))
		require.Empty(t, r.known)
		require.Zero(t, r.wakes.Load())
	})
}

func TestRecheck(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.takes.Store(int64(10 * ms))
		slow := targets("web", 1)
		slow[0].Check.Interval = fleet.Duration(100_000 * time.Hour)
		trackAll(r.Set, slow)

		r.after(5 * ms)
		since := time.Now()
		r.Recheck(since)
		r.Recheck(since)
		require.Equal(t, r.start.Add(10*ms), r.after(100*ms).CheckedAt, "the probe in flight began too early")
		r.Recheck(since)
		r.after(100 * ms)
		require.Len(t, r.starts(), 2)
		require.EqualValues(t, 2, r.wakes.Load())

		r.failing.Store(true)
		for range 5 {
			r.Recheck(time.Now().Add(time.Hour))
			require.Equal(t, 1, r.after(100*ms).Failures, "rechecks hasten no verdict")
		}
		require.Len(t, r.starts(), 7)
		require.EqualValues(t, 7, r.wakes.Load())
	})
}

func TestSteadyProbesAreSpreadAndHoldNoGoroutines(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		trackAll(r.Set, targets("web", 2000))
		r.after(time.Second)
		require.Less(t, runtime.NumGoroutine(), 200)
		var tenths [10]int
		for _, began := range r.starts()[2000:] {
			tenths[(began-1)/(100*ms)]++
		}
		for _, count := range tenths {
			require.InDelta(t, 200, count, 100)
		}
	})
}

func TestARecheckCanNameItsTargets(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		slow := targets("web", 3)
		slow[0].Check.Interval = fleet.Duration(100_000 * time.Hour)
		trackAll(r.Set, slow)
		r.after(ms)
		r.Recheck(time.Now(), slow[0].Ref)
		require.Equal(t, r.start.Add(ms), r.after(ms).CheckedAt)
		require.Len(t, r.starts(), 4)
	})
}
