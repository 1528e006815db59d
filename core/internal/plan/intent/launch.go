package intent

import (
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/backoff"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// tokenMemory is how long a provider is trusted to remember a token.
	tokenMemory = time.Hour
	// callGrace allows for a call that was still on its way when its outcome was given up on.
	callGrace = 2 * time.Second
)

// Launch carries on the admitted launches that are running their hooks, opens the others, and calls off
// those that were not admitted again.
func (d *Driver) Launch(admitted []budget.Launch) {
	type place struct {
		revision int
		slot     string
	}
	admitted = slices.DeleteFunc(slices.Clone(admitted), func(l budget.Launch) bool {
		if l.Stock != nil {
			d.take(l)
		}
		return l.Stock != nil
	})
	wanted, unanswered := make(map[place]*budget.Launch, len(admitted)), map[string]int{}
	for i, l := range admitted {
		wanted[place{l.Revision.Number, l.Slot.Name}] = &admitted[i]
	}
	total := 0
	for _, intent := range d.Store.Intents() {
		if !d.Owns(intent) {
			continue
		}
		if l := wanted[place{intent.Revision, intent.Slot}]; intent.Stage == fleet.StagePrepare && (l == nil || l.Count < intent.Count) {
			d.close(intent)
		} else if intent.Stage == fleet.StagePrepare {
			l.Count -= intent.Count
			d.prepare(intent)
		}
		if intent.Stage == fleet.StagePrepare || intent.Stage == fleet.StageCreate {
			unanswered[intent.Slot]++
			total++
		}
	}
	// Placements take turns, so that none is starved by the bound on unanswered launches.
	queue := slices.DeleteFunc(admitted, func(l budget.Launch) bool { return l.Count == 0 || !d.mayLaunch(l.Slot) })
	for ; len(queue) > 0 && (queue[0].Member != nil || total < budget.MaxUnanswered); queue = queue[1:] {
		l := queue[0]
		batch := d.Providers.Named(l.Slot.Provider).Batch()
		count := min(l.Count, batch)
		if limit := d.Backoff.Batch(l.Slot.Name); limit > 0 && limit < batch {
			// The provider has been short of room, so it is asked for one batch at a time.
			if count = min(count, limit); unanswered[l.Slot.Name] > 0 {
				continue
			}
		}
		if len(d.Store.Hooks(l.Slot.Name, fleet.BeforeCreate)) > 0 {
			count = 1
		}
		intent := d.open(fleet.Intent{
			Kind: fleet.Launch, Stage: fleet.StagePrepare, Provider: l.Slot.Provider,
			Revision: l.Revision.Number, Slot: l.Slot.Name, Count: count, Reason: l.Reason, Cause: l.Cause,
		})
		d.Step.Announce(fleet.Info, "launch", intent.About(cause.Launches).For(l.Cause))
		d.prepare(intent)
		unanswered[l.Slot.Name]++
		total++
		if l.Count -= count; l.Count > 0 {
			queue = append(queue, l)
		}
	}
}

// mayLaunch reports whether a slot can be launched now, and if not notes why.
func (d *Driver) mayLaunch(slot *fleet.Slot) bool {
	obstacle := d.Backoff.Obstacle(slot.Name)
	if p := d.Providers.Named(slot.Provider); p == nil || !p.Sound {
		obstacle = cause.Cause{Code: cause.CannotLaunch, Provider: slot.Provider}
	}
	d.Step.Note(obstacle)
	return obstacle.None()
}

func (d *Driver) prepare(intent *record.Intent) {
	if done, _ := d.runHooks(intent, fleet.BeforeCreate, d.Store.Subject(intent, "")); done && d.Providers.Named(intent.Provider).Sound {
		intent.Sent = true
		d.next(intent)
	}
}

// awaitAnswer works out what became of a launch that may have reached the provider.
func (d *Driver) awaitAnswer(intent *record.Intent) bool {
	p, attempt := d.Providers.Named(intent.Provider), intent.Attempt(effect.Creating, "")
	doubted := doubtsEnd(intent, attempt)
	// Only a doubt stands between a definite error and closing the launch: an earlier call may have worked.
	refused := attempt.Failure != nil && attempt.Failure.Class != sdk.Unknown
	replay := p.Info.Tokens && d.Step.Now.Sub(intent.StageAt) < tokenMemory && !refusesToken(attempt.Failure) && !d.hopeless(intent, attempt)

	switch {
	case !attempt.Running && (attempt.Succeeded() || len(d.Index.Tagged(intent)) >= intent.Count || refused && doubted.IsZero()):
		d.takeAnswer(intent, attempt)
		return true
	case attempt.Running || doubted.IsZero() || replay:
		d.call(intent, effect.Creating, func(call effect.Call) effect.Effect {
			tags := d.tags(intent)
			if tags[instance.TagLaunch] = intent.ID; intent.Pool {
				tags[instance.TagWarming] = "true"
			}
			return effect.Create{Call: call, Count: intent.Count, Tags: tags}
		})
	case p.Sound && p.Shows(doubted):
		d.takeAnswer(intent, attempt)
		d.Store.Edit().GiveUp(intent.ID)
		for _, id := range intent.Instances {
			known := d.Store.Instance(d.Store.Ref(intent, id))
			known.Arrival = fleet.OnTime
			d.Store.SaveInstance(known)
		}
		return true
	default:
		intent.Note(cause.Cause{Code: cause.OutcomeUnknown})
	}
	return false
}

