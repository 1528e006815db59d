package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/instance"
)

// listing is one answer to List.
type listing struct {
	reports []instance.Instance
	// shown are the machines that no later list can fail to show by lagging, and omitted those that a fault left out.
	shown, omitted []*machine
	err            error
}

func (p *provider) list(filter instance.Filter) (answer listing) {
	const goneListedFor = 30 * time.Second
	d, now := p.dice("lists "+p.name), p.now()
	failing, omitting := now < p.listsFailUntil, p.omissions > 0 && filter.IDs == nil
	for _, first := range p.own {
		m, asOf := first.latest(), now-p.info.ListLag
		firm := first.createdAt <= asOf && (m.laterTags == nil || m.retaggedAt <= asOf || filter.Matches(m.reportAt(asOf)))
		if p.flickers && asOf < m.goneAt {
			asOf += d.upTo(p.info.ListLag)
		}
		exists := first.createdAt <= asOf && (asOf < m.goneAt || p.listsGone && asOf-m.goneAt < goneListedFor)
		if m.hidden || !exists {
			continue
		}
		switch report := first.at(asOf).reportAt(asOf); {
		case !filter.Matches(report) || failing && d.chance(0.5):
		case omitting && p.omitted[m]:
			answer.omitted = append(answer.omitted, m)
		default:
			answer.reports = append(answer.reports, report)
			if firm && filter.IDs == nil {
				answer.shown = append(answer.shown, m)
			}
		}
	}
	if failing {
		answer.err = sdk.Errorf(pick(d, sdk.Unknown, sdk.Throttled, sdk.Denied), "the list broke off")
	} else if omitting {
		p.note("fault: a list of %s omits %v", p.name, answer.omitted)
		p.omissions--
		p.troubles = append(p.troubles, span{now, now + p.poll})
	}
	return answer
}

func (l cloudLink) List(ctx context.Context, filter instance.Filter) ([]instance.Instance, error) {
	p, askedAt := l.provider, l.now()
	if err := l.awaitThaw(ctx); err != nil {
		return nil, err
	}
	var answer listing
	l.locked(func() { answer = p.list(filter) })
	if err := l.travel(ctx, p.name); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, failing := l.listFailedAt[p]
	switch {
	case filter.IDs != nil:
	case answer.err == nil:
		delete(l.listFailedAt, p)
		l.recordListing(answer, askedAt)
	case !failing:
		l.listFailedAt[p] = l.now()
	}
	return answer.reports, answer.err
}

// absence is a run of lists, all given to one leader, that omit a machine which exists.
type absence struct {
	term  elector.Term
	since moment
	lists int
	// many reports that most of the group dropped out together.
	many bool
	// probed reports that the leader had seen it pass a probe.
	probed bool
	// confirmedAt is when the lists alone would let the leader take the machine for gone.
	confirmedAt moment
}

// recordListing works out when the leader can be expected to know of each machine.
func (p *process) recordListing(answer listing, askedAt moment) {
	if p.term != p.election.term {
		return
	}
	for _, m := range answer.omitted {
		if m.absence != nil && m.absence.term != p.term {
			m.closeAbsence()
		}
	}
	dropped := filter(answer.omitted, func(m *machine) bool { return m.absence == nil })
	for _, m := range answer.omitted {
		if m.absence == nil {
			m.absence = &absence{term: p.term, since: askedAt, many: m.group.mostlyAmong(dropped), probed: m.passedIn == p.term, confirmedAt: never}
		}
		m.omitted.begin(p.now())
		a := m.absence
		a.lists++
		lagPassed := m.shownIn != p.term || p.now()-a.since >= m.provider.info.ListLag
		if !m.settled(p.now()) || lagPassed && (a.lists > 2 || !a.many) {
			a.confirmedAt = min(a.confirmedAt, p.now())
		}
	}
	for _, m := range answer.shown {
		m.closeAbsence()
		m.shownIn = p.term
		m.unseen.end(p.now())
		m.omitted.end(p.now())
	}
}

