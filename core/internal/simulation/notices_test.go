package simulation

import (
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

// warning is the notice that the cloud has given for a machine, if any.
type warning struct {
	kind instance.NoticeKind
	// warnedAt is when it was given, and dueAt the time that it names.
	warnedAt, dueAt moment
}

func (m *machine) noticeAt(t moment) instance.Notice {
	if t < m.warnedAt {
		return instance.Notice{}
	}
	return instance.Notice{Kind: m.kind, At: m.provider.epoch.Add(m.dueAt)}
}

// ending reports that the cloud had said by t that it would end the machine.
func (m *machine) ending(t moment) bool { return m.kind == instance.Termination && m.warnedAt <= t }

// warn gives a notice, unless the machine has one. heeded says that the manual has it replaced for that.
func (m *machine) warn(kind instance.NoticeKind, dueAt moment, heeded bool) bool {
	p := m.provider
	if m.kind != "" {
		return false
	}
	p.note("fault: %s has a notice of %s, for %.3f", m, kind, dueAt.Seconds())
	if m.warning = (warning{kind, p.now(), dueAt}); heeded {
		m.disturbedAt = min(m.disturbedAt, p.now())
	}
	p.announce(p.now())
	return true
}

// terminate has the cloud take a machine back after so long. With no time, a list can only tell of it afterwards.
func (m *machine) terminate(d dice, lead time.Duration) {
	end := pick(d, vanishes, isPreempted)
	switch p := m.provider; {
	case !m.warn(instance.Termination, p.now()+lead, true):
	case lead == 0:
		m.harm(isPreempted)
	default:
		p.after(lead, func() {
			if m := m.latest(); m.endedAt() > p.now() {
				m.harm(end)
			}
		})
	}
}

// giveNotices goes on, beside the other faults, until the storm is over.
func (g *group) giveNotices() {
	d := newDice(g.seed, "notices "+g.name)
	for over, pace := !g.warned, d.between(10*time.Second, 60*time.Second); !over && g.pass(d.upTo(pace)); {
		g.locked(func() {
			machines := filter(g.everyMachine(), (*machine).takesPart)
			if over = g.stormOver; over || len(machines) == 0 {
				return
			}
			switch m := pick(d, machines...); d.IntN(7) {
			case 0:
				m.warn(instance.Maintenance, g.now()+2*time.Hour, true)
			case 1:
				m.warn(instance.Maintenance, g.now()+72*time.Hour, !g.windowShut)
			case 2:
				m.warn(instance.Advice, g.now(), false) // it is too young for that to count
			case 3:
				m.warn(instance.Advice, m.launchedAt+2*time.Hour, true) // dated as if the run had lasted that long
			default:
				m.terminate(d, d.upTo(80*time.Second))
			}
		})
	}
}
