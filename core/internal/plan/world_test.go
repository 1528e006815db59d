package plan_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/order"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	providerName = "mock.lab"
	scope        = "mock:lab"
	tick         = time.Second
)

var epoch = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

// machine is the cloud's own record of an instance.
type machine struct {
	id, image, zone string
	tags            map[string]string
	born, running   time.Time
	// unfinished is a machine whose provider has a finish step that it has yet to acknowledge.
	unfinished bool
	// hidden has never been listed. omitted has, so after a while nobody can know that it is still there.
	hidden, omitted bool
	// flagged is a machine that its provider calls impaired, even in a group with probes.
	flagged bool
	// failedProbe is a machine whose last probe failed, whatever its health is by now.
	failedProbe bool
	// These are zero until they happen.
	destroyed, gone, stopped, impaired time.Time
}

func since(t, at time.Time) bool { return !t.IsZero() && !t.After(at) }

func (m *machine) stateAt(at time.Time) instance.State {
	switch {
	case since(m.gone, at):
		return instance.Gone
	case since(m.destroyed, at):
		return instance.Stopping
	case since(m.stopped, at):
		return instance.Stopped
	case since(m.running, at):
		return instance.Running
	default:
		return instance.Pending
	}
}

func (m *machine) healthyAt(at time.Time) bool {
	return m.stateAt(at) == instance.Running && m.image != "broken" && m.zone != "ailing" && !since(m.impaired, at)
}

func (m *machine) String() string {
	return strings.Join(strings.Fields(m.id+" "+m.tags[instance.TagMember]+" "+m.zone+" "+m.image), " ")
}

// world plays the supervisor and the cloud for one group, a second at a time, and holds every step to the
// guarantees by the cloud's own record. A call ends in the moment that it starts.
type world struct {
	t   require.TestingT
	now time.Time
	log []string

	// How the cloud behaves.
	boot, stop, lag time.Duration
	tokens, drains  bool
	batch           int
	capacity        map[string]int
	// listError, unless empty, fails lists. faults are what the next calls suffer: a class, or "lost".
	listError  sdk.Class
	faults     []string
	failHooks  bool
	slowHooks  bool
	probesFail bool
	// hides keeps new machines out of lists, whatever lag the cloud declares.
	hides bool

	application
	// db is the group's dependency, if it has one.
	db       order.Other
	machines []*machine
	byToken  map[string][]*machine

	// group is the ledger's, and edited reports that the planner has yet to be told of a change to it.
	group  *fleet.Snapshot
	edited bool
	// What a supervisor holds.
	planner *plan.Group
	// published is what the planner's InstanceChanges add up to, by ID.
	published map[string]fleet.InstanceStatus
	view      fleet.View
	// listed is what the planner has been told of each machine.
	listed   map[string]*fleet.Instance
	probes   map[checkKey]*fleet.Probe
	readings []effect.Reading
	results  []effect.Result
	pending  []effect.Hooks
	out      plan.Ready
	terms    uint64
	self     string
}

func newWorld(t require.TestingT) *world {
	w := &world{t: t, now: epoch, boot: tick, tokens: true, batch: 100, capacity: map[string]int{}, byToken: map[string][]*machine{}}
	w.application = application{metric: "0", unready: map[string]bool{}, busy: map[string]bool{}}
	w.failover()
	return w
}

// failover forgets all but the ledger.
func (w *world) failover() {
	config := plan.Config{Cluster: "test", Self: w.self}
	w.terms++
	binary.BigEndian.PutUint64(config.Seed[:], w.terms)
	w.planner, w.edited, w.view = plan.New(config), true, fleet.View{PollInterval: tick, Watching: true}
	w.listed, w.probes, w.results, w.pending = map[string]*fleet.Instance{}, map[checkKey]*fleet.Probe{}, nil, nil
	w.readings = nil
}

// store commits a user's change to the group, apart from its records.
func (w *world) store(group *fleet.Group) {
	if w.group == nil {
		w.group = fleet.NewSnapshot(group)
	}
	w.group.Group, w.edited = group, true
}

func (w *world) say(format string, args ...any) {
	w.log = append(w.log, fmt.Sprintf("%6s  %s", w.now.Sub(epoch), fmt.Sprintf(format, args...)))
}

func (w *world) machine(id string) *machine {
	i := slices.IndexFunc(w.machines, func(m *machine) bool { return m.id == id })
	require.GreaterOrEqual(w.t, i, 0, "no machine %s", id)
	return w.machines[i]
}

func (w *world) add(image, zone string, tags map[string]string) *machine {
	m := &machine{id: fmt.Sprintf("i%02d", len(w.machines)+1), image: image, zone: zone, tags: tags, born: w.now, running: w.now.Add(w.boot)}
	w.machines = append(w.machines, m)
	return m
}