// closeAbsence notes from when the machine may have been taken for gone, if at all.
func (m *machine) closeAbsence() {
	a, w := m.absence, m.provider.world
	if m.absence = nil; a == nil {
		return
	}
	from, window := a.confirmedAt, span{a.since - probeInterval, w.now()}
	if m.settled(w.now()) && a.probed && !m.sick.touch(window) && !w.blackouts.touch(window) && !w.freezes.touch(window) {
		from = max(from, a.since+probeGrace)
	}
	// The doubt is for machines that are expected to be there.
	from = min(from, max(a.since, min(m.endedAt(), m.destroySentAt)))
	if w.moves.touch(window) {
		from = a.since // no supervisor need have seen the lists that raised it
	}
	if life := m.group.wish().life; m.launch != nil && m.launch.life != life {
		from = min(from, max(a.since, life.began))
	}
	if from <= w.now() {
		m.unseen.begin(from)
	}
}

// settled reports a machine that Remuda launched and saw into service, and that nothing has happened to since.
func (m *machine) settled(t moment) bool {
	return m.establishedAt < t && min(m.endedAt(), m.destroySentAt, m.waivedAt) > t && len(m.draining)+len(m.unseen) == 0 && m.plain(t) &&
		m.launch.life == m.group.wish().life
}

// mostlyAmong reports whether more than half of the group, and more than one machine, is among those given.
func (g *group) mostlyAmong(machines []*machine) bool {
	now := g.now()
	among := count(machines, func(m *machine) bool { return m.group == g && m.settled(now) && !m.freshNews(now) })
	if slices.ContainsFunc(machines, func(m *machine) bool { return m.shownIn != g.election.term }) {
		// A new leader knows only how many to expect, so any that came unannounced make up for those that it lacks.
		among -= count(g.machinesIn(g.sight(now)), func(m *machine) bool {
			returnsNow := m.absence != nil && m.absence.confirmedAt <= now && !slices.Contains(machines, m)
			return len(m.unseen) > 0 || m.waivedAt <= now || returnsNow
		})
		// Nor does it expect one whose repair its predecessor may have recorded.
		lastSight := g.sight(g.election.endedAt[g.election.term-1])
		among -= count(machines, func(m *machine) bool {
			return m.group == g && m.settled(now) && g.probed && m.sick.enclose(instant(lastSight.from))
		})
	}
	return among > 1 && 2*among > max(g.wish().desired(), len(g.machinesIn(g.sight(now))))
}

// freshNews reports a machine of which the watch may have spoken so lately that no list overrules it yet.
func (m *machine) freshNews(t moment) bool {
	p, since := m.provider, t-2*m.provider.info.ListLag-2*maxLatency
	return p.abilities.Watch && slices.ContainsFunc([]moment{m.runningAt, m.impairedAt, m.retaggedAt, m.warnedAt}, func(at moment) bool { return since <= at && at <= t })
}

func (l cloudLink) Watch(ctx context.Context, filter instance.Filter, emit func([]instance.Instance)) error {
	type condition struct {
		state                      instance.State
		impaired, retagged, warned bool
	}
	p, told := l.provider, map[*machine]condition{}
	for first := true; ; first = false {
		if err := l.awaitThaw(ctx); err != nil {
			return err
		}
		l.mu.Lock()
		var news []instance.Instance
		asOf, failing, changed := l.now()-p.info.ListLag, l.now() < p.watchFailsUntil, p.changed.wait()
		for _, made := range p.own {
			m := made.at(asOf)
			now := condition{m.stateAt(asOf), asOf >= m.impairedAt, asOf >= made.retaggedAt, asOf >= m.warnedAt}
			if was := told[made]; m.hidden || m.createdAt > asOf || was.state == instance.Gone || was == now {
				continue
			}
			if report := m.reportAt(asOf); !first && filter.Matches(report) {
				news = append(news, report)
			}
			told[made] = now
		}
		l.mu.Unlock()
		if failing {
			return errors.New("the watch broke off")
		}
		if first || len(news) > 0 {
			emit(news)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
