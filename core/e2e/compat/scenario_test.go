//go:build compat

package compat_test

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// scenario is one group that the released core leaves in some state, and what today's must make of it.
type scenario struct {
	group, body string
	// arrange takes the group from steady to that state, on the released core.
	arrange func(*core)
	// open is the kind and stage of the intent that it leaves open, if any.
	open         string
	paused, gone bool
	// between runs while no core does.
	between func()
	// unblock lifts whatever but a hook holds the intent open.
	unblock func()
	// rests says when today's core has done all that it may unasked. By default the group is then steady.
	rests func(fleet.GroupStatus) bool
	// finish takes it from there to steady, and makes the scenario's own checks.
	finish func(*core)
	want   outcome
}

// record is what must read the same on both versions.
type record struct {
	Revision, Desired int
	Rollout           *fleet.RolloutStatus
	Protected         []string
	Intent            fleet.IntentStatus
	History           []fleet.RevisionSummary
}

// handover takes every scenario from a released core to one of today.
type handover struct {
	*site
	scenarios []scenario
	// fleeting is the scenario whose state does not last. It is arranged last, and has no record.
	fleeting scenario
	records  map[string]record
}

func newHandover(s *site) *handover {
	h := &handover{site: s, fleeting: unansweredLaunch(s), records: map[string]record{}}
	h.scenarios = slices.Concat(openIntents(s), rollouts(s), settings(s), []scenario{h.fleeting})
	for _, sc := range h.scenarios {
		s.group(sc.group, sc.body)
	}
	return h
}

func (c *core) awaitIntent(group, kindAndStage string) (intent fleet.IntentStatus) {
	c.site.t.Helper()
	c.Await(group, "one open intent, "+kindAndStage, func(s fleet.GroupStatus) bool {
		if len(s.Intents) != 1 {
			return false
		}
		intent = s.Intents[0]
		return intent.Kind+" "+intent.Stage == kindAndStage
	})
	return intent
}

func (c *core) record(sc scenario) record {
	c.site.t.Helper()
	var r record
	if sc.open != "" {
		r.Intent = c.awaitIntent(sc.group, sc.open)
		r.Intent.Waiting = ""
	}
	status := c.Await(sc.group, "to be observed", func(s fleet.GroupStatus) bool {
		return s.ObservedGeneration == s.Generation && s.Phase != fleet.Unknown
	})
	r.Revision, r.Desired = status.Revision, status.Desired
	if status.Rollout != nil {
		r.Rollout = &fleet.RolloutStatus{From: status.Rollout.From, To: status.Rollout.To}
	}
	for _, instance := range status.Instances {
		if instance.Protected {
			r.Protected = append(r.Protected, instance.ID)
		}
	}
	for _, revision := range c.history(sc.group) {
		revision.Instances = 0
		r.History = append(r.History, revision)
	}
	return r
}

// arrange brings every group to its state, and asserts from the core's status that the intents are open.
func (h *handover) arrange(old *core) {
	h.t.Helper()
	lasting := h.scenarios[:len(h.scenarios)-1]
	for _, sc := range lasting {
		old.AwaitSteady(sc.group)
		sc.arrange(old)
	}
	for _, sc := range lasting {
		if !sc.gone {
			h.records[sc.group] = old.record(sc)
		}
	}
	h.fleeting.arrange(old)
	old.awaitIntent(h.fleeting.group, h.fleeting.open)
}

func (h *handover) whileDown() {
	for _, sc := range h.scenarios {
		if sc.between != nil {
			sc.between()
		}
	}
}

// compare checks, while the intents are still held open, that a core knows all that the released one did.
func (h *handover) compare(c *core) {
	h.t.Helper()
	for _, sc := range h.scenarios {
		if before, ok := h.records[sc.group]; ok {
			assert.Equal(h.t, before, c.record(sc), "group %s", sc.group)
		} else if sc.gone {
			c.AwaitGone(sc.group)
		}
	}
	var preview fleet.Preview
	c.command(c.build, "plan", "--json").Decode(&preview)
	require.NotEmpty(h.t, preview.Groups)
	for _, group := range preview.Groups {
		if _, kept := h.records[group.Name]; kept {
			assert.Empty(h.t, group.Diff, "the file of group %s differs from the ledger", group.Name)
		}
	}
}

// finish lets every intent go on, and judges all that both cores did.
func (h *handover) finish(c *core) {
	h.t.Helper()
	h.releaseHooks()
	for _, sc := range h.scenarios {
		if sc.unblock != nil {
			sc.unblock()
		}
	}
	for _, sc := range h.scenarios {
		switch {
		case sc.rests != nil:
			c.Await(sc.group, "to come to rest", sc.rests)
		case sc.paused:
			c.AwaitPhase(sc.group, fleet.Paused, "")
		case !sc.gone:
			c.AwaitSteady(sc.group)
		}
	}
	for _, sc := range h.scenarios {
		if sc.finish != nil {
			sc.finish(c)
		}
	}
	h.cloud.AwaitLists(3)
	for _, sc := range h.scenarios {
		h.expect(sc.group, sc.want)

	}
}

// finishFromExport carries on with a core whose ledger is empty.
func (h *handover) finishFromExport(c *core, export string) {
	h.t.Helper()
	c.must("ledger", "import", export, "--yes")
	for _, sc := range h.scenarios {
		if !sc.gone {
			c.AwaitPhase(sc.group, fleet.Paused, "")
		}
		if !sc.gone && !sc.paused {
			c.must("resume", sc.group)
		}
	}
	h.compare(c)
	h.finish(c)
}
