package simulation

import (
	"errors"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// service is what a machine's checks find, and what has come of them.
type service struct {
	unready, busy spans
	answers       map[fleet.Role][]answer
	// offeredAt is when status last showed it in service, and drainedAt when a step of its drain last succeeded.
	offeredAt, drainedAt moment
	// excused reports that the user has abandoned its handover.
	excused bool
}

// answer is one probe of a check, from its start to its end.
type answer struct {
	span
	by     *process
	passed bool
}

// leadership is which of a quorum's machines leads it.
type leadership struct {
	lead *machine
	// None leads before electsAt, and no handover has its effect before stubbornUntil.
	electsAt, stubbornUntil moment
	handovers               []handing
}

// handing is one run of the handover hook.
type handing struct {
	step
	successor string
}

// startService has a new machine catch up, and gives it its jobs.
func (m *machine) startService() {
	g := m.group
	d := g.dice("service " + g.name)
	if g.asksReady {
		m.unready = spans{{m.createdAt, m.runningAt + d.upTo(6*time.Second)}}
		if m.template.Flaw == neverReady {
			m.unready[0].to = never
		}
	}
	if g.maxWait == 0 {
		return
	}
	from := m.runningAt
	for range pick(d, 0, 10, 10) {
		from += d.upTo(10 * time.Second)
		m.busy = append(m.busy, span{from, from + d.upTo(15*time.Second)})
		from = m.busy[len(m.busy)-1].to
	}
	if d.chance(0.15) {
		m.busy.begin(from)
	}
}

// answer records a probe of one of the machine's checks, and returns its result.
func (m *machine) answer(role fleet.Role, by *process, began moment, reached bool) error {
	now := by.now()
	passed := reached && (role == fleet.Ready && !m.unready.cover(now) || role == fleet.Busy && m.busy.cover(now) || role == fleet.Leader && m.group.leader() == m)
	if m.answers == nil {
		m.answers = map[fleet.Role][]answer{}
	}
	if earlier := m.answers[role]; len(earlier) == 0 || earlier[len(earlier)-1].passed != passed {
		by.note("check: %s finds %s %s: %t", by.name, m, role, passed)
	}
	if m.answers[role] = append(m.answers[role], answer{span{began, now}, by, passed}); !passed {
		return errors.New("HTTP 503")
	}
	return nil
}

func (g *group) fallBehind(d dice) {
	if machines := filter(g.machines, (*machine).takesPart); len(machines) > 0 {
		m := pick(d, machines...)
		m.unready, m.harmed = append(m.unready, span{g.now(), g.spell(d, m.String()+" is not ready")}), true
	}
}

// takesPart reports a machine that runs, and that is still its group's.
func (m *machine) takesPart() bool {
	now := m.provider.now()
	return m.runningAt <= now && now < min(m.endedAt(), m.waivedAt) && !m.hidden
}

// leader returns the machine that leads, or nil. One is elected if need be.
func (g *group) leader() *machine {
	if g.now() < g.electsAt {
		return nil
	}
	if g.lead == nil || !g.lead.takesPart() {
		g.lead = nil
		if machines := filter(g.machines, (*machine).takesPart); len(machines) > 0 {
			g.lead = pick(g.dice("elections"), machines...)
		}
	}
	return g.lead
}

func (g *group) moveLead(d dice) {
	g.lead, g.electsAt = nil, g.now()+d.upTo(pick(d, 0, 2*probeInterval))
	g.note("fault: %s elects a leader at %.3f", g.name, g.electsAt.Seconds())
}

func (g *group) upsetHandovers(d dice) { g.stubbornUntil = g.spell(d, "handovers have no effect") }

// handOver is the effect of the hook. The successor may take a while, or lose the election.
func (g *group) handOver(from *machine, successor string) {
	if g.leader() != from || g.now() < g.stubbornUntil {
		return
	}
	d := g.dice("handovers")
	g.lead, g.electsAt = nil, g.now()+d.upTo(pick(d, 0, time.Second, 5*probeInterval))
	for _, m := range g.machines {
		if m.member == successor && m.takesPart() && d.chance(0.9) {
			g.lead = m
		}
	}
	g.note("hook: %s hands over to %s, from %.3f", from, successor, g.electsAt.Seconds())
}
