package acceptance

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/engine"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// witness adds to a cloud's journal what its instances' clients and hooks see: "serve" and "withdraw" as
// discovery changes, and a line such as "after_healthy join" for each hook.
type witness struct {
	cloud *cloud

	mu      sync.Mutex
	serving map[string]bool
}

// slowBoot is a lab in which a start is much quicker than a launch.
func slowBoot(settings ...string) string {
	return lab(append(settings, `boot_time = "20s"`, `start_time = "1s"`, `stop_time = "2s"`)...)
}

// distant is a lab whose calls take time.
func distant(settings ...string) string {
	return lab(append(settings, `latency = "800ms"`, `boot_time = "2s"`, `start_time = "1s"`, `stop_time = "1s"`)...)
}

// live is settle with a witness and a load balancer. It waits for any warm pool to be full.
func (s *site) live(wiring, groupBlock string) group {
	s.t.Helper()
	s.watchLives()
	s.settle(wiring, groupBlock)
	g := s.group(s.core.Status().Groups[0].Name)
	g.awaitRest()
	return g
}

func (s *site) watchLives() {
	s.patience, s.witness = 15*time.Minute, &witness{cloud: s.cloud}
	s.commands.onHook = s.witness.hook
	s.cloud.script(func(f *faults) { f.balanced = true })
}

func (w *witness) follow(ctx context.Context, core *engine.Engine) {
	if core.WaitLoaded(ctx) != nil {
		return
	}
	for {
		changed := core.Changed()
		w.look(core)
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (w *witness) look(core *engine.Engine) {
	w.mu.Lock()
	defer w.mu.Unlock()
	serving := map[string]bool{}
	for node := range core.SelectNodes(fleet.Query{}) {
		if node.InService {
			if serving[node.ID] = true; !w.serving[node.ID] {
				w.cloud.note("serve", node.ID)
			}
		}
	}
	for id := range w.serving {
		if !serving[id] {
			w.cloud.note("withdraw", id)
		}
	}
	w.serving = serving
}

// hook takes an instant, so that what the same step published is journalled first. A handover succeeds.
func (w *witness) hook(point fleet.HookPoint, env map[string]string) {
	time.Sleep(time.Microsecond)
	w.cloud.note(fmt.Sprint(point, " ", env["REASON"]), env["INSTANCE_ID"])
	if point == fleet.HandoverPoint {
		for _, m := range w.cloud.journal().Judge(cluster, time.Time{}).Group(env["GROUP"]).Live {
			if m.Member() == env["SUCCESSOR"] {
				w.cloud.elect(m.ID)
			}
		}
	}
}

// life returns all that the journal says of an instance, from a time on.
func (s *site) life(id string, since time.Time) string {
	var ops []string
	for _, entry := range s.journal() {
		if entry.ID == id && !entry.Time.Before(since) {
			ops = append(ops, entry.Op)
		}
	}
	return strings.Join(ops, ", ")
}

var ever time.Time

// when returns the last time that something was done to an instance.
func (s *site) when(op, id string) time.Time {
	s.t.Helper()
	entries := slices.DeleteFunc(s.entries(op), func(entry harness.Entry) bool { return entry.ID != id })
	require.NotEmpty(s.t, entries, "no %s in the life of %s: %s", op, id, s.life(id, ever))
	return entries[len(entries)-1].Time
}

func (s *site) awaitOp(op string, n int) {
	s.t.Helper()
	s.eventually(fmt.Sprint(n, " of ", op), func() bool { return len(s.entries(op)) >= n })
}

// leastServing returns the fewest instances, from a time on, that discovery gave and the cloud had not taken down.
func (s *site) leastServing(since time.Time) int {
	var ends harness.Journal
	for _, notice := range s.entries("notice") {
		if notice.Kind == instance.Termination && !notice.At.After(time.Now()) {
			ends = append(ends, harness.Entry{Time: notice.At, Op: "kill", ID: notice.ID})
		}
	}
	journal := harness.Merge(s.journal(), ends)
	least, serving := math.MaxInt, map[string]bool{}
	for i, entry := range journal {
		switch entry.Op {
		case "serve":
			serving[entry.ID] = true
		case "withdraw", "destroy", "kill", "stop", "power_off", "reboot":
			delete(serving, entry.ID)
		}
		if i == len(journal)-1 || journal[i+1].Time.After(since) {
			least = min(least, len(serving))
		}
	}
	return least
}

// awaitRest waits until the group is steady, and its warm pool is full and has nothing under way.
func (g group) awaitRest() fleet.GroupStatus {
	g.t.Helper()
	g.awaitSteady()
	return g.await("a full pool", func(s fleet.GroupStatus) bool {
		return s.Phase == fleet.Steady && (s.Pool == nil || s.Warm == s.Pool.Size && len(s.Pool.Intents) == 0)
	})
}

// pool returns the instances of the warm pool, oldest first.
func (g group) pool() []string { return g.verdict().PoolIDs() }

// since judges only what was done from a time on.
func (g group) since(t time.Time, limits harness.Limits) harness.GroupVerdict {
	g.t.Helper()
	return g.journal().Judge(cluster, t).Check(g.t, g.name, limits)
}

// deeds counts what was done to instances.
type deeds struct{ creates, destroys, stops, starts, reboots int }

func deedsOf(v harness.GroupVerdict) deeds {
	return deeds{v.Creates, v.Destroys, v.Stops, v.Starts, v.Reboots}
}

// moment returns a time that is after all that has happened.
func moment() time.Time {
	time.Sleep(time.Millisecond)
	return time.Now()
}

// atEveryStep runs a test with failovers at many times. The test calls interrupt once it has set something
// going that takes up to span.
func atEveryStep(t *testing.T, span time.Duration, test func(t *testing.T, s *site, interrupt func())) {
	delays := map[string]time.Duration{}
	for delay := time.Duration(0); delay < span; delay += span / 16 {
		delays[delay.Round(time.Millisecond).String()] = delay
	}
	forEach(t, delays, func(t *testing.T, s *site, delay time.Duration) {
		test(t, s, func() {
			time.Sleep(delay)
			s.failOver()
		})
	})
}

const (
	// hasLeader is a leader check, which the cloud's leader passes, and a hook that hands over.
	hasLeader = "check \"leader\" {\n command = [\"leads\"]\n interval = \"1s\"\n}\nhook \"handover\" { command = [\"hook\", \"handover\"] }"
	// inZones are two placements of equal priority.
	inZones = "placement \"a\" {\n template { zone = \"a\" }\n}\nplacement \"b\" {\n template { zone = \"b\" }\n}"
)

func warmPool(size any, settings ...string) string {
	return block("warm_pool", append(settings, fmt.Sprintf("size = %#v", size))...)
}
