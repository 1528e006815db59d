package simulation

import (
	"encoding/json"
	"maps"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// provider is one of the clouds. Its methods are what happens there when a call arrives.
type provider struct {
	*world
	name      string
	info      instance.Info
	abilities instance.Abilities
	poll      time.Duration
	// bootTime and stopTime are the longest that a machine takes.
	bootTime, stopTime time.Duration
	// flickers has each list show each machine as it was at any moment within the lag.
	flickers bool
	// listsGone has lists show a machine for a while after it has gone.
	listsGone bool

	// allOrNothing refuses a whole launch that does not fit.
	allOrNothing bool

	own []*machine
	// made holds what each token has launched, and turnedDown the tokens that have met a refusal.
	made       map[string][]*machine
	turnedDown map[string]bool
	changed    bell

	weather
	// listFaults and watchFaults are when those failed, and troubles when anything at all was wrong with it.
	listFaults, watchFaults, troubles spans
}

// weather is the faults that a provider has for now.
type weather struct {
	listsFailUntil, watchFailsUntil, throttledUntil, shortUntil moment
	// Until roughUntil, many calls meet the fate rough.
	roughUntil moment
	rough      []fate
	// shortZone has room for only so many more machines, until shortUntil.
	shortZone string
	room      int
	// hidesNext keeps the next machine out of every list.
	hidesNext bool
	// omitted are left out of the next omissions lists.
	omitted   map[*machine]bool
	omissions int
}

func newProvider(w *world, name string) *provider {
	d := w.dice("traits " + name)
	p := &provider{
		world: w, name: name, made: map[string][]*machine{}, turnedDown: map[string]bool{},
		info: instance.Info{
			Scope: name, Tokens: d.chance(0.6), MaxBatch: pick(d, 1, 2, 100),
			ListLag: pick(d, 0, time.Second, 4*time.Second, 10*time.Second),
		},
		abilities: instance.Abilities{Watch: d.chance(0.5), Finish: d.chance(0.4), Retire: d.chance(0.3), Tag: d.chance(0.7)},
		poll:      pick(d, 3*time.Second, 8*time.Second),
		bootTime:  pick(d, 0, time.Second, 4*time.Second), stopTime: pick(d, 0, time.Second, 8*time.Second),
		flickers: d.chance(0.4), listsGone: d.chance(0.5), allOrNothing: d.chance(0.3),
	}
	p.abilities.Drain = p.abilities.Finish && d.chance(0.7)
	if w.upkept {
		p.abilities.PowerOff, p.abilities.Suspend, p.abilities.Reboot, p.abilities.Logs = true, true, true, d.chance(0.7)
	}
	if w.balanced {
		p.abilities.Finish, p.abilities.Drain, p.abilities.Reconfigure, p.abilities.Resolve = true, true, true, true
	}
	if w.large() {
		p.info.MaxBatch = pick(d, 10, 100)
	}
	w.note("cloud: %+v %+v poll %s, boot %s, stop %s, flickers %t, lists gone %t",
		p.info, p.abilities, p.poll, p.bootTime, p.stopTime, p.flickers, p.listsGone)
	return p
}

// announce wakes the watchers once a change at the given moment shows.
func (p *provider) announce(at moment) {
	if p.abilities.Watch {
		p.after(at+p.info.ListLag-p.now(), p.changed.ring)
	}
}

func (w *world) longestLag() time.Duration {
	return highest(w.providers, func(p *provider) time.Duration { return p.info.ListLag })
}

func (p *provider) create(request instance.Launch[json.RawMessage], l *launch, call arrival) (created []instance.Instance, err error) {
	made := p.made[request.Token]
	if !p.info.Tokens || len(made) == 0 {
		// G2 and G3 rest on tokens, and end where a call outlives its intent. Such a call does no harm where
		// the token has launched already, or is still being replayed. That leaves a provider without
		// tokens, and a token that was given up because the provider had turned it down, or after five tries.
		stray := (call.overdue || call.echo) && (!p.info.Tokens || p.turnedDown[request.Token] || l.repeats >= 4)
		made, err = p.launch(request, l, stray)
		for _, m := range made {
			if call.echo && stray || l.life != l.group.wish().life {
				m.unfinished, m.unregistered = nil, nil // nothing could tell a core that it has yet to be started
			}
		}
		p.made[request.Token] = made
		p.turnedDown[request.Token] = p.turnedDown[request.Token] || err != nil
	}
	for _, m := range made {
		created = append(created, m.latest().reportAt(p.now()))
	}
	return created, err
}

func (p *provider) launch(request instance.Launch[json.RawMessage], l *launch, stray bool) (made []*machine, err error) {
	t := l.template
	short := p.now() < p.shortUntil && t.Zone == p.shortZone
	switch {
	case t.Flaw == refused:
		return nil, sdk.Errorf(sdk.Invalid, "there is no image %d", t.Image)
	case t.Zone == erringZone:
		return nil, sdk.Errorf(sdk.Unknown, "internal error")
	case t.Zone == fullZone || short && p.allOrNothing && request.Count > p.room:
		return nil, sdk.Errorf(sdk.NoCapacity, "zone %s has no room for %d", t.Zone, request.Count)
	}
	for range request.Count {
		if short {
			if p.room--; p.room < 0 {
				return made, sdk.Errorf(sdk.NoCapacity, "zone %s is full", t.Zone)
			}
		}
		m := p.add(t, request.Tags)
		l.enrol(m, stray)
		if p.hidesNext && !stray {
			p.note("fault: no list will show %s", m)
			m.hidden, p.hidesNext = true, false
		}
		made = append(made, m)
		p.note("cloud: creates %s in %s, %v, for %.6s; runs at %.3f; stray %t", m, m.group.name, t, request.Token, m.runningAt.Seconds(), stray)
	}
	if len(p.own) > 300+40*p.maxSize {
		p.violate("liveness", "%s is asked for machines without end", p.name)
	}
	return made, nil
}

func (p *provider) destroy(m *machine) error {
	if now := p.now(); now < min(m.destroyedAt, m.goneAt) {
		m.destroyedAt, m.goneAt = now, now+p.dice("stop "+p.name).upTo(p.stopTime)
		if m.hidden {
			m.goneAt = now // nothing could tell a core that it is still stopping
		}
		p.note("cloud: destroys %s; gone at %.3f", m, m.goneAt.Seconds())
		p.announce(now)
		p.announce(m.goneAt)
		m.evict()
	}
	return nil
}

func (p *provider) finish(m *machine) error {
	if p.dice("busy " + p.name).chance(p.busyChance()) {
		return sdk.Errorf(sdk.Busy, "%s is being attached", m.id)
	}
	if m.unfinished.cover(p.now()) {
		p.note("cloud: finishes %s", m)
		m.unfinished.end(p.now())
	}
	return nil
}

func (p *provider) drain(m *machine) error {
	// A drain that outlives its intent is beyond any core, so it has no effect here.
	if m.draining.cover(p.now()) && m.unfinished.begin(p.now()) {
		p.note("cloud: drains %s", m)
	}
	if p.dice("busy " + p.name).chance(2 * p.busyChance()) {
		return sdk.Errorf(sdk.Busy, "%s still has connections", m.id)
	}
	return nil
}

// busyChance is for each machine of a batch, so a larger group needs it lower for a batch ever to succeed.
func (p *provider) busyChance() float64 { return 0.6 / float64(p.maxSize) }

func (p *provider) tag(m *machine, tags map[string]string) error {
	if m.retaggedAt == never {
		p.note("cloud: tags %s with %v", m, tags)
		m.retaggedAt, m.laterTags = p.now(), maps.Clone(m.tags)
		maps.Copy(m.laterTags, tags)
		p.announce(p.now())
	}
	return nil
}
