package history

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// site is a core whose history is followed in fake time.
type site struct {
	*History
	t    *testing.T
	dir  string
	stop func()

	mu      sync.Mutex
	status  fleet.ClusterStatus
	changed chan struct{}
}

func inSite(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) { test(t, &site{t: t, dir: t.TempDir(), changed: make(chan struct{})}) })
}

func (s *site) start() {
	ctx, cancel := context.WithCancel(s.t.Context())
	var following sync.WaitGroup
	s.History, s.stop = Open(s.dir, hclog.NewNullLogger()), func() { cancel(); following.Wait() }
	following.Go(func() { s.Follow(ctx, s) })
	s.t.Cleanup(s.stop)
	time.Sleep(time.Second)
}

func (s *site) AwaitState(context.Context) error { return nil }

func (s *site) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

func (s *site) Status() fleet.ClusterStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

// become has the status hold for ten seconds.
func (s *site) become(leader string, groups ...fleet.GroupStatus) {
	s.mu.Lock()
	s.status = fleet.ClusterStatus{Leader: leader, Groups: groups}
	close(s.changed)
	s.changed = make(chan struct{})
	s.mu.Unlock()
	time.Sleep(10 * time.Second)
}

func group(name string, healthy int) fleet.GroupStatus {
	return fleet.GroupStatus{Name: name, Phase: fleet.Steady, Desired: 10, Healthy: healthy, ObservedAt: time.Now()}
}

func all(string) bool { return true }

var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

// spelt gives each size as its second in fake time, and its counts.
func spelt(sizes []Size) []string {
	return lo.Map(sizes, func(s Size, _ int) string {
		return fmt.Sprint((s.At-epoch)/1000, " ", lo.Ternary(s.Unknown, "gap", fmt.Sprint(s.Healthy, "/", s.Desired)))
	})
}

func TestADestroyedGroupStaysInThePastForADay(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		s.start()
		s.become("a", group("web", 3), fleet.GroupStatus{Name: "db", Phase: fleet.Unknown})
		s.become("a", group("web", 3), group("db", 5))
		s.become("a", group("web", 3))
		assert.Equal(t, []string{"2 3/10", "12 8/20", "22 3/10"}, spelt(s.Total(all, 0)))
		assert.Equal(t, []string{"15 8/20", "22 3/10"}, spelt(s.Total(all, epoch+15_000)))
		assert.Equal(t, []string{"2 3/10"}, spelt(s.Total(func(name string) bool { return name == "web" }, 0)))

		s.stop()
		time.Sleep(retention - time.Minute)
		s.start()
		s.become("a", group("web", 3))
		assert.Equal(t, []string{"12 5/10", "22 0/0"}, spelt(s.Of("db", 0)))
		time.Sleep(2 * time.Minute)
		assert.Empty(t, s.Of("db", 0))
	})
}

func TestWhatWasNotSeenIsAGap(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		s.start()
		s.become("a", group("web", 3))
		s.become("")
		s.become("b", fleet.GroupStatus{Name: "web", Phase: fleet.Unknown, Desired: 10})
		s.become("b", group("web", 3))
		s.stop()
		time.Sleep(59 * time.Second)
		s.start()
		s.become("b", group("web", 4))
		want := []string{"2 3/10", "12 gap", "32 3/10", "40 gap", "102 4/10"}
		assert.Equal(t, want, spelt(s.Of("web", 0)))
		assert.Equal(t, want, spelt(s.Total(all, 0)))

		time.Sleep(saveInterval)
		afterACrash := spelt(Open(s.dir, hclog.NewNullLogger()).Of("web", 0))
		assert.Equal(t, want, afterACrash[:5])
		assert.Regexp(t, "^1(28|30) gap$", afterACrash[5])
	})
}

func TestInstancesThatANewLeaderHasYetToProbeAreNoOutage(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		halfway := group("web", 4)
		halfway.Phase, halfway.Unprobed = fleet.Converging, 6
		s.start()
		s.become("a", group("web", 10))
		s.become("b", fleet.GroupStatus{Name: "web", Phase: fleet.Paused, Desired: 10})
		s.become("b", halfway)
		s.become("b", group("web", 10))
		assert.Equal(t, []string{"2 10/10", "12 gap", "32 10/10"}, spelt(s.Of("web", 0)))
	})
}

func TestAClockThatJumpsLeavesAGap(t *testing.T) {
	h := Open(t.TempDir(), hclog.NewNullLogger())
	sample := func(second int64, healthy int) {
		h.advance(epoch + second*1000)
		h.record([]fleet.GroupStatus{group("web", healthy)}, true)
	}
	sample(0, 1)
	sample(2, 5)
	sample(600, 2)
	assert.Equal(t, []string{"0 1/10", "2 5/10", "2 gap", "600 2/10"}, spelt(h.Of("web", 0)))
	sample(300, 3)
	assert.Equal(t, []string{"0 1/10", "2 5/10", "2 gap", "300 3/10"}, spelt(h.Of("web", 0)))
}