// doubtsEnd returns when a call whose outcome is unknown can no longer be on its way, or zero if there was none.
func doubtsEnd(intent *record.Intent, attempt record.Attempt) time.Time {
	if doubtedAt := step.Latest(attempt.DoubtedAt, intent.InheritedAt); !doubtedAt.IsZero() {
		return doubtedAt.Add(callGrace)
	}
	return time.Time{}
}

// refusesToken reports whether the failure of a create speaks for all its tries, and not just for this one.
func refusesToken(f *fleet.Failure) bool {
	return f != nil && (f.Class == sdk.Invalid || f.Class == sdk.NoCapacity || f.Class == sdk.Busy)
}

// hopeless reports a launch that keeps ending in unknown errors, and that holds up something better: a rollout,
// for longer than its deadline, or another placement.
func (d *Driver) hopeless(intent *record.Intent, attempt record.Attempt) bool {
	if attempt.Failures < backoff.UnknownTries || attempt.Failure.Class != sdk.Unknown {
		return false
	}
	origin := d.Index.OfLaunch(&intent.Intent)
	return (!origin.Current || origin.Trial) && d.Step.Now.Sub(intent.StageAt) > d.Store.Policy.Update.Deadline.Std() ||
		d.Store.Policy.Kind == fleet.Scaler && slices.ContainsFunc(d.Index.Target.Slots, func(slot fleet.Slot) bool {
			return slot.Name != intent.Slot && d.Backoff.WorthTrying(slot.Name)
		})
}

// takeAnswer fixes which instances a launch made. Any shortfall is left to a new launch, with a new token.
func (d *Driver) takeAnswer(intent *record.Intent, attempt record.Attempt) {
	made, granted := make(map[string]bool, intent.Count), make(map[string]bool, intent.Count)
	for _, ref := range d.Index.Tagged(intent) {
		made[ref.ID] = true
	}
	// A cloud may list an instance and then fail to make it, so a list does not overrule a refusal.
	if !refusesToken(attempt.Failure) {
		maps.Copy(granted, made)
	}
	for _, created := range attempt.Created {
		granted[created.ID] = true
		if !made[created.ID] && !created.Gone {
			made[created.ID], intent.Unseen = true, append(intent.Unseen, created.ID)
		}
	}
	intent.Instances = slices.Sorted(maps.Keys(made))

	switch failure := attempt.Failure; {
	case len(granted) >= intent.Count || len(granted) > 0 && (failure == nil || failure.Class == sdk.NoCapacity || failure.Class == sdk.Unknown):
		d.Backoff.Granted(&intent.Intent, len(granted))
		d.Rollout.Answered(&intent.Intent, nil)
	case failure != nil:
		d.refuse(intent, *failure, attempt.Failures)
	case attempt.Succeeded():
		d.refuse(intent, fleet.Failure{Class: sdk.NoCapacity, Message: describe.Cause(d.Store.Group, intent.About(cause.NoneGranted))}, 1)
	}
}

// refuse takes in a launch that failed.
func (d *Driver) refuse(intent *record.Intent, failure fleet.Failure, tries int) {
	d.Rollout.Answered(&intent.Intent, &failure)
	// The failure of a template that is no longer in use says nothing about the next launch.
	origin := d.Index.OfLaunch(&intent.Intent)
	if (origin.Current || origin.OnStable) && !d.Backoff.Refused(&intent.Intent, failure, tries, d.Store.Policy.RebalanceAfter.Std()) {
		return
	}
	level, kind, event := fleet.Warning, "placement-rests", intent.About(cause.PlacementFull)
	switch event.Detail = failure.Message; {
	case failure.Class != sdk.NoCapacity || d.Store.Policy.Kind == fleet.Quorum || len(d.Index.Target.Slots) == 1:
		kind, event.Code = "launch-failed", cause.LaunchFailed
	case intent.Cause.Code == cause.Rebalance:
		level, event.Code = fleet.Info, cause.PlacementStillFull
	}
	d.Step.Announce(level, kind, event)
}

// tags returns the tags that say whose an instance of a launch or an adoption is.
func (d *Driver) tags(intent *record.Intent) map[string]string {
	tags := map[string]string{
		instance.TagCluster:  d.Cluster,
		instance.TagGroup:    d.Store.Tag(),
		instance.TagRevision: d.Store.Revision(intent.Revision).Tag(d.Store.Slot(intent)),
	}
	if d.Store.Policy.Kind == fleet.Quorum {
		tags[instance.TagMember] = intent.Slot
	} else if intent.Slot != "" {
		tags[instance.TagPlacement] = intent.Slot
	}
	for _, key := range intent.Clears {
		if _, set := tags[key]; !set {
			tags[key] = ""
		}
	}
	return tags
}
