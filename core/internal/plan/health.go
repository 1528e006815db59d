package plan

import (
	"cmp"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// standing is how much a group stands to lose with an instance.
type standing uint8

const (
	// spare serves nobody: it is dead, has never been healthy, or is credibly unhealthy.
	spare standing = iota
	// untested may be anything, so it covers for no other, and goes only if the rest suffice.
	untested
	// doubtful is failing but may be serving, so removing it spends the budget.
	doubtful
	// warming is healthy but not yet in service.
	warming
	available
)

// checkOf returns the health check of an instance. An outdated one keeps the check of its own revision,
// since the new check may ask for something that only the new template serves.
func (p *pass) checkOf(it *item) *fleet.HealthCheck {
	if slot := cmp.Or(it.origin, it.slot); slot != nil {
		return slot.Health
	}
	if p.group.Policy.Kind == fleet.Scaler {
		return p.target.Slots[0].Health
	}
	return nil
}

// verdict combines the provider's word with this term's probes.
func (p *pass) verdict(it *item) (health fleet.Health, failing bool) {
	switch {
	case it.Dead():
		return fleet.Unhealthy, false
	case it.Missing:
		return fleet.HealthUnknown, false
	case it.Impaired:
		return fleet.Unhealthy, true
	case it.State == instance.Pending || it.unproven() && !p.finished(it):
		if it.unproven() && p.overdue(it.starting) {
			return fleet.Unhealthy, true
		}
		return fleet.Starting, false
	}
	check := p.checkOf(it)
	if check == nil {
		return fleet.Healthy, false
	}
	probe := p.in.Probes[it.Ref]
	undecided, graceFrom := fleet.HealthUnknown, it.LaunchedAt
	if it.unproven() {
		undecided, graceFrom = fleet.Starting, probe.Since
	}
	switch {
	case probe.CheckedAt.IsZero():
		return undecided, false
	case probe.Failures == 0:
		return fleet.Healthy, false
	case probe.Passed && probe.Failures < check.Failures:
		return fleet.Healthy, true
	case probe.Passed || probe.Failures >= check.Failures && p.reached(graceFrom.Add(check.Grace.Std())):
		return fleet.Unhealthy, true
	default:
		return undecided, !it.unproven()
	}
}

// ailment says what is wrong with an instance that is not healthy.
func (p *pass) ailment(it *item) string {
	detail := it.Detail
	state := string(it.State)
	switch {
	case it.Missing:
		return "missing from lists"
	case it.Dead() || it.State == instance.Pending:
	case it.Impaired:
		state = "impaired"
	case it.unproven() && !p.finished(it):
		state, detail = "not finished by its provider", ""
		if failure := p.attempt(it.starting, Finish).Failure; failure != nil {
			detail = failure.Message
		}
	case p.in.Probes[it.Ref].CheckedAt.IsZero():
		return "not probed yet"
	default:
		state, detail = "failing its health check", p.in.Probes[it.Ref].Detail
	}
	if detail == "" {
		return state
	}
	return state + ": " + detail
}

// judge gives each instance its health and standing.
func (p *pass) judge() {
	var ailing int
	var example *item
	var window time.Duration
	for _, it := range p.items {
		it.health, it.failing = p.verdict(it)
		if it.Dead() || it.doomed() {
			continue
		}
		check := p.checkOf(it)
		if check != nil && it.State == instance.Running && !it.Missing {
			p.out.Checks = append(p.out.Checks, Check{Instance: it.Instance, Health: check})
			window = max(window, time.Duration(check.Failures)*check.Interval.Std()+check.Timeout.Std())
		}
		it.undecided = it.health == fleet.HealthUnknown || it.health == fleet.Starting && p.untried(it, check)
		if it.draining() {
			continue
		}
		p.unsure = p.unsure || it.undecided || it.health == fleet.Healthy && it.failing
		// A bad template's instances say nothing about the prober; a rollout answers for those.
		if it.failing && (!it.unproven() || it.current && it.onStable) {
			ailing++
			if it.health == fleet.Unhealthy && (example == nil || it.ID < example.ID) {
				example = it
			}
		}
	}
	p.setBreaker(ailing, example, window)
	for _, it := range p.items {
		it.standing = p.standingOf(it)
	}
}

// untried reports a running instance that is held back only because nothing has been tried on it yet.
func (p *pass) untried(it *item, check *fleet.HealthCheck) bool {
	switch {
	case it.State != instance.Running:
		return false
	case !p.finished(it):
		return p.attempt(it.starting, Finish).Failure == nil
	default:
		return check != nil && p.in.Probes[it.Ref].CheckedAt.IsZero()
	}
}

// setBreaker stops repair while many instances fail at once, when the fault is more likely the prober's
// or the network's. It counts instances from their first failed probe, and stays open for one more
// window after they recover, because they neither fail nor recover in the same instant.
func (p *pass) setBreaker(ailing int, example *item, window time.Duration) {
	limit := p.group.Policy.MaxUnhealthy
	tripped := ailing > 1 && ailing > limit.RoundedDown(p.group.Desired())
	if p.memory.breakerOpen && !tripped {
		p.memory.breakerClosedAt = p.now
	}
	p.memory.breakerOpen = tripped
	p.breakerOpen = tripped || !p.reached(p.memory.breakerClosedAt.Add(window))
	if tripped && example != nil && p.group.Life == fleet.Active {
		p.notes.breaker = sentence("%d instances are unhealthy, more than max_unhealthy (%s), so none is repaired; %s is %s",
			ailing, limit, example.label(), p.ailment(example))
	}
}

func (p *pass) standingOf(it *item) standing {
	switch {
	case it.undecided:
		return untested
	case it.Dead() || it.health == fleet.Starting || it.Impaired:
		return spare
	case it.health == fleet.Unhealthy && (it.unproven() || !p.breakerOpen):
		return spare
	case it.health != fleet.Healthy || it.failing:
		return doubtful
	case it.starting != nil:
		return warming
	default:
		return available
	}
}

// needsRepair reports a running instance that automatic repair may replace.
func (p *pass) needsRepair(it *item) bool {
	return it.health == fleet.Unhealthy && !p.breakerOpen && !it.mark.Protected && !p.onTrial(it)
}

// onTrial reports a new instance whose fate is for the rollout to decide.
func (p *pass) onTrial(it *item) bool { return it.unproven() && it.novel() }

// observedAt returns the time of the oldest list or probe that the group's health rests on.
func (p *pass) observedAt() time.Time {
	oldest := p.now
	for _, s := range p.sources {
		oldest = earliest(oldest, s.ListedAt)
	}
	return earliest(oldest, p.oldestPassingProbe())
}

func (p *pass) oldestPassingProbe() time.Time {
	oldest := p.now
	for _, check := range p.out.Checks {
		if probe := p.in.Probes[check.Instance.Ref]; probe.Passed && probe.Failures == 0 {
			oldest = earliest(oldest, probe.CheckedAt)
		}
	}
	return oldest
}

// confirmed reports whether what the group relies on has been observed since the given time,
// and if not arranges for that.
func (p *pass) confirmed(since time.Time, probes bool) bool {
	fresh := true
	for _, s := range p.sources {
		fresh = (s.Watching || p.listedSince(s, since)) && fresh
	}
	if probes && p.oldestPassingProbe().Before(since) {
		p.out.Recheck = latest(p.out.Recheck, since)
		return false
	}
	return fresh
}
