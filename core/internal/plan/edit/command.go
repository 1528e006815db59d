package edit

import (
	"cmp"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// Input is what a command may need to know beyond the ledger.
type Input struct {
	Cluster string
	// Reports holds a whole report from each of the group's providers, if NeedsReports says so.
	Reports map[string]fleet.Report
	// Found is what a provider returned when asked for the ID in an adopt command, and FoundBy names the provider.
	Found   *instance.Instance
	FoundBy string
	// FoundIn is the group in the ledger, removed or not, that has Found's group tag, if there is one.
	FoundIn *fleet.Group
	// Dependents are the groups that depend on this one, for a destroy or a release.
	Dependents []*fleet.Group
	Now        time.Time
	// Seed is random.
	Seed [32]byte
}

// NeedsReports says whether a command looks at the group's instances. The others are spared copying them.
func NeedsReports(command fleet.Command) bool {
	return command.Instance != "" || command.Verb == fleet.VerbRestart || command.Verb == fleet.VerbDestroy || command.Verb == fleet.VerbRelease
}

// NewIntentID draws the ID of an intent.
func NewIntentID(random *rand.ChaCha8) string {
	var id [16]byte
	_, _ = random.Read(id[:]) // ChaCha8 never fails
	return hex.EncodeToString(id[:])
}

// Command returns what a user's command makes of a group, which is old itself if nothing changes,
// and a sentence for the user.
func Command(old *fleet.Snapshot, command fleet.Command, in Input) (*fleet.Snapshot, string, error) {
	e := &editor{Snapshot: old.Clone(), in: in, command: command}
	e.Group = new(*old.Group)
	verb, known := map[fleet.Verb]func() (cause.Cause, error){
		fleet.VerbScale: e.scale, fleet.VerbPause: e.pause, fleet.VerbResume: e.resume,
		fleet.VerbPromote: e.promote, fleet.VerbUndo: e.undo, fleet.VerbRestart: e.restart, fleet.VerbPrune: e.prune,
		fleet.VerbDestroy: e.destroy, fleet.VerbRelease: e.release,
		fleet.VerbReplace: e.replace, fleet.VerbProtect: e.protect, fleet.VerbUnprotect: e.protect,
		fleet.VerbAbandon: e.abandon, fleet.VerbAdopt: e.adopt,
		fleet.VerbReboot: e.reboot, fleet.VerbEnterStandby: e.enterStandby, fleet.VerbExitStandby: e.exitStandby,
	}[command.Verb]
	whileLeaving := []fleet.Verb{fleet.VerbDestroy, fleet.VerbRelease, fleet.VerbAbandon, fleet.VerbPause, fleet.VerbResume}
	if e.Waits() {
		whileLeaving = append(whileLeaving, fleet.VerbPromote)
	}
	switch {
	case !known:
		return nil, "", describe.Refusal(fleet.ErrInvalid, old.Group, cause.Cause{Code: cause.NoSuchCommand, Other: string(command.Verb)})
	case old.Life == fleet.Leaving && !slices.Contains(whileLeaving, command.Verb):
		return nil, "", describe.Refusal(fleet.ErrConflict, old.Group, cause.Cause{Code: cause.BeingDestroyed})
	case command.Change != 0 && command.Change != old.Change:
		return nil, "", describe.Refusal(fleet.ErrConflict, old.Group, cause.Cause{Code: cause.ChangedSinceAsked})
	}
	outcome, sort := verb()
	switch {
	case sort != nil:
		return nil, "", describe.Refusal(sort, old.Group, outcome)
	case old.Until(e.Snapshot).Empty():
		return old, describe.Cause(old.Group, outcome), nil
	}
	e.Generation = old.Generation + 1
	return e.Snapshot, describe.Cause(old.Group, outcome), nil
}

// editor is one command at work on its own copy of a group. Each verb returns what it did or, beside the
// sort of its refusal, why it did not.
type editor struct {
	*fleet.Snapshot
	in      Input
	command fleet.Command
}

func (e *editor) scale() (cause.Cause, error) {
	size, scale := e.command.Size, e.Policy.Autoscale
	switch {
	case e.Policy.Kind == fleet.Quorum:
		return cause.Cause{Code: cause.ScalesQuorum}, fleet.ErrConflict
	case scale != nil:
		return cause.Cause{Code: cause.ScalesAutoscaled, Count: scale.Min, Of: scale.Max}, fleet.ErrConflict
	case size == nil || *size < 0 || *size > fleet.MaxSize:
		return cause.Cause{Code: cause.BadSize, Count: fleet.MaxSize}, fleet.ErrInvalid
	}
	done := cause.Cause{Code: cause.DidScale, Of: e.Size, Count: *size}
	e.Size, e.Scaled = *size, *size != e.Policy.Size
	return done, nil
}

func (e *editor) pause() (cause.Cause, error) {
	e.Paused = true
	return cause.Cause{Code: cause.DidPause}, nil
}

func (e *editor) resume() (cause.Cause, error) {
	if e.Rollout.Halted != nil {
		e.Rollout.Readings = nil
	}
	if e.Paused || e.Rollout.Halted != nil {
		e.Paused, e.ResumedAt, e.Rollout.Halted, e.Rollout.RefusedSince = false, e.in.Now, nil, time.Time{}
	}
	return cause.Cause{Code: cause.DidResume}, nil
}

// promote ends what a rollout is waiting for: other groups, its canary's promotion, a bake, or a gate's data.
func (e *editor) promote() (cause.Cause, error) {
	if e.Waits() {
		e.EndWait()
		return cause.Cause{Code: cause.DidEndWait}, nil
	}
	record, update := &e.Rollout, e.Policy.Update
	if record.Halted != nil && record.Halted.Code == cause.GateSilent {
		record.Halted, e.ResumedAt = nil, e.in.Now
	}
	switch failure := cmp.Or(record.Halted, record.Failure); {
	case !e.Rolling() || update.Canary == 0 && !update.Judged():
		return cause.Cause{Code: cause.NoCanary}, fleet.ErrConflict
	case failure != nil:
		return cause.Cause{Code: cause.PromotesFailure}.For(*failure), fleet.ErrConflict
	case update.Canary > 0 && !record.Promoted:
		record.Promoted, record.Bake = true, nil
	case record.Bake != nil:
		record.Bake = new(*record.Bake)
		record.Bake.Waived = true
		return cause.Cause{Code: cause.DidEndBake, Revision: e.Target, Count: record.Bake.Count}, nil
	case update.Judged():
		return cause.Cause{Code: cause.PromotesEarly}, fleet.ErrConflict
	}
	return cause.Cause{Code: cause.DidPromote, Revision: e.Target}, nil
}

func (e *editor) undo() (cause.Cause, error) {
	earlier, from, held := e.Revision(e.command.Revision), e.Target, e.Rollout.Held
	if e.command.Revision == 0 {
		for _, revision := range e.Revisions {
			if revision.Number != e.Target && revision.Failure == "" && (revision.Proven || earlier == nil || !earlier.Proven) {
				earlier = revision
			}
		}
		if e.Rolling() {
			earlier = e.Revision(e.Stable)
		}
	}
	switch {
	case earlier == nil:
		return cause.Cause{Code: cause.NoSuchRevision}, fleet.ErrNotFound
	case !goBack(e.Group, earlier, cause.UndoneTo, e.in.Now):
		return cause.Cause{Code: cause.HasTemplates, Revision: earlier.Number}, fleet.ErrConflict
	}
	// A revision that was proven has had its canary and its waves. One that never was gets no further by being gone back to.
	e.Rollout.Promoted = e.Rolling() && earlier.Proven && earlier.Failure == ""
	e.Rollout.Ungated = e.Rollout.Promoted && e.Target < from // a later one may be the very one that was undone
	e.Rollout.Held = held && e.Rolling() && !e.Rollout.Ungated
	if e.Target > from {
		return cause.Cause{Code: cause.DidRedo, Of: from, Revision: e.Target}, nil
	}
	return cause.Cause{Code: cause.DidUndo, Of: from, Revision: e.Target}, nil
}

func (e *editor) restart() (cause.Cause, error) {
	next := *e.Revision(e.Target)
	for _, revision := range e.Revisions {
		next.Restart = max(next.Restart, revision.Restart)
	}
	// A ledger that was lost has forgotten restarts that the instances still show.
	for _, i := range e.present() {
		next.Restart = max(next.Restart, fleet.RestartOf(i.Revision))
	}
	next.Restart, next.Cause = next.Restart+1, describe.Cause(e.Group, cause.Cause{Code: cause.Restarted})
	held := e.Rollout.Held
	supersede(e.Group)
	retarget(e.Group, next, e.in.Now)
	e.Rollout.Held = held
	return cause.Cause{Code: cause.DidRestart}, nil
}

// prune only marks revisions. The planner drops them, since it knows which ones instances still need.
func (e *editor) prune() (cause.Cause, error) {
	if e.command.Keep < 0 {
		return cause.Cause{Code: cause.BadKeep}, fleet.ErrInvalid
	}
	older := e.Revisions[:max(len(e.Revisions)-1-e.command.Keep, 0)]
	if len(older) == 0 {
		return cause.Cause{Code: cause.NothingToPrune}, nil
	}
	e.PruneBefore = max(e.PruneBefore, older[len(older)-1].Generation+1)
	numbers := make([]string, len(older))
	for i, revision := range slices.SortedFunc(slices.Values(older), func(a, b *fleet.Revision) int { return a.Number - b.Number }) {
		numbers[i], e.LastNumber = strconv.Itoa(revision.Number), max(e.LastNumber, revision.Number)
	}
	return cause.Cause{Code: cause.DidPrune, IDs: numbers}, nil
}

func (e *editor) destroy() (cause.Cause, error) {
	if why, sort := e.needed(); sort != nil {
		return why, sort
	}
	for _, known := range e.Instances {
		if known.Protected && known.LostAt.IsZero() {
			return cause.Cause{Code: cause.DestroysProtected, ID: known.ID}, fleet.ErrConflict
		}
	}
	for ref := range e.Instances {
		e.record(ref, func(known *fleet.InstanceRecord) { known.Standby = "" })
	}
	if e.Life == fleet.Active {
		supersede(e.Group)
		e.outlastDependents()
	}
	e.Life, e.Paused, e.Provisional, e.Hold = fleet.Leaving, false, false, nil
	return cause.Cause{Code: cause.DidDestroy, Count: len(e.present())}, nil
}

func (e *editor) release() (cause.Cause, error) {
	if why, sort := e.needed(); sort != nil {
		return why, sort
	}
	for _, known := range e.Instances {
		if known.Standby == fleet.StandbyEntered && known.LostAt.IsZero() {
			return cause.Cause{Code: cause.ReleasesStandby, ID: known.ID}, fleet.ErrConflict
		}
	}
	for _, intent := range e.OpenIntents() {
		switch {
		case intent.Stage == fleet.StageCreate || intent.Stage == fleet.StageDestroy:
			return cause.Cause{Code: cause.ReleasesCall, Other: intent.ID}, fleet.ErrConflict
		case intent.Stage == fleet.StageDrain && len(intent.Instances) > 0 || intent.Kind == fleet.Restore || intent.Kind == fleet.Reboot || intent.Kind == fleet.Stop:
			return cause.Cause{Code: cause.ReleasesDrained, IDs: intent.Instances, Other: intent.ID}, fleet.ErrConflict
		}
		e.LastClosed = e.in.Now
	}
	supersede(e.Group)
	e.Snapshot = fleet.NewSnapshot(Tombstone(e.Group, e.in.Now))
	return cause.Cause{Code: cause.DidRelease, Count: len(e.present())}, nil
}
