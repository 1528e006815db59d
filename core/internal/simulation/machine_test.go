package simulation

import (
	"fmt"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/instance"
)

// template is what the simulated providers launch.
type template struct {
	Image int    `json:"image"`
	Zone  string `json:"zone"`
	Flaw  flaw   `json:"flaw"`
	// Note changes only in a group that ignores it.
	Note int `json:"note"`
}

// flaw is what is wrong with an image.
type flaw string

const (
	failsProbes flaw = "fails-probes"
	impaired    flaw = "impaired"
	crashes     flaw = "crashes"
	refused     flaw = "refused"
)

// No image works in these zones.
const (
	sickZone   = "sick"
	deadlyZone = "deadly"
	erringZone = "erring"
	fullZone   = "full"
)

// machine is the cloud's record of one instance. It is a timeline, so that the past can be asked about.
type machine struct {
	id       string
	provider *provider
	template template
	// laterTags take the place of tags at retaggedAt.
	tags, laterTags map[string]string
	retaggedAt      moment
	// group is nil for a machine that is none of the cluster's business, and launch for one made by hand.
	group  *group
	member string
	launch *launch

	createdAt, runningAt, impairedAt, stoppedAt, destroyedAt, goneAt moment
	// sick is when its probes fail. unfinished is when it lacks what Finish gives and Drain takes away, and
	// unregistered what after_healthy gives and before_destroy takes away.
	sick, unfinished, unregistered spans
	// harmed is one that a fault has made sick or impaired.
	harmed bool
	// stray is one made by a call that G2 and G3 do not cover. See provider.create.
	stray bool
	// hidden is one that no list or watch ever shows.
	hidden bool

	dealings
	service
	power
	warning
}

// dealings are what the cores and the user have been told, and have asked, about one machine.
type dealings struct {
	// unseen is when a leader cannot be expected to know that it exists.
	unseen spans
	// omitted is when the leader's latest list lacked it.
	omitted spans
	absence *absence
	// These are the last terms in which a list showed it, a probe of it passed, and Finish was answered.
	shownIn, passedIn, finishedIn elector.Term
	// establishedAt is when status first showed its launch closed.
	establishedAt moment

	// draining lasts from the first step of a removal until the first that takes it back.
	draining      spans
	destroySentAt moment
	// done holds the steps of its removal that have succeeded, and not been taken back.
	done map[verb]bool

	// adoptedAt is when the user gave a machine that was made by hand to its group.
	adoptedAt moment
	// protected is when the user had it protected, and unwanted when they had asked for its replacement.
	protected, unwanted spans
	forcedAt            moment
	// waivedAt is when the user gave up the guarantees for it.
	waivedAt moment
}

func (p *provider) add(t template, tags map[string]string) *machine {
	now := p.now()
	m := &machine{
		id: fmt.Sprintf("%s-%d", p.name, len(p.own)+1), provider: p, template: t, tags: tags, retaggedAt: never,
		createdAt: now, impairedAt: never, stoppedAt: never, destroyedAt: never, goneAt: never,
		dealings: dealings{establishedAt: never, destroySentAt: never, adoptedAt: never, forcedAt: never, waivedAt: never},
		power:    power{inPool: tags[instance.TagWarming] != "", launchedAt: now, offAt: never, disturbedAt: never}, warning: warning{warnedAt: never},
	}
	p.own, p.machines[m.id] = append(p.own, m), m
	p.boot(m, p.bootTime)
	return m
}

// boot has a machine come up within the given time, as well as its template lets it.
func (p *provider) boot(m *machine, longest time.Duration) {
	now, d, t := p.now(), p.dice("boot "+p.name), m.template
	m.runningAt = now + d.upTo(longest)
	m.sick = append(m.sick, span{now, m.runningAt + d.upTo(longest/2)})
	switch {
	case t.Flaw == impaired:
		m.impairedAt = now
	case t.Flaw == failsProbes || t.Zone == sickZone:
		m.sick = spans{{now, never}}
	}
	if t.Flaw == crashes || t.Zone == deadlyZone {
		m.stoppedAt = m.runningAt + d.upTo(2*time.Second)
		p.announce(m.stoppedAt)
	}
	p.announce(now)
	p.announce(m.runningAt)
}

