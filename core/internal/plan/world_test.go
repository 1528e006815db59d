package plan_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan"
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
	hidden     bool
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
	return m.stateAt(at) == instance.Running && m.image != "broken" && !since(m.impaired, at)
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

	machines []*machine
	byToken  map[string][]*machine

	// What a supervisor holds.
	group    *fleet.Group
	memory   plan.Memory
	attempts map[plan.TaskKey]plan.Attempt
	probes   map[fleet.Ref]fleet.Probe
	view     plan.View
	pending  []plan.Task
	out      plan.Output
	passes   uint64
	self     string
}

func newWorld(t require.TestingT) *world {
	w := &world{t: t, now: epoch, boot: tick, tokens: true, batch: 100, capacity: map[string]int{}, byToken: map[string][]*machine{}}
	w.failover()
	return w
}

// failover forgets all but the ledger.
func (w *world) failover() {
	w.memory, w.view, w.pending = plan.Memory{}, plan.View{PollInterval: tick, Watching: true}, nil
	w.attempts, w.probes = map[plan.TaskKey]plan.Attempt{}, map[fleet.Ref]fleet.Probe{}
	if w.group != nil {
		stored, err := json.Marshal(w.group)
		require.NoError(w.t, err)
		w.group = &fleet.Group{}
		require.NoError(w.t, json.Unmarshal(stored, w.group))
	}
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

func (w *world) list() {
	if w.listError != "" {
		if w.view.Failure == nil {
			w.view.FailingSince = w.now
		}
		w.view.Failure, w.view.Lost = &plan.Failure{Class: w.listError, Message: "the list failed"}, nil
		return
	}
	before := w.view.Instances
	w.view.Scope, w.view.Failure, w.view.ListedAt, w.view.Instances, w.view.Lost = scope, nil, w.now, nil, nil
	w.view.Info = instance.Info{Scope: "lab", ListLag: w.lag, MaxBatch: w.batch, Tokens: w.tokens}
	w.view.Abilities = instance.Abilities{Tag: true, Drain: w.drains, Finish: w.drains}
	if w.view.FirstListedAt.IsZero() {
		w.view.FirstListedAt = w.now
	}
	at := w.now.Add(-w.lag)
	for _, m := range w.machines {
		if m.hidden || m.born.After(at) || since(m.gone, at.Add(-time.Minute)) {
			continue
		}
		listed := fleet.InstanceFrom(scope, instance.Instance{ID: m.id, State: m.stateAt(at), Tags: m.tags, LaunchedAt: m.born})
		listed.Impaired = w.group.Revisions[0].Slots[0].Health == nil && listed.State == instance.Running && !m.healthyAt(at)
		w.view.Instances = append(w.view.Instances, &listed)
		if listed.State == instance.Gone && slices.ContainsFunc(before, func(i *fleet.Instance) bool { return i.ID == m.id && i.State != instance.Gone }) {
			w.view.Lost = append(w.view.Lost, &listed)
		}
	}
}

// probe probes what has not been probed in this second, and reports whether there was any.
func (w *world) probe() (probed bool) {
	for _, check := range w.out.Checks {
		probe := w.probes[check.Instance.Ref]
		if probe.CheckedAt.Equal(w.now) {
			continue
		}
		passes := w.machine(check.Instance.ID).healthyAt(w.now) && !w.probesFail
		if probe.CheckedAt.IsZero() || passes != (probe.Failures == 0) {
			probe.Since = w.now
		}
		probe.CheckedAt, probe.Failures, probe.Detail = w.now, probe.Failures+1, "refused"
		if passes {
			probe.Passed, probe.Failures, probe.Detail = true, 0, ""
		}
		w.probes[check.Instance.Ref], probed = probe, true
	}
	return probed
}

func (w *world) input() plan.Input {
	in := plan.Input{
		Cluster: "test", Group: w.group, Views: map[string]plan.View{providerName: w.view}, Probes: w.probes,
		Attempts: w.attempts, Memory: w.memory, Self: w.self, Now: w.now,
	}
	w.passes++
	binary.BigEndian.PutUint64(in.Seed[:], w.passes)
	return in
}

// pass runs one pass and its tasks, and reports whether another is called for in the same second.
func (w *world) pass() bool {
	w.list()
	before := w.group
	w.out = plan.Pass(w.input())
	w.group, w.memory = w.out.Group, w.out.Memory
	w.checkPass(before)
	for _, event := range w.out.Events {
		if event.Type != "launch" && event.Type != "remove" && event.Type != "blocked" {
			w.say("%s: %s", event.Type, event.Message)
		}
	}
	maps.DeleteFunc(w.attempts, func(key plan.TaskKey, _ plan.Attempt) bool { return w.intent(key.Intent) == nil })
	for _, task := range w.out.Tasks {
		if len(task.Hooks) > 0 && w.slowHooks {
			w.attempts[task.TaskKey], w.pending = plan.Attempt{Running: true}, append(w.pending, task)
		} else {
			w.perform(task)
		}
	}
	return w.probe() || len(w.out.Tasks) > 0 || w.group != before
}

func (w *world) intent(id string) *fleet.Intent {
	if i := slices.IndexFunc(w.group.Intents, func(intent fleet.Intent) bool { return intent.ID == id }); i >= 0 {
		return &w.group.Intents[i]
	}
	return nil
}

// second lets the present second play out, and moves on to the next.
func (w *world) second() {
	if !w.slowHooks {
		for _, task := range w.pending {
			w.perform(task)
		}
		w.pending = nil
	}
	w.probe()
	for passes := 0; w.group.Life != fleet.Removed && w.pass(); passes++ {
		w.holds(passes < 300, "passes never end")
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

func (w *world) perform(task plan.Task) {
	attempt := w.attempts[task.TaskKey]
	var fault string
	if len(task.Hooks) > 0 {
		w.say("hook %s %s (%s)", task.Step, strings.TrimSpace(task.Subject.Member+" "+task.Subject.ID), task.Reason)
		if w.failHooks {
			fault = string(sdk.Unknown)
		}
	} else {
		require.Empty(w.t, w.listError, "G5: a call was made while lists fail")
		if len(w.faults) > 0 {
			fault, w.faults = w.faults[0], w.faults[1:]
			w.say("%s: %s", task.Step, fault)
		}
		if fault == "" || fault == "lost" {
			created, class := w.call(task)
			if fault == "" {
				attempt.Created, fault = slices.Concat(attempt.Created, created), string(class)
			}
		}
	}
	attempt.Running, attempt.EndedAt, attempt.Failure = false, w.now, nil
	switch fault {
	case "":
		attempt.Failures, attempt.Done = 0, maps.Clone(attempt.Done)
		if attempt.Done == nil {
			attempt.Done = map[string]time.Time{}
		}
		for _, id := range task.IDs {
			attempt.Done[id] = w.now
			if task.Step == plan.Finish {
				w.machine(id).unfinished = false
			}
		}
	case "lost", string(sdk.Unknown):
		attempt.Failure, attempt.Failures, attempt.DoubtedAt = &plan.Failure{Class: sdk.Unknown, Message: "it failed"}, attempt.Failures+1, w.now
	default:
		attempt.Failure, attempt.Failures = &plan.Failure{Class: sdk.Class(fault), Message: fault}, attempt.Failures+1
	}
	w.attempts[task.TaskKey] = attempt
}

func (w *world) call(task plan.Task) ([]instance.Instance, sdk.Class) {
	if task.Step == plan.Create {
		return w.create(task)
	}
	for _, id := range task.IDs {
		switch m := w.machine(id); {
		case task.Step == plan.Tag:
			m.tags = task.Tags
		case task.Step == plan.Drain:
			w.say("drain %s", m)
		case task.Step == plan.Destroy && m.destroyed.IsZero() && !since(m.gone, w.now):
			m.destroyed, m.gone = w.now, w.now.Add(w.stop)
			w.say("destroy %s  %s", m, w.census())
		}
	}
	return nil, ""
}

func (w *world) create(task plan.Task) (created []instance.Instance, class sdk.Class) {
	made, known := w.byToken[task.Intent]
	if !known || !w.tokens {
		var template struct{ Image, Zone string }
		require.NoError(w.t, json.Unmarshal(task.Template, &template))
		made = nil
		for range task.Count {
			if limit, limited := w.capacity[template.Zone]; limited && w.count(func(m *machine) bool { return m.zone == template.Zone && !since(m.gone, w.now) }) >= limit {
				class = sdk.NoCapacity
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
		created = append(created, instance.Instance{ID: m.id, State: m.stateAt(w.now)})
	}
	return created, class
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
