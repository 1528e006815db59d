package simulation

import (
	"encoding/json"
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

	own []*machine
	// made holds what each token has launched, and turnedDown the tokens that have met a refusal.
	made       map[string][]*machine
	turnedDown map[string]bool
	changed    bell

	weather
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
}

func newProvider(w *world, name string) *provider {
	d := w.dice("traits " + name)
	p := &provider{
		world: w, name: name, made: map[string][]*machine{}, turnedDown: map[string]bool{},
		info: instance.Info{
			Scope: name, Tokens: d.chance(0.6), MaxBatch: pick(d, 1, 2, 100),
			ListLag: pick(d, 0, time.Second, 4*time.Second, 10*time.Second),
		},
		abilities: instance.Abilities{Watch: d.chance(0.5), Finish: d.chance(0.4), Retire: d.chance(0.3)},
		poll:      pick(d, 3*time.Second, 8*time.Second),
		bootTime:  pick(d, 0, time.Second, 4*time.Second), stopTime: pick(d, 0, time.Second, 8*time.Second),
		flickers: d.chance(0.4), listsGone: d.chance(0.5),
	}
	p.abilities.Drain = p.abilities.Finish && d.chance(0.7)
	w.note("cloud: %+v %+v poll %s, boot %s, stop %s, flickers %t, lists gone %t",
		p.info, p.abilities, p.poll, p.bootTime, p.stopTime, p.flickers, p.listsGone)
	return p
}

// announce wakes the watchers once a change at the given moment shows.
func (p *provider) announce(at moment) {
	if p.abilities.Watch {
		time.AfterFunc(at+p.info.ListLag-p.now(), func() { p.locked(p.changed.ring) })
	}
}

func (p *provider) list(filter instance.Filter) (listed []instance.Instance, err error) {
	const goneListedFor = 30 * time.Second
	d, now := p.dice("lists "+p.name), p.now()
	failing := now < p.listsFailUntil
	for _, m := range p.own {
		asOf := now - p.info.ListLag
		if p.flickers && asOf < m.goneAt {
			asOf += d.upTo(p.info.ListLag)
		}
		shown := !m.hidden && m.createdAt <= asOf && (asOf < m.goneAt || p.listsGone && asOf-m.goneAt < goneListedFor)
		if report := m.reportAt(asOf); shown && filter.Matches(report) && (!failing || d.chance(0.5)) {
			listed = append(listed, report)
		}
	}
	if failing {
		err = sdk.Errorf(pick(d, sdk.Unknown, sdk.Throttled, sdk.Denied), "the list broke off")
	}
	return listed, err
}

func (p *provider) create(launch instance.Launch[json.RawMessage], call arrival) (created []instance.Instance, err error) {
	made := p.made[launch.Token]
	if !p.info.Tokens || len(made) == 0 {
		// G2 and G3 rest on tokens, and end where a call outlives its intent. Such a call does no harm where
		// the token has launched already, or is still being replayed. That leaves a provider without
		// tokens, and a token that was given up because the provider had turned it down.
		stray := (call.overdue || call.echo) && (!p.info.Tokens || p.turnedDown[launch.Token])
		made, err = p.launch(launch, stray)
		for _, m := range made {
			if call.echo && stray {
				m.unwired = nil // nothing could tell a core that it has yet to be finished
			}
		}
		p.made[launch.Token] = made
		p.turnedDown[launch.Token] = p.turnedDown[launch.Token] || err != nil
	}
	for _, m := range made {
		created = append(created, m.reportAt(p.now()))
	}
	return created, err
}

func (p *provider) launch(launch instance.Launch[json.RawMessage], stray bool) (made []*machine, err error) {
	t := p.templateOf(launch.Template)
	if t.Flaw == refused {
		return nil, sdk.Errorf(sdk.Invalid, "there is no image %s", t.Image)
	}
	for range launch.Count {
		if p.now() < p.shortUntil && t.Zone == p.shortZone {
			if p.room--; p.room < 0 {
				return made, sdk.Errorf(sdk.NoCapacity, "zone %s is full", t.Zone)
			}
		}
		m := p.add(t, launch.Tags)
		m.group, m.member, m.stray = launch.Tags[instance.TagGroup], launch.Tags[instance.TagMember], stray
		if p.hidesNext && !stray {
			p.note("fault: no list will show %s", m)
			m.hidden, p.hidesNext = true, false
		}
		made = append(made, m)
		p.note("cloud: creates %s in %s, %v, for %.6s; runs at %.3f; stray %t", m, m.group, t, launch.Token, m.runningAt.Seconds(), stray)
		p.checkCreation(m)
	}
	return made, nil
}

func (p *provider) destroy(m *machine) error {
	if m.doomedAt == never {
		p.violate("G1", "%s is destroyed with no intent in the ledger", m)
	}
	if now := p.now(); now < min(m.destroyedAt, m.goneAt) {
		m.destroyedAt, m.goneAt = now, now+p.dice("stop "+p.name).upTo(p.stopTime)
		if m.hidden {
			m.goneAt = now // nothing could tell a core that it is still stopping
		}
		p.note("cloud: destroys %s; gone at %.3f", m, m.goneAt.Seconds())
		p.announce(now)
		p.announce(m.goneAt)
	}
	return nil
}

func (p *provider) finish(m *machine) error {
	if p.dice("busy " + p.name).chance(0.2) {
		return sdk.Errorf(sdk.Busy, "%s is being attached", m.id)
	}
	if m.unwired.cover(p.now()) {
		p.note("cloud: finishes %s", m)
		m.unwired.end(p.now())
	}
	return nil
}

func (p *provider) drain(m *machine) error {
	// A drain that outlives its intent is beyond any core, so it is spared the effect.
	if intent := p.books.intentOn(m); isRemoval(intent) && !m.unwired.cover(p.now()) {
		p.note("cloud: drains %s", m)
		m.unwired = append(m.unwired, span{p.now(), never})
	}
	if p.dice("busy " + p.name).chance(0.4) {
		return sdk.Errorf(sdk.Busy, "%s still has connections", m.id)
	}
	return nil
}
