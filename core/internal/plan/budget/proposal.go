// Package budget decides whether what a policy proposes may go ahead. Nothing is launched or removed but
// through it. removal.go says when an instance may go (G4), launch.go when one may come (G2 and G3),
// breaker.go, absence.go and evidence.go what has to be confirmed first (G10), and consent.go how a removal
// waits for a busy instance or a leader.
package budget

import (
	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// Reviewer is what a policy makes its proposals to. In a step that is the Budget. In a preview it is one
// that turns down only what waiting would not change.
type Reviewer interface {
	Remove(Removal) Verdict
	// Join proposes that a new member joins a quorum.
	Join(*index.Member) Verdict
	// Room returns how many instances a scaler may launch. With surge, they replace others.
	Room(surge bool) int
	Launch(Launch)
	// Worth orders a policy's choice of what to remove.
	Worth(index.Class) Worth
}

// Verdict is the answer to a proposal. An instance's holds for the rest of its class too, unless it is draining.
type Verdict uint8

// The verdicts.
const (
	Admitted Verdict = iota
	// Deferred has to wait for other work, or for instances to be healthy.
	Deferred
	// Forbidden needs a person, or failures to end by themselves.
	Forbidden
)

// Removal proposes to remove an instance. Policies propose anew in every step, and a drain goes on only
// while its instance keeps being proposed and admitted.
type Removal struct {
	// Instance is nil for a member that retires without one, and Member is nil in a scaler.
	Instance *index.Instance
	Member   *index.Member
	Reason   fleet.Reason
	Cause    cause.Cause
	// To is where it goes once it is drained. The budget sends some to standby instead.
	To fleet.Destination
	// Conditional is set by the budget, on a removal that is safe only while the group's health is as observed.
	Conditional bool
}

// Launch proposes to launch instances. One that is still running its hooks has to be proposed again too.
type Launch struct {
	Revision *fleet.Revision
	Slot     *fleet.Slot
	// Member is nil in a scaler.
	Member *index.Member
	Count  int
	// Stock, unless nil, is the slot of the warm pool that its instances are taken from.
	Stock  *fleet.Slot
	Reason fleet.Reason
	Cause  cause.Cause
}

// Worth is how much a group stands to lose with an instance.
type Worth uint8

// The worths, from the least.
const (
	// Nothing is dead, has never been healthy and ready, will never serve, or is credibly unhealthy.
	Nothing Worth = iota
	// Unknown may be anything, so it covers for no other, and goes only if the rest suffice.
	Unknown
	// Doubtful is failing, or not ready, but may be serving.
	Doubtful
	// Warming is healthy but not yet in service.
	Warming
	Serving
)

// WhyReplace says why a living instance should be replaced though it may be healthy, if it should.
// maintenance is whether a replacement that can wait may start now.
func WhyReplace(c index.Class, maintenance bool) cause.Code {
	maintenance = maintenance || c.Serviced
	switch {
	case c.Replace:
		return cause.Requested
	case c.StandbyAsked:
		return cause.StandbyAsked
	case c.Ends():
		return cause.Ending
	case !c.Current:
		return cause.Outdated
	case c.Urgency == index.Advised:
		return cause.Advised
	case c.Urgency == index.Near || c.Urgency == index.Distant && maintenance:
		return cause.Scheduled
	case c.Expired && maintenance:
		return cause.Expired
	default:
		return ""
	}
}

// Routine reports a reason for a replacement that no person gave and no deadline presses.
func Routine(why cause.Code) bool {
	return why == cause.Expired || why == cause.Scheduled || why == cause.Advised
}

// Shielded reports an instance that protection keeps where it is. That does not hold against a person who
// asks for standby, and cannot against a provider that is ending it. Either way it is drained, and not destroyed.
func Shielded(c index.Class) bool { return c.Protected && !standsBy(c) }

func standsBy(c index.Class) bool {
	return c.Condition != index.Gone && (c.StandbyAsked || c.Protected && c.Urgency == index.Imminent)
}
