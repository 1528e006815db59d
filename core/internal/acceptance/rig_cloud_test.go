package acceptance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/e2e/harness"
	mock "github.com/remuda/remuda/plugins/instance-mock"
	"github.com/remuda/remuda/sdk/instance"
)

// Instances of a broken image are reported impaired. Those of a mute one run, but pass no probe.
const brokenImage, muteImage = "broken", "mute"

type launch = instance.Launch[mock.Template]

// cloud is the ground truth. Unlike the mock plugin's it needs no file watcher, and so runs on fake time.
type cloud struct {
	name string

	mu       sync.Mutex
	faults   faults
	entries  harness.Journal
	machines []*machine
	byID     map[string]*machine
	byToken  map[string][]*machine
	// changes holds every change to a machine, for watchers. changed is closed at the next.
	changes []snapshot
	changed chan struct{}
	// leader is the instance that passes a leader check.
	leader string
	// aliases holds the image that each names.
	aliases map[string]string
}

// faults are those that a test can script, beyond what the provider's settings give.
type faults struct {
	// capacity limits zones. A launch gets what fits.
	capacity map[string]int
	// grant, if set, says how many of a launch to start, and with what error.
	grant func(launch) (int, error)
	// lostCreates is how many of the next launches take effect and then lose their reply.
	lostCreates int
	// unlisted instances are left out of the next omissions lists.
	unlisted  []string
	omissions int
	// Watch events come without the list lag if promptWatch, and not at all if silentWatch.
	promptWatch, silentWatch bool
	extraBootTime            time.Duration
	// finishTime, if set before the core starts, makes the provider a Finisher.
	finishTime time.Duration
	// balanced, likewise, gives it a load balancer, which Finish and Drain journal "register" and "deregister" with.
	balanced bool
	// turnedAway is an instance that the load balancer never takes, so that a Finish which names it stays busy.
	turnedAway string
	// dated is a plugin that neither resolves nor reconfigures.
	dated bool
	// reconfigureTime is how long a reconfiguration is busy between attaching an instance and detaching it.
	reconfigureTime time.Duration
	// refusals fail the calls of some methods, unexecuted.
	refusals map[string]error
	// consoleTime is how long it takes to read a console.
	consoleTime time.Duration
	// undeletable fails every destroy that names it.
	undeletable string

	// mute, if set, picks further new instances that pass no probe.
	mute func(launch) bool
	// cutOff fails every probe, though the instances are sound.
	cutOff bool
	// probeTime, if set, says how long the probe of an instance takes.
	probeTime func(id string) time.Duration
}

type machine struct {
	zone         string
	broken, mute bool
	// A reboot ends being broken or mute, unless that is lasting.
	lasting   bool
	destroyed bool
	// moves counts its changes of state.
	moves   int
	console string
	history []snapshot
	// balancers has when it was attached to each that it is in.
	balancers map[string]time.Time
}

// snapshot is an instance as it was from some time on.
type snapshot struct {
	instance.Instance
	since time.Time
}

func (m *machine) now() instance.Instance { return m.history[len(m.history)-1].Instance }

func (m *machine) at(t time.Time) (_ snapshot, existed bool) {
	for _, then := range slices.Backward(m.history) {
		if !then.since.After(t) {
			return then, true
		}
	}
	return snapshot{}, false
}

func newCloud(name string) *cloud {
	return &cloud{name: name, byID: map[string]*machine{}, byToken: map[string][]*machine{}, changed: make(chan struct{}), aliases: map[string]string{}}
}

func (c *cloud) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// record, show, move, moveAfter and start need the lock.
func (c *cloud) record(entry harness.Entry) {
	entry.Time = time.Now()
	c.entries = append(c.entries, entry)
}

func (c *cloud) show(m *machine, next instance.Instance) {
	change := snapshot{next, time.Now()}
	m.history, c.changes = append(m.history, change), append(c.changes, change)
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *cloud) move(m *machine, state instance.State) {
	next := m.now()
	m.moves++
	next.State, next.Impaired, next.Detail = state, false, ""
	if m.broken && state == instance.Running {
		next.Impaired, next.Detail = true, "failing the cloud's status check"
	}
	c.show(m, next)
}

// moveAfter ends a passing state, unless something else has by then.
func (c *cloud) moveAfter(delay time.Duration, m *machine, state instance.State) {
	if delay == 0 {
		c.move(m, state)
		return
	}
	from := m.moves
	time.AfterFunc(delay, func() {
		c.locked(func() {
			if m.moves == from {
				c.move(m, state)
			}
		})
	})
}

