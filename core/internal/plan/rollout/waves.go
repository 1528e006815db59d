package rollout

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// wave is one stretch of a rollout. The waves follow from the group's present size, and the ledger keeps only
// the share that has passed, so neither a resize nor an edit of the list can skip one.
type wave struct {
	amount fleet.Amount
	// count is how many instances have the revision by its end. It is the number-th wave of so many.
	count, number, of int
	canary            bool
}

func (w wave) last() bool { return w.number == w.of }

func (w wave) about(code cause.Code) cause.Cause {
	return cause.Cause{Code: code, Count: w.number, Of: w.of}
}

// staged reports a rollout that goes by the group's waves, bake time and gates.
func (r *Rollout) staged() bool { return r.Index.Update && !r.Store.Rollout.Ungated }

// waves returns the canary, each wave that takes the revision further, and a last one for the rest.
func (r *Rollout) waves() (waves []wave) {
	update, size := r.Store.Policy.Update, r.Store.Desired()
	all, reached := size, 0
	if r.Store.Policy.Kind == fleet.Quorum {
		all = r.Index.UnprovenSlots()
	}
	if r.Index.Update && update.Canary > 0 {
		waves, reached = append(waves, wave{amount: fleet.Amount{Value: update.Canary}, count: update.Canary, canary: true}), update.Canary
	}
	for _, amount := range update.Waves {
		if count := amount.RoundedUp(size); r.staged() && reached < count && count < all {
			waves, reached = append(waves, wave{amount: amount, count: count}), count
		}
	}
	waves = append(waves, wave{amount: fleet.Amount{Value: 100, Percent: true}, count: all})
	for i := range waves {
		waves[i].number, waves[i].of = i+1, len(waves)
	}
	return waves
}

// wave returns the first wave that has not passed.
func (r *Rollout) wave() wave {
	waves, record := r.waves(), r.Store.Rollout
	passed := record.Passed.RoundedUp(r.Store.Desired())
	return waves[slices.IndexFunc(waves, func(w wave) bool {
		return w.last() || w.canary && !record.Promoted || !w.canary && w.count > passed
	})]
}

// filled reports that a wave's instances are in service: as many as it asks for, or as the group has room for.
func (r *Rollout) filled(w wave) bool {
	if w.last() {
		return r.everywhere()
	}
	serving := r.Index.Count(servesOnTrial)
	others := r.Index.Count(func(c index.Class) bool {
		return !c.Trial && c.Living() && !c.Retiring && (c.Current && c.Condition != index.Missing || c.Protected)
	})
	return serving > 0 && serving >= min(w.count, r.places()-others)
}

// bake returns the bake of a wave, or nil if that has not begun. A wave that has since more than doubled
// with the group is taken for a new one; less than that would keep a growing group baking for ever.
func (r *Rollout) bake(w wave) *fleet.Bake {
	if bake := r.Store.Rollout.Bake; bake != nil && bake.Wave == w.amount && w.count <= 2*bake.Count {
		return bake
	}
	return nil
}

func (r *Rollout) endOf(bake *fleet.Bake) time.Time {
	return bake.Since.Add(r.Store.Policy.Update.BakeTime.Std())
}

func (r *Rollout) judged() bool { return r.staged() && r.Store.Policy.Update.Judged() }

// timeBake starts the bake of a wave that has filled. It drops that of any other, or of one that takes no traffic.
func (r *Rollout) timeBake(w wave) {
	switch {
	case r.bake(w) != nil && r.Index.Any(func(c index.Class) bool { return served(c) && c.Condition != index.Unready }):
	case r.judged() && r.filled(w) && r.Store.Rollout.Halted == nil:
		r.Store.Edit().Rollout.Bake = &fleet.Bake{Wave: w.amount, Count: w.count, Since: r.Step.Now}
	case r.Store.Rollout.Bake != nil:
		r.Store.Edit().Rollout.Bake = nil
	}
}

// vouched reports a wave that has filled, has baked, and has then passed every gate. If the wave has filled
// and still waits, the cause says for what.
func (r *Rollout) vouched(w wave) (bool, cause.Cause) {
	bake := r.bake(w)
	switch {
	case r.Store.Rollout.Halted != nil || !r.filled(w) || r.judged() && bake == nil:
		return false, cause.Cause{}
	case !r.judged() || bake.Waived:
		return true, cause.Cause{}
	case !r.Step.Reached(r.endOf(bake)):
		baking := w.about(cause.Bakes)
		baking.At = r.endOf(bake)
		return false, baking
	}
	for _, gate := range r.Store.Policy.Update.Gates {
		if reading, read := r.Store.Rollout.Readings[gate.Name]; !read || !passes(gate, reading) || reading.At.Before(r.endOf(bake)) {
			awaits := w.about(cause.AwaitsGate).For(finding(gate, reading))
			awaits.Other = gate.Name
			return false, awaits
		}
	}
	return true, cause.Cause{}
}

// pass lets the rollout go on from a wave that is not the last.
func (r *Rollout) pass(w wave) {
	record := &r.Store.Edit().Rollout
	if record.Bake = nil; w.canary {
		record.Promoted = true
		r.Step.Announce(fleet.Info, "rollout-promoted", cause.Cause{Code: cause.Promoted, Revision: r.Store.Target})
		return
	}
	record.Passed = w.amount
	passed := w.about(cause.WavePassed)
	passed.Revision = r.Store.Target
	r.Step.Announce(fleet.Info, "rollout-wave", passed)
}

// AwaitsPromotion reports a canary that has done all that it can to be promoted.
func (r *Rollout) AwaitsPromotion() bool {
	if !r.atCanary() {
		return false
	}
	vouched, _ := r.vouched(r.wave())
	return vouched
}

// Status describes the rollout.
func (r *Rollout) Status() *fleet.RolloutStatus {
	update := r.Store.Policy.Update
	status := &fleet.RolloutStatus{From: r.Store.Stable, To: r.Store.Target, Canary: update.Canary}
	if !r.staged() || len(update.Waves) == 0 && !update.Judged() {
		return status
	}
	waves, present := r.waves(), r.wave()
	for _, w := range waves {
		status.Waves = append(status.Waves, min(w.count, waves[len(waves)-1].count))
	}
	status.Wave, status.BakeTime = present.number, update.BakeTime
	if bake := r.bake(present); bake != nil && !bake.Waived {
		status.BakeEndsAt = r.endOf(bake)
	}
	for _, gate := range update.Gates {
		described := fleet.GateStatus{Name: gate.Name, Min: gate.Min, Max: gate.Max}
		if reading, read := r.Store.Rollout.Readings[gate.Name]; read {
			described.Reading = &reading
		}
		status.Gates = append(status.Gates, described)
	}
	return status
}