func TestARenamedGroupKeepsItsPastFromANewOneOfItsOldName(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		s.start()
		s.become("a", group("web", 3), group("shop", 9))
		s.become("a", group("web", 3))
		renamed, newcomer := group("shop", 4), group("web", 7)
		renamed.Tag, newcomer.Tag = "web", "web-2"
		s.become("a", renamed, newcomer)
		assert.Equal(t, []string{"2 3/10", "22 4/10"}, spelt(s.Of("shop", 0)))
		assert.Equal(t, []string{"22 7/10"}, spelt(s.Of("web", 0)))
	})
}

func TestARestlessGroupIsBoundedAndKeepsItsOutage(t *testing.T) {
	h := Open(t.TempDir(), hclog.NewNullLogger())
	for i := range int64(40_000) {
		h.advance(epoch + i*2000)
		h.record([]fleet.GroupStatus{group("web", lo.Ternary(i == 500, 0, 9+int(i%2)))}, true)
	}
	sizes := h.Of("web", 0)
	assert.LessOrEqual(t, len(sizes), 1000)
	assert.Equal(t, epoch, sizes[0].At)
	outage := slices.Index(spelt(sizes), "1000 0/10")
	require.Positive(t, outage)
	assert.Less(t, sizes[outage+1].At-sizes[outage].At, (20 * time.Minute).Milliseconds())
	assert.Equal(t, []string{"79996 9/10", "79998 10/10"}, spelt(sizes[len(sizes)-2:]))
}

func TestGroupsThatComeAndGoAreBounded(t *testing.T) {
	h := Open(t.TempDir(), hclog.NewNullLogger())
	for round := range int64(4) {
		h.advance(epoch + round*2000)
		h.record(lo.Times(10_000, func(i int) fleet.GroupStatus { return group(fmt.Sprint("g", round, "-", i), 1) }), true)
	}
	assert.Len(t, h.byTag, 20_000)
	assert.Empty(t, h.Of("g1-0", 0))
	assert.Equal(t, []string{"4 1/10", "6 0/0"}, spelt(h.Of("g2-0", 0)))
}

// The sample has every field, and is never regenerated.
func TestTheFirstFormatOpens(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	h := Open(dir, hclog.NewNullLogger())
	assert.Equal(t, []string{"1 2/3", "2 3/4", "3 2/3", "5 gap", "7 3/3", "9 gap"}, spelt(h.Total(all, 0)))
	assert.Equal(t, []string{"1 2/3", "5 gap", "7 3/3", "9 gap"}, spelt(h.Of("shop", 0)))
	assert.Empty(t, h.Problem())
}

func TestADamagedFileIsReplaced(t *testing.T) {
	for _, text := range []string{
		"", "\x00\x00", `{"version":1,"gro`, "null", `{"version":1}`, `{"version":1,"groups":{"web":null}}`,
		`{"version":1,"through":9,"groups":{"web":{"name":"web","sizes":[{"at":5},{"at":4}]}}}`,
		`{"version":1,"through":9,"groups":{"web":{"name":"web","sizes":[{"at":5,"healthy":-1}]}}}`,
	} {
		inSite(t, func(t *testing.T, s *site) {
			require.NoError(t, os.WriteFile(filepath.Join(s.dir, "history.json"), []byte(text), 0o600))
			s.start()
			assert.Contains(t, s.Problem(), "starts afresh", text)
			s.become("a", group("web", 3))
			s.stop()
			s.start()
			assert.Empty(t, s.Problem(), text)
			assert.Equal(t, []string{"2 3/10", "10 gap"}, spelt(s.Of("web", 0)), text)
		})
	}
}

func TestANewerFileIsLeftAlone(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		path, newer := filepath.Join(s.dir, "history.json"), `{"groups":[],"version":2}`
		require.NoError(t, os.WriteFile(path, []byte(newer), 0o600))
		s.start()
		s.become("a", group("web", 3))
		s.stop()
		assert.Contains(t, s.Problem(), "a newer Remuda, in format 2")
		assert.Len(t, s.Of("web", 0), 1)
		assert.Equal(t, newer, string(lo.Must(os.ReadFile(path))))
	})
}

func TestAFileThatCannotBeWrittenIsAProblemUntilItCan(t *testing.T) {
	inSite(t, func(t *testing.T, s *site) {
		path := filepath.Join(s.dir, "history.json")
		require.NoError(t, os.Mkdir(path, 0o700))
		s.start()
		time.Sleep(saveInterval)
		assert.Contains(t, s.Problem(), "cannot be written")
		require.NoError(t, os.Remove(path))
		time.Sleep(saveInterval)
		assert.Empty(t, s.Problem())
	})
}
