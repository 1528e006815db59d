package simulation

import (
	"context"
	"fmt"
	"sync"
	"testing/synctest"
	"time"
)

const cluster = "sim"

// world is all that is outside the cores.
type world struct {
	seed  uint64
	epoch time.Time
	// ctx ends with the world, and running holds every goroutine that must end with it.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	user    *user

	// mu guards everything in the simulation. It is never held while time passes or a core's code runs.
	mu        sync.Mutex
	streams   map[string]dice
	history   []string
	violation string

	cores     []*core
	providers []*provider
	machines  []*machine
	election  *election
	state     *sharedState
	books     *books

	// ambush, unless nil, awaits a step of an intent.
	ambush *ambush
	// freezes are when some core was frozen, and blackouts when no probe got through.
	freezes, blackouts spans
	// inTransit counts the calls that are to change the cloud and have not arrived yet.
	inTransit int
}

func newWorld(seed uint64) *world {
	w := &world{seed: seed, epoch: time.Now(), streams: map[string]dice{}}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.election, w.state, w.books = newElection(w), newSharedState(), newBooks()
	w.providers = []*provider{newProvider(w, "east"), newProvider(w, "west")}
	w.user = newUser(w)
	w.addBystanders()
	for _, name := range []string{"core-1", "core-2", "core-3"} {
		w.cores = append(w.cores, &core{world: w, name: name})
	}
	w.locked(func() {
		for _, c := range w.cores {
			c.boot(0)
		}
	})
	return w
}

func (w *world) end() {
	w.cancel()
	w.running.Wait()
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) now() moment { return time.Since(w.epoch) }

// dice returns the stream of the given name.
func (w *world) dice(name string) dice {
	d, ok := w.streams[name]
	if !ok {
		d = newDice(w.seed, name)
		w.streams[name] = d
	}
	return d
}

// pass lets time go by, reading every core's status on the way. It reports whether all is still well.
func (w *world) pass(d time.Duration) (well bool) {
	for until := w.now() + d; ; time.Sleep(min(time.Second, until-w.now())) {
		synctest.Wait()
		w.readStatuses()
		w.locked(func() { well = w.violation == "" })
		if !well || w.now() >= until {
			return well
		}
	}
}

// after runs do, with the lock, once the time has passed, unless the world ends first.
func (w *world) after(d time.Duration, do func()) {
	w.running.Go(func() {
		if sleep(w.ctx, d) {
			w.locked(do)
		}
	})
}

func (w *world) note(format string, args ...any) {
	if w.violation == "" && w.ctx.Err() == nil {
		w.history = append(w.history, fmt.Sprintf("%9.3f  ", w.now().Seconds())+fmt.Sprintf(format, args...))
	}
}

// violate ends the history with the first promise that is broken.
func (w *world) violate(promise, format string, args ...any) {
	if w.violation == "" && w.ctx.Err() == nil {
		violation := promise + ": " + fmt.Sprintf(format, args...)
		w.noteFleet()
		w.note("%s", violation)
		w.violation = violation
	}
}

func (w *world) noteFleet() {
	for _, b := range w.user.file {
		if g := w.books.groups[b.name]; g != nil {
			w.note("now: %s has revision %d (stable %d), rollout %+v, seats %v, marks %+v, %+v",
				g.Name, g.Target, g.Stable, g.Rollout, g.Seats, g.Marks, g.Policy.Update)
		}
		for _, m := range w.machinesOf(b.name, w.now()) {
			w.note("now: %s %v is %s; sick %t, impaired %t, unwired %t, stray %t",
				m, m.template, m.stateAt(w.now()), m.sick.cover(w.now()), m.impairedAt <= w.now(), m.unwired.cover(w.now()), m.stray)
		}
	}
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// bell wakes all who wait on it. It needs the world's lock.
type bell struct{ next chan struct{} }

func (b *bell) wait() <-chan struct{} {
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

func (b *bell) ring() {
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