func (c *cloud) start(l launch, bootTime time.Duration) *machine {
	serial := len(c.machines) + 1
	first := instance.Instance{
		ID: fmt.Sprintf("%s-%05d", c.name, serial), Address: fmt.Sprintf("127.64.%d.%d", serial>>8, serial&0xff),
		State: instance.Pending, Tags: maps.Clone(l.Tags), LaunchedAt: time.Now(),
	}
	m := &machine{zone: l.Template.Zone, broken: l.Template.Image == brokenImage, balancers: map[string]time.Time{}}
	m.mute = l.Template.Image == muteImage || c.faults.mute != nil && c.faults.mute(l)
	m.lasting, m.console = m.broken || m.mute, l.Template.Console
	c.machines, c.byID[first.ID] = append(c.machines, m), m
	c.record(harness.Entry{
		Op: "create", ID: first.ID, Address: first.Address, Token: l.Token, Tags: first.Tags,
		Template: harness.Template{Image: l.Template.Image, Zone: l.Template.Zone},
		Impaired: m.broken || m.mute, RunningAt: time.Now().Add(bootTime),
	})
	c.show(m, first)
	c.moveAfter(bootTime, m, instance.Running)
	return m
}

func (c *cloud) probe(id string, asLeader bool) (err error) {
	c.locked(func() {
		if m := c.byID[id]; c.faults.cutOff || m.mute || m.now().State != instance.Running || asLeader && id != c.leader {
			err = errors.New("connection refused")
		}
	})
	return err
}

// note journals what befell instances outside the cloud itself.
func (c *cloud) note(op string, ids ...string) { c.byHand(op, ids, func(*machine) {}) }

// script changes the faults.
func (c *cloud) script(change func(*faults)) { c.locked(func() { change(&c.faults) }) }

// limit sets the capacity of zones, and lifts that of all others.
func (c *cloud) limit(capacity map[string]int) { c.script(func(f *faults) { f.capacity = capacity }) }

func (c *cloud) slowProbes(takes func(id string) time.Duration) {
	c.script(func(f *faults) { f.probeTime = takes })
}

// refuse has the calls of a method fail, and those of no other. A nil error ends that.
func (c *cloud) refuse(method string, err error) {
	c.script(func(f *faults) { f.refusals = map[string]error{method: err} })
}

func (c *cloud) cutOffProbes(cut bool) { c.script(func(f *faults) { f.cutOff = cut }) }

// omit leaves instances out of the next so many lists.
func (c *cloud) omit(lists int, ids ...string) {
	c.script(func(f *faults) { f.omissions, f.unlisted = lists, ids })
}

// add starts an instance behind Remuda's back.
func (c *cloud) add(tags map[string]string) (id string) {
	c.locked(func() { id = c.start(launch{Tags: tags}, 0).now().ID })
	return id
}

func (c *cloud) byHand(op string, ids []string, change func(*machine)) {
	c.locked(func() {
		for _, id := range ids {
			c.record(harness.Entry{Op: op, ID: id})
			change(c.byID[id])
		}
	})
}

func (c *cloud) kill(ids ...string) {
	c.byHand("kill", ids, func(m *machine) { c.move(m, instance.Gone) })
}

func (c *cloud) stop(ids ...string) {
	c.byHand("stop", ids, func(m *machine) { c.move(m, instance.Stopped) })
}

func (c *cloud) impair(ids ...string) {
	c.byHand("impair", ids, func(m *machine) {
		next := m.now()
		next.Impaired, m.broken = true, true
		c.show(m, next)
	})
}

// silence makes instances fail their probes, and revive ends that.
func (c *cloud) silence(ids ...string) { c.byHand("impair", ids, func(m *machine) { m.mute = true }) }
func (c *cloud) revive(ids ...string)  { c.byHand("heal", ids, func(m *machine) { m.mute = false }) }

// cripple is silence that no reboot ends.
func (c *cloud) cripple(id string) {
	c.locked(func() {
		c.record(harness.Entry{Op: "impair", ID: id, Lasting: true})
		c.byID[id].mute, c.byID[id].lasting = true, true
	})
}

// warn gives instances a notice that is due some time from now, and returns that time.
func (c *cloud) warn(kind instance.NoticeKind, ahead time.Duration, ids ...string) time.Time {
	notice := instance.Notice{Kind: kind, At: time.Now().Add(ahead)}
	c.locked(func() {
		for _, id := range ids {
			m := c.byID[id]
			next := m.now()
			next.Notice = notice
			c.record(harness.Entry{Op: "notice", ID: id, Kind: kind, At: notice.At})
			c.show(m, next)
		}
	})
	time.AfterFunc(ahead, func() {
		c.locked(func() {
			for _, id := range ids {
				if m := c.byID[id]; kind == instance.Termination && m.now().State != instance.Gone {
					c.move(m, instance.Gone)
				}
			}
		})
	})
	return notice.At
}

func (c *cloud) elect(id string) { c.locked(func() { c.leader = id }) }

func (c *cloud) print(id, text string) { c.locked(func() { c.byID[id].console += text }) }

func (c *cloud) journal() (journal harness.Journal) {
	c.locked(func() { journal = slices.Clip(c.entries) })
	return journal
}

// calls counts the calls of one method, failed ones included.
func (c *cloud) calls(method string) (n int) {
	for _, entry := range c.journal() {
		if entry.Method == method {
			n++
		}
	}
	return n
}
