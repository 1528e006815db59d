package simulation

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const cluster = "sim"

// world is all that is outside the cores.
type world struct {
	seed uint64
	setting
	epoch time.Time
	// ctx ends with the world, and running holds every goroutine that must end with it.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	user    *user
	team    *team

	// mu guards everything in the simulation. It is never held while time passes or a core's code runs.
	mu        sync.Mutex
	streams   map[string]dice
	history   []line
	violation *line

	cores     []*core
	providers []*provider
	machines  map[string]*machine
	groups    []*group
	election  *election
	state     *sharedState

	// ambush, unless nil, awaits a step of an intent.
	ambush *ambush
	// stormOver stops the faults.
	stormOver bool
	// freezes are when some core was frozen, blackouts when no probe got through, and hookFaults when hooks
	// were slow or failed.
	freezes, blackouts, hookFaults spans
	// stalls are when a step that had been decided may have had to wait before it was sent.
	stalls spans
	// takeovers are when a new leader was finding its feet, and moves when the ledger was between an export and an import.
	takeovers, moves spans
	// applies are when the user applied anything.
	applies []span
	// steps and removals are what the cores have sent for machines that exist.
	steps    []step
	removals []removal
	// inTransit counts the calls that are to change the cloud and have not arrived yet.
	inTransit int
	// news is rung when the leader's status may have changed.
	news chan struct{}
}

// setting is what a seed fixes about the world as a whole.
type setting struct {
	coreCount int
	// stateHangs has the state take no writes. It authorises nothing, and is most of what an idle core does.
	stateHangs bool
	// selfHosted has cores run on the machines that they manage.
	selfHosted bool
	// audited has supervisors compare their state with a rebuilt one after each step.
	audited bool
	// releases gives the groups waves, gates, checks and drain times.
	releases bool
	// upkept gives them warm pools, reboots, standby and notices.
	upkept bool
	// teamed has the user work as a team does.
	teamed bool
	// renames has the user move groups to other names.
	renames bool
	// stacked has each group depend on the one before.
	stacked bool
	// balanced gives them load balancers, which change in place, and aliases.
	balanced bool
	// maxSize bounds a scaler.
	maxSize int
	// storm is how long commands and faults go on, and faultPace the longest time between faults, or zero for none.
	storm, faultPace time.Duration
}

func newSetting(d dice) setting {
	s := setting{
		coreCount: pick(d, 2, 2, 2, 3), stateHangs: d.chance(0.92), selfHosted: d.chance(0.08), maxSize: smallSize,
		storm: d.between(15*time.Second, 60*time.Second),
	}
	if d.chance(0.8) {
		s.faultPace = d.between(3*time.Second, 16*time.Second)
	}
	switch roll := d.Float64(); {
	case roll < 0.002:
		s.maxSize = 100 + d.IntN(250)
	case roll < 0.012:
		s.maxSize = 24 + d.IntN(8)
	}
	s.audited = d.chance(0.1) && s.maxSize < 100
	return s
}

func (s setting) large() bool { return s.maxSize > smallSize }

func newWorld(s seed) *world {
	w := &world{
		seed: s.number, setting: newSetting(newDice(s.number, "setting")), epoch: time.Now(),
		streams: map[string]dice{}, machines: map[string]*machine{}, news: make(chan struct{}, 1),
	}
	if w.releases = s.has(withReleases); w.releases {
		w.storm += 30 * time.Second // rollouts take longer
	}
	if w.upkept = s.has(withUpkeep); w.upkept {
		w.storm += 40 * time.Second // a pool takes time to fill
	}
	if w.stacked = s.has(withStacks) && !w.large(); w.stacked {
		w.storm += 60 * time.Second // groups take turns
	}
	w.teamed, w.balanced, w.renames = s.has(withTeams), s.has(withBalancers), s.has(withRenames)
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.note("world: %+v", w.setting)
	w.team = newTeam(w)
	w.election, w.state = newElection(w), newSharedState()
	w.providers = []*provider{newProvider(w, "east"), newProvider(w, "west")}
	w.user = newUser(w)
	w.addForeignMachines()
	w.locked(func() {
		for i := range w.coreCount {
			c := &core{world: w, name: fmt.Sprint("core-", i+1)}
			w.cores = append(w.cores, c)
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

// group returns the group of the given name, or nil.
func (w *world) group(name string) *group {
	for _, g := range w.groups {
		if g.name == name {
			return g
		}
	}
	return nil
}

// pass lets time go by, and reports whether all is still well.
func (w *world) pass(d time.Duration) bool { return sleep(w.ctx, d) }

// after runs do, with the lock, once the time has passed, unless the world ends first.
func (w *world) after(d time.Duration, do func()) {
	time.AfterFunc(d, func() {
		if w.ctx.Err() == nil {
			w.locked(do)
		}
	})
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