// list returns what has changed in the cloud's lists.
func (w *world) list() fleet.Report {
	if w.listError != "" {
		if w.view.Failure == nil {
			w.view.FailingSince = w.now
		}
		w.view.Failure = &fleet.Failure{Class: w.listError, Message: "the list failed"}
		return fleet.Report{View: w.view}
	}
	first := w.view.Lists == 0
	w.view.Scope, w.view.Failure, w.view.ListedAt, w.view.Lists = scope, nil, w.now, w.view.Lists+1
	w.view.Info = instance.Info{Scope: "lab", ListLag: w.lag, MaxBatch: w.batch, Tokens: w.tokens}
	w.view.Abilities = instance.Abilities{Tag: true, Drain: w.drains, Finish: w.drains}
	report, at := fleet.Report{View: w.view, Whole: first}, w.now.Add(-w.lag)
	for _, m := range w.machines {
		before := w.listed[m.id]
		reported := instance.Instance{ID: m.id, Address: m.id, State: m.stateAt(at), Tags: m.tags, LaunchedAt: m.born}
		reported.Impaired = m.flagged || w.group.Revisions[0].Slots[0].Health == nil && reported.State == instance.Running && !m.healthyAt(at)
		listed := fleet.InstanceFrom(scope, reported, new(fleet.TraitsOf(reported)))
		if before != nil && *before.Traits == *listed.Traits {
			listed.Traits = before.Traits
		}
		if m.hidden || m.omitted || m.born.After(at) || since(m.gone, at.Add(-time.Minute)) {
			if before == nil || before.State == instance.Gone || before.Absence != nil {
				continue
			}
			listed = *before
			listed.Absence = &fleet.Absence{Since: w.now, List: w.view.Lists}
		}
		if before == nil || *before != listed {
			w.listed[m.id], report.Instances = &listed, append(report.Instances, &listed)
		}
	}
	return report
}

// whole is a report of all that lists have shown.
func (w *world) whole() map[string]fleet.Report {
	report := fleet.Report{View: w.view, Whole: w.view.Lists > 0}
	for _, m := range w.machines {
		if listed := w.listed[m.id]; listed != nil {
			report.Instances = append(report.Instances, listed)
		}
	}
	return map[string]fleet.Report{providerName: report}
}

// probe probes what has not been probed in this second.
func (w *world) probe() map[fleet.Role]map[fleet.Ref]fleet.Probe {
	probed := map[fleet.Role]map[fleet.Ref]fleet.Probe{"": {}, fleet.Ready: {}, fleet.Leader: {}, fleet.Busy: {}}
	for key, probe := range w.probes {
		if probe.CheckedAt.Equal(w.now) {
			continue
		}
		passes := w.passes(key.role, w.machine(key.id))
		if probe.CheckedAt.IsZero() || passes != (probe.Failures == 0) {
			probe.Since = w.now
		}
		probe.CheckedAt, probe.Failures, probe.Detail = w.now, probe.Failures+1, "refused"
		probe.Unanswered = key == checkKey{fleet.Busy, w.swamped}
		if passes {
			probe.Passed, probe.Failures, probe.Detail = true, 0, ""
		}
		probed[key.role][fleet.Ref{Scope: scope, ID: key.id}] = *probe
	}
	return probed
}

func (w *world) changes() plan.Changes {
	changes := plan.Changes{Reports: map[string]fleet.Report{providerName: w.list()}, Probes: w.probe(), Results: w.results, Readings: w.readings}
	changes.Others = map[string]order.Other{"db": w.db}
	if w.edited {
		changes.Stored = w.group.Clone()
	}
	w.edited, w.results, w.readings = false, nil, nil
	return changes
}

// step takes one step and its effects, and reports whether another is called for in the same second.
func (w *world) step() (again bool) {
	w.out = w.planner.Step(w.now, w.changes())
	w.checkCodes()
	before := w.group.Clone()
	w.group.Apply(w.out.Writes)
	w.checkStep(before)
	if len(w.machines) < 200 {
		require.NoError(w.t, w.planner.Audit(w.group), strings.Join(w.log, "\n"))
		w.checkInstanceChanges()
	}
	for _, event := range w.out.Events {
		if event.Type != "launch" && event.Type != "remove" && event.Type != "blocked" {
			w.say("%s: %s", event.Type, event.Message)
		}
	}
	for _, e := range w.out.Effects {
		again = w.perform(e) || again
	}
	return again || !w.out.Writes.Empty()
}

// second lets the present second play out, and moves on to the next.
func (w *world) second() {
	if !w.slowHooks {
		for _, hooks := range w.pending {
			w.perform(hooks)
		}
		w.pending = nil
	}
	for steps := 0; w.group.Life != fleet.Removed && w.step(); steps++ {
		w.holds(steps < 300, "steps never end")
	}
	w.now = w.now.Add(tick)
}

func (w *world) run(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); {
		w.second()
	}
}

// settle runs until the group is steady, gone or in need of a person, or the time is up.
func (w *world) settle(limit time.Duration) {
	w.run(w.lag)
	for end := w.now.Add(limit); w.now.Before(end); {
		w.second()
		status := w.out.Status
		waits := status.Rollout != nil && status.Rollout.AwaitingPromotion
		if waits || w.group.Life == fleet.Removed || slices.Contains([]fleet.Phase{fleet.Steady, fleet.Blocked, fleet.Paused}, status.Phase) {
			return
		}
	}
}

