package index

import (
	"cmp"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// nearNotice is how long before its time a notice stops waiting for a maintenance window.
	nearNotice = 24 * time.Hour
	// drainLead is the most time that is kept for the hooks and the provider's drain, on top of drain_time.
	drainLead = 30 * time.Second
	// newborn is the age within which a notice may well be one that any substitute would get too.
	newborn = time.Hour
)

// Urgency is what a provider's notice calls for by now.
type Urgency uint8

// The urgencies, from the least.
const (
	Unwarned Urgency = iota
	// Distant is replaced within the budget, in a maintenance window.
	Distant
	// Near and Advised are replaced within the budget.
	Near
	Advised
	// Ending has its substitute launched at once.
	Ending
	// Imminent is drained whether or not that is ready.
	Imminent
)

// Ends reports an instance that its provider is about to take away, or has. That is no failure of its own.
func (c Class) Ends() bool { return c.Urgency >= Ending }

func (x *Index) urgency(it *Instance, clock *step.Step) Urgency {
	switch notice := it.Notice; {
	case notice.Kind == "" || notice.Kind == instance.Advice && notice.At.Sub(it.LaunchedAt) < newborn:
		return Unwarned
	case (notice.Kind != instance.Termination || !clock.Reached(notice.At.Add(-nearNotice))) && x.futile(it):
		return Unwarned
	case notice.Kind == instance.Advice:
		return Advised
	case !clock.Reached(notice.At.Add(-nearNotice)):
		return Distant
	case notice.Kind == instance.Maintenance:
		return Near
	// Of a short notice, most is left to the substitute.
	case !clock.Reached(notice.At.Add(-x.store.Policy.DrainTime.Std() - min(drainLead, max(notice.At.Sub(*it.NoticedAt)/4, 0)))):
		return Ending
	default:
		return Imminent
	}
}

// futile reports an instance that is better kept until it has to go: a quorum under three would lose its majority,
// and one that was warned as a newborn, after an earlier notice, shows that substitutes fare no better.
func (x *Index) futile(it *Instance) bool {
	again := x.firstNoticeAt.Before(it.LaunchedAt) && it.NoticedAt.Sub(it.LaunchedAt) < newborn
	return again && it.Notice.Kind != instance.Advice || x.quorum && len(x.Target.Slots) < 3
}

// hear notes when a notice was first heard of.
func (x *Index) hear(it *Instance, before instance.Notice) {
	if it.Notice != before {
		it.NoticedAt, x.firstNoticeAt = new(x.step.Now), cmp.Or(x.firstNoticeAt, x.step.Now)
	}
}

var noticeCodes = map[instance.NoticeKind]cause.Code{
	instance.Termination: cause.WillEnd, instance.Maintenance: cause.WillInterrupt, instance.Advice: cause.AtRisk,
}

// Warning returns the instance's notice, or no cause.
func (it *Instance) Warning() cause.Cause {
	warning := cause.Cause{Code: noticeCodes[it.Notice.Kind], At: it.Notice.At}
	if it.Notice.Kind != "" && it.Urgency == Unwarned {
		return cause.Cause{Code: cause.NoticeIgnored}.For(warning)
	}
	return warning
}