// addForeignMachines adds machines that look much like the cluster's own, and that it must leave alone.
func (w *world) addForeignMachines() {
	for _, tags := range []map[string]string{
		{},
		{instance.TagCluster: "other", instance.TagGroup: scalerName},
		{instance.TagCluster: "other", instance.TagGroup: quorumName, instance.TagMember: "m1"},
		{instance.TagCluster: cluster},
		{instance.TagCluster: cluster, instance.TagGroup: "unknown"},
		{instance.TagCluster: cluster, instance.TagGroup: quorumName},
	} {
		if d := w.dice("foreign"); d.chance(0.4) {
			m := pick(d, w.providers...).add(template{}, tags)
			w.note("cloud: %s is foreign, with %v", m.id, tags)
			if d.chance(0.3) {
				m.stoppedAt = m.runningAt
			}
		}
	}
}

func (m *machine) String() string { return strings.TrimSuffix(m.id+"/"+m.member, "/") }

func (m *machine) stateAt(t moment) instance.State {
	switch {
	case t >= m.goneAt:
		return instance.Gone
	case t >= m.destroyedAt:
		return instance.Stopping
	case t >= m.stoppedAt:
		return instance.Stopped
	case t >= m.offAt:
		return instance.Stopping
	case t >= m.runningAt:
		return instance.Running
	default:
		return instance.Pending
	}
}

func (m *machine) reportAt(t moment) instance.Instance {
	report := instance.Instance{
		ID: m.id, Address: m.id, State: m.stateAt(t), Impaired: t >= m.impairedAt, Tags: m.tags,
		LaunchedAt: m.provider.epoch.Add(m.launchedAt), Notice: m.noticeAt(t),
	}
	if t >= m.retaggedAt {
		report.Tags = m.laterTags
	}
	return report
}

// endedAt is when it stops running for good.
func (m *machine) endedAt() moment { return min(m.offAt, m.stoppedAt, m.destroyedAt, m.goneAt) }

// up is when its provider would call it running and unimpaired.
func (m *machine) up() span { return span{m.runningAt, min(m.endedAt(), m.impairedAt)} }

// healthyAll reports health throughout the window. Sickness counts only where a probe looks for it.
func (m *machine) healthyAll(window span) bool {
	up := m.up()
	return up.from <= window.from && window.to < up.to && (!m.group.probed || !m.sick.touch(window))
}

// mayRun reports whether its provider can have called it running, unimpaired and finished in the window.
// Lists, probes, hooks and the answer to Finish each tell of a moment of their own.
func (m *machine) mayRun(window span) bool {
	up := m.up()
	return up.from < up.to && up.from <= window.to && window.from < up.to && (m.waivedAt <= window.to || m.unfinished.leaveGap(window))
}

func (m *machine) mayPass(window span) bool { return !m.group.probed || m.sick.leaveGap(window) }

func (m *machine) mayBeReady(window span) bool { return m.unready.leaveGap(window) }

func (m *machine) mayBeRegistered(window span) bool {
	return m.waivedAt <= window.to || m.unregistered.leaveGap(window)
}

// firstServedAt is the earliest that it can have been in service, or never.
func (m *machine) firstServedAt() moment {
	t := m.runningAt
	if m.impairedAt <= t {
		return never
	}
	if m.group.probed {
		t = m.sick.firstGap(t)
	}
	return max(t, min(m.waivedAt, max(m.unfinished.firstGap(m.createdAt), m.unregistered.firstGap(m.createdAt), m.unready.firstGap(m.createdAt))))
}

// incurable reports a machine that runs, but will never serve again.
func (m *machine) incurable() bool {
	return m.impairedAt != never || m.template.Flaw == failsHook || m.group.probed && m.sick.cover(never-1)
}