// perform carries out an effect, and reports whether that gives the planner anything new.
func (w *world) perform(e effect.Effect) bool {
	switch e := e.(type) {
	case effect.Probe:
		key := checkKey{e.Role, e.Instance.ID}
		if delete(w.probes, key); e.Check != nil {
			w.probes[key] = &fleet.Probe{}
		}
	case effect.Read:
		w.read(e)
	case effect.StepDown:
		if !slices.ContainsFunc(w.log, func(line string) bool { return strings.HasSuffix(line, "step down") }) {
			w.say("step down")
		}
		return false
	case effect.Cancel:
		w.pending = slices.DeleteFunc(w.pending, func(hooks effect.Hooks) bool { return hooks.Key == e.Key })
		w.results = append(w.results, effect.Result{Key: e.Key, EndedAt: w.now, Failure: &fleet.Failure{Class: sdk.Unknown, Message: "cancelled"}})
	case effect.Hooks:
		if w.slowHooks {
			w.pending = append(w.pending, e)
			break
		}
		w.say("hook %s %s (%s)%s", e.Action, strings.TrimSpace(e.Subject.Member+" "+e.Subject.ID), e.Reason, strings.TrimRight(" "+e.Successor+e.Hooks[0].Command[1], " "))
		result := effect.Result{Key: e.Key, EndedAt: w.now}
		if w.failHooks {
			result.Failure, result.FailedHook = &fleet.Failure{Class: sdk.Unknown, Message: "it failed"}, e.Hooks[0]
		} else if e.Successor != "" {
			w.handOver(e.Successor)
		}
		w.results = append(w.results, result)
	case effect.Create:
		w.call(e.Key, func(result *effect.Result) { result.Created, result.Failure = w.create(e) })
	case effect.Tag:
		w.call(e.Key, func(*effect.Result) { w.machine(e.ID).tags = e.Tags })
	case effect.Batch:
		w.call(e.Key, func(result *effect.Result) {
			for _, id := range e.IDs {
				w.change(e.Action, w.machine(id))
			}
			result.Done = e.IDs
		})
	default:
		return false
	}
	return true
}

// call makes a call to the cloud, which suffers the next fault.
func (w *world) call(key effect.Key, do func(*effect.Result)) {
	require.Empty(w.t, w.listError, "G5: a call was made while lists fail")
	var fault string
	if len(w.faults) > 0 {
		fault, w.faults = w.faults[0], w.faults[1:]
		w.say("%s: %s", key.Action, fault)
	}
	result := effect.Result{Key: key, EndedAt: w.now}
	switch fault {
	case "":
		do(&result)
	case "lost", string(sdk.Unknown):
		if result.Failure = (&fleet.Failure{Class: sdk.Unknown, Message: "it failed"}); fault == "lost" {
			do(&effect.Result{})
		}
	default:
		result.Failure = &fleet.Failure{Class: sdk.Class(fault), Message: fault}
	}
	w.results = append(w.results, result)
}

func (w *world) change(action effect.Action, m *machine) {
	switch {
	case action == effect.Finishing:
		m.unfinished = false
	case action == effect.Draining:
		w.say("drain %s", m)
	case m.destroyed.IsZero() && !since(m.gone, w.now):
		m.destroyed, m.gone = w.now, w.now.Add(w.stop)
		w.say("destroy %s  %s", m, w.census())
	}
}

func (w *world) create(task effect.Create) (created []effect.Created, failure *fleet.Failure) {
	made, known := w.byToken[task.Intent]
	if !known || !w.tokens {
		var template struct{ Image, Zone string }
		require.NoError(w.t, json.Unmarshal(task.Template, &template))
		if made = nil; template.Image == "erring" {
			return nil, &fleet.Failure{Class: sdk.Unknown, Message: "internal error"}
		}
		for range task.Count {
			if limit, limited := w.capacity[template.Zone]; limited && w.count(func(m *machine) bool { return m.zone == template.Zone && !since(m.gone, w.now) }) >= limit {
				failure = &fleet.Failure{Class: sdk.NoCapacity, Message: string(sdk.NoCapacity)}
				break
			}
			made = append(made, w.add(template.Image, template.Zone, task.Tags))
			made[len(made)-1].unfinished, made[len(made)-1].hidden = w.drains, w.hides
			w.say("create %s  %s", made[len(made)-1], w.census())
			w.checkCreate(task)
		}
		if len(made) > 0 {
			w.byToken[task.Intent] = made
		}
	}
	for _, m := range made {
		created = append(created, effect.Created{ID: m.id, Gone: since(m.gone, w.now)})
	}
	return created, failure
}

func (w *world) count(match func(*machine) bool) int {
	count := 0
	for _, m := range w.machines {
		if match(m) {
			count++
		}
	}
	return count
}

func (w *world) live() int {
	return w.count(func(m *machine) bool { return m.destroyed.IsZero() && !since(m.gone, w.now) })
}

func (w *world) census() string {
	return fmt.Sprintf("[%d live, %d healthy]", w.live(), w.count(func(m *machine) bool { return m.healthyAt(w.now) }))
}
