package plan_test

import (
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/sdk/instance"
)

func (w *world) holds(ok bool, guarantee string) {
	if !ok {
		require.Fail(w.t, guarantee, "%s\nmembers %+v, rollout %+v, records %+v\nintents %+v",
			strings.Join(w.log, "\n"), w.group.Members, w.group.Rollout, w.group.Instances, w.out.Status.Intents)
	}
}

var troubleshooting = sync.OnceValues(func() (string, error) {
	page, err := os.ReadFile("../../../docs/guide/troubleshooting.md")
	return string(page), err
})

// checkCodes requires that the manual explain whatever a status shows.
func (w *world) checkCodes() {
	page, err := troubleshooting()
	require.NoError(w.t, err)
	status := w.out.Status
	w.holds(len(status.WarningCodes) == len(status.Warnings) && (status.Reason == "") == (status.ReasonCode == ""), "a cause has no code")
	for _, code := range append(slices.Clone(status.WarningCodes), status.ReasonCode) {
		w.holds(code == "" || strings.Contains(page, "`"+string(code)+"`"), "the manual does not explain "+string(code))
	}
}

// checkCreate holds the machine just made to G3.
func (w *world) checkCreate(task effect.Create) {
	if member := task.Tags[instance.TagMember]; member != "" {
		twins := w.count(func(m *machine) bool {
			return m.tags[instance.TagMember] == member && !since(m.gone, w.now) && !m.omitted && !w.recordOf(w.group, m).Abandoned
		})
		w.holds(twins == 1, "G3: a member has two live instances")
	}
}

// checkStep holds the intents that a step has just made irrevocable to G1, G2, G4 and G5.
// That is the moment at which the planner answers for them.
func (w *world) checkStep(before *fleet.Snapshot) {
	reached := func(intent fleet.Intent, stage fleet.Stage) bool {
		return intent.Stage == stage && before.Intents[intent.ID].Stage != stage
	}
	launched := false
	var removed []*machine
	for _, intent := range w.group.Intents {
		launched = launched || reached(intent, fleet.StageCreate)
		if reached(intent, fleet.StageDestroy) {
			for _, id := range intent.Instances {
				removed = append(removed, w.machine(id))
			}
		}
	}
	if launched || len(removed) > 0 {
		w.holds(w.listError == "", "G5: a failed list authorised a change")
		w.holds(!w.group.Paused, "a paused group changed")
	}
	if launched && w.group.Policy.Kind == fleet.Scaler {
		w.checkSurplus()
	}
	for _, m := range removed {
		w.holds(w.group.Policy.Kind == fleet.Scaler || m.tags[instance.TagMember] != "", "G1: an instance with no member was destroyed")
		known := w.recordOf(before, m)
		w.holds(!known.Protected || since(m.gone, w.now), "a protected instance was destroyed")
		if m.healthyAt(w.now) && m.healthyAt(w.now.Add(-w.lag)) && !m.unfinished && !m.hidden && !known.Force && w.group.Life == fleet.Active {
			w.checkAvailability(m)
		}
	}
}

func (w *world) recordOf(g *fleet.Snapshot, m *machine) fleet.InstanceRecord {
	return g.Instances[fleet.Ref{Scope: scope, ID: m.id}]
}

// checkSurplus counts what exists and what open launches may still add.
func (w *world) checkSurplus() {
	total := w.count(func(m *machine) bool {
		// One that somebody added by hand cannot be known until the lag has passed.
		unknowable := m.tags[instance.TagLaunch] == "" && m.born.After(w.now.Add(-w.lag))
		return m.destroyed.IsZero() && !since(m.gone, w.now) && !unknowable && !m.omitted
	})
	for _, intent := range w.group.Intents {
		if intent.Stage == fleet.StageCreate && len(w.byToken[intent.ID]) == 0 {
			total += intent.Count
		}
	}
	surge, _ := w.group.Policy.Update.Budget(w.group.Size)
	w.holds(total <= w.group.Size+surge, "G2: a launch took the group past its size and surge")
}

// checkAvailability counts the healthy machines that stay. One that fell ill within the lag still counts,
// since nobody could have known.
func (w *world) checkAvailability(removed *machine) {
	if w.probesFail || removed.failedProbe {
		return
	}
	staying := map[string]bool{}
	for _, m := range w.machines {
		leaving := slices.ContainsFunc(w.group.OpenIntents(), func(intent fleet.Intent) bool {
			return intent.Stage == fleet.StageDestroy && slices.Contains(intent.Instances, m.id)
		})
		healthy := false
		for at := w.now.Add(-w.lag); !at.After(w.now); at = at.Add(time.Second) {
			healthy = healthy || m.healthyAt(at)
		}
		if healthy && !leaving && m.destroyed.IsZero() {
			if w.group.Policy.Kind == fleet.Quorum {
				staying[m.tags[instance.TagMember]] = true
			} else {
				staying[m.id] = true
			}
		}
	}
	if w.group.Policy.Kind == fleet.Scaler {
		_, unavailable := w.group.Policy.Update.Budget(w.group.Size)
		w.holds(len(staying) >= w.group.Size-unavailable, "G4: a healthy instance was removed below size minus max_unavailable")
		return
	}
	delete(staying, "")
	member, voters := removed.tags[instance.TagMember], len(w.group.Members)
	if w.group.Revision(w.group.Target).Slot(member) == nil {
		voters--
	}
	w.holds(staying[member] || len(staying) > voters/2 || len(w.group.Members) < 3, "G4: a healthy member was removed without leaving a majority")
}
