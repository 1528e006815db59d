package simulation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/instance"
)

// template is what the simulated providers launch.
type template struct {
	Image string `json:"image"`
	Zone  string `json:"zone"`
	Flaw  flaw   `json:"flaw,omitempty"`
}

// flaw is what is wrong with a template.
type flaw string

const (
	failsProbes flaw = "fails-probes"
	impaired    flaw = "impaired"
	crashes     flaw = "crashes"
	refused     flaw = "refused"
)

// templateOf decodes a template, and remembers it since the checks ask so often.
func (w *world) templateOf(text json.RawMessage) template {
	t, known := w.books.templates[string(text)]
	if !known {
		if err := json.Unmarshal(text, &t); err != nil {
			w.violate("G6", "the template %q is damaged: %v", text, err)
		}
		w.books.templates[string(text)] = t
	}
	return t
}

// machine is the cloud's record of one instance. It is a timeline, so that the past can be asked about.
type machine struct {
	id       string
	provider *provider
	template template
	tags     map[string]string
	// group is empty for a machine that is none of the cluster's business.
	group, member string

	createdAt, runningAt, impairedAt, stoppedAt, destroyedAt, goneAt moment
	// sick is when its probes fail, and unwired when it lacks what Finish gives and Drain takes away.
	sick, unwired spans
	// finishedAt is when a core was last told that Finish had succeeded, and finishedIn in what term.
	finishedAt moment
	finishedIn elector.Term

	// stray marks a machine made by a call that G2 and G3 do not cover. See provider.create.
	stray bool
	// hidden marks one that no list or watch ever shows.
	hidden bool
	// listedAt is when the leader was first shown it by a list that no later one can contradict.
	listedAt moment
	// doomedAt is when the intent to destroy it was recorded.
	doomedAt moment
}

func (p *provider) add(t template, tags map[string]string) *machine {
	now, d := p.now(), p.dice("boot "+p.name)
	m := &machine{
		id: fmt.Sprintf("%s-%d", p.name, len(p.own)+1), provider: p, template: t, tags: tags,
		createdAt: now, runningAt: now + d.upTo(p.bootTime),
		impairedAt: never, stoppedAt: never, destroyedAt: never, goneAt: never, listedAt: never, doomedAt: never,
	}
	m.sick = spans{{now, m.runningAt + d.upTo(p.bootTime/2)}}
	if p.abilities.Finish {
		m.unwired = spans{{now, never}}
	}
	switch t.Flaw {
	case failsProbes:
		m.sick = spans{{now, never}}
	case impaired:
		m.impairedAt = now
	case crashes:
		m.stoppedAt = m.runningAt + d.upTo(2*time.Second)
		p.announce(m.stoppedAt)
	}
	p.own, p.machines = append(p.own, m), append(p.machines, m)
	p.announce(now)
	p.announce(m.runningAt)
	return m
}

// addBystanders adds machines that look much like the cluster's own, and that it must leave alone.
func (w *world) addBystanders() {
	for _, tags := range []map[string]string{
		{},
		{instance.TagCluster: "other", instance.TagGroup: scalerName},
		{instance.TagCluster: "other", instance.TagGroup: quorumName, instance.TagMember: "m1"},
		{instance.TagCluster: cluster},
		{instance.TagCluster: cluster, instance.TagGroup: "unknown"},
		{instance.TagCluster: cluster, instance.TagGroup: quorumName},
	} {
		if d := w.dice("bystanders"); d.chance(0.5) {
			m := pick(d, w.providers...).add(template{}, tags)
			w.note("cloud: %s is a bystander with %v", m.id, tags)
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
	case t >= m.runningAt:
		return instance.Running
	default:
		return instance.Pending
	}
}

func (m *machine) reportAt(t moment) instance.Instance {
	return instance.Instance{
		ID: m.id, Address: m.id, State: m.stateAt(t), Impaired: t >= m.impairedAt, Tags: m.tags,
		LaunchedAt: m.provider.epoch.Add(m.createdAt),
	}
}

// endedAt is when it stops running for good.
func (m *machine) endedAt() moment { return min(m.stoppedAt, m.destroyedAt, m.goneAt) }

// down returns when its provider would not call it running and unimpaired.
func (m *machine) down() spans {
	return spans{{-never, m.runningAt}, {min(m.endedAt(), m.impairedAt), never}}
}

// healthyAll reports health throughout the window. Sickness counts only where a probe looks for it.
func (m *machine) healthyAll(g *fleet.Group, window span) bool {
	return !m.down().touch(window) && (healthCheck(g) == nil || !m.sick.touch(window))
}

// mayServe reports whether it can have looked available in the window. Lists, probes and the answer to
// Finish each tell of a moment of their own.
func (m *machine) mayServe(window span, probed bool) bool {
	return m.down().spare(window) && m.unwired.spare(window) && (!probed || m.sick.spare(window))
}

// machinesOf returns the group's machines that still existed at the given moment, or came later.
func (w *world) machinesOf(group string, since moment) (machines []*machine) {
	for _, m := range w.machines {
		if m.group == group && m.goneAt > since {
			machines = append(machines, m)
		}
	}
	return machines
}

// machine returns the machine with the given ID, or nil.
func (w *world) machine(id string) *machine {
	for _, m := range slices.Backward(w.machines) {
		if m.id == id {
			return m
		}
	}
	return nil
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
