package supervisor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// Bounds on what is in flight. A group's share is well below a provider's, so that one whose calls hang
// starves no other.
const (
	maxGroupCalls    = 8
	maxGroupHooks    = 16
	maxProviderCalls = 128
)

// tasks runs a group's slow work beside its passes, and keeps what came of it.
type tasks struct {
	*supervisor
	callSlots map[string]chan struct{} // by provider
	hookSlots chan struct{}
	running   sync.WaitGroup

	mu       sync.Mutex
	attempts map[plan.TaskKey]plan.Attempt
	cancels  map[plan.TaskKey]context.CancelFunc
}

// outcome is what one try of a task achieved.
type outcome struct {
	done    []string
	created []instance.Instance
	err     error
}

func newTasks(s *supervisor) *tasks {
	return &tasks{
		supervisor: s, callSlots: map[string]chan struct{}{}, hookSlots: make(chan struct{}, maxGroupHooks),
		attempts: map[plan.TaskKey]plan.Attempt{}, cancels: map[plan.TaskKey]context.CancelFunc{},
	}
}

func (t *tasks) snapshot() map[plan.TaskKey]plan.Attempt {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.attempts)
}

func (t *tasks) wait() { t.running.Wait() }

// start begins the tasks of a pass that has been recorded, and ends those whose intent has closed.
func (t *tasks) start(out plan.Output, scrubber *fleet.Scrubber) {
	t.mu.Lock()
	defer t.mu.Unlock()
	open := make(map[string]bool, len(out.Group.Intents))
	for _, intent := range out.Group.Intents {
		open[intent.ID] = true
	}
	for key := range t.attempts {
		if !open[key.Intent] {
			if cancel := t.cancels[key]; cancel != nil {
				cancel()
			}
			delete(t.attempts, key)
		}
	}

	var peers func() []fleet.InstanceStatus
	if out.Group.Policy.Kind == fleet.Quorum && out.Instances != nil {
		peers = sync.OnceValue(out.Instances)
	}
	for _, task := range out.Tasks {
		if !open[task.Intent] || t.cancels[task.TaskKey] != nil {
			continue
		}
		ctx, cancel := context.WithCancel(t.ctx)
		attempt := t.attempts[task.TaskKey]
		attempt.Running = true
		t.attempts[task.TaskKey], t.cancels[task.TaskKey] = attempt, cancel
		if t.callSlots[task.Provider] == nil {
			t.callSlots[task.Provider] = make(chan struct{}, maxGroupCalls)
		}
		slots := t.callSlots[task.Provider]
		t.running.Go(func() {
			defer cancel()
			if len(task.Hooks) > 0 {
				t.finish(task, t.runHooks(ctx, task, peers, scrubber), scrubber)
			} else {
				t.finish(task, t.call(ctx, task, attempt.Failures, slots), scrubber)
			}
		})
	}
}

func (t *tasks) finish(task plan.Task, result outcome, scrubber *fleet.Scrubber) {
	defer t.wake()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.cancels, task.TaskKey)
	attempt, wanted := t.attempts[task.TaskKey]
	if !wanted {
		return
	}
	attempt.Running, attempt.EndedAt, attempt.Failure = false, time.Now(), nil
	if result.err == nil {
		attempt.Failures = 0
	} else {
		attempt.Failure = &plan.Failure{Class: sdk.ClassOf(result.err), Message: scrubber.Scrub(result.err.Error())}
		attempt.Failures++
		if attempt.Failure.Class == sdk.Unknown {
			attempt.DoubtedAt = attempt.EndedAt
		}
		t.crew.Log.Debug("a step failed", "group", t.name, "intent", task.Intent, "step", task.Step, "error", attempt.Failure.Message)
	}
	// Passes share the earlier map and slice, so these are replaced and not changed.
	attempt.Created = slices.Concat(attempt.Created, result.created)
	if len(result.done) > 0 {
		done := make(map[string]time.Time, len(attempt.Done)+len(result.done))
		maps.Copy(done, attempt.Done)
		for _, id := range result.done {
			done[id] = attempt.EndedAt
		}
		attempt.Done = done
	}
	t.attempts[task.TaskKey] = attempt
}

// admit waits for a place in each of the queues, and then makes sure that the core may still act.
// Its errors are Throttled, because nothing was sent.
func (t *tasks) admit(ctx context.Context, queues ...chan struct{}) (leave func(), err error) {
	var entered []chan struct{}
	leave = func() {
		for _, queue := range entered {
			<-queue
		}
	}
	for _, queue := range queues {
		select {
		case queue <- struct{}{}:
			entered = append(entered, queue)
		case <-ctx.Done():
		}
	}
	switch err = t.crew.Term.Check(); {
	case err != nil:
	case ctx.Err() != nil:
		err = ctx.Err()
	case t.crew.Ledger.Group(t.name).Paused || t.crew.Ledger.HandedOff():
		err = errPaused
	default:
		return leave, nil
	}
	leave()
	return nil, sdk.Errorf(sdk.Throttled, "not sent: %w", err)
}
