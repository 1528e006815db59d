package await

import (
	"fmt"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Outcome is how waiting for a group ended.
type Outcome string

// The outcomes. Waiting is also that of a wait that ran out of time.
const (
	Waiting           Outcome = "waiting"
	Steady            Outcome = "steady"
	Gone              Outcome = "gone"
	AwaitingPromotion Outcome = "awaiting_promotion"
	Reverted          Outcome = "reverted"
	Superseded        Outcome = "superseded"
	Blocked           Outcome = "blocked"
)

// Failed reports whether the awaited change will not come about.
func (o Outcome) Failed() bool { return o == Reverted || o == Superseded || o == Blocked }

// End is how a group is expected to end up.
type End int

// The ends. With EitherEnd, the group's status tells which.
const (
	EitherEnd End = iota
	EndSteady
	EndGone
)

// Goal is a change to wait for.
type Goal struct {
	Receipt fleet.Receipt
	End     End
}

// Progress is how far a group has come towards its goal.
type Progress struct {
	Group   string  `json:"group"`
	Outcome Outcome `json:"outcome"`
	// Detail is what the group is waiting on, or why it failed.
	Detail string `json:"detail,omitempty"`
	// Status is the last one seen. It is nil for a group that has none yet or is gone.
	Status *fleet.GroupStatus `json:"status,omitempty"`

	goal Goal
}

// Canary names the group whose canary a group that is AwaitingPromotion awaits: its own, or one that comes first.
func (p *Progress) Canary() string {
	if waits := p.Status.WaitsFor; waits != nil && waits.Canary != "" {
		return waits.Canary
	}
	return p.Group
}

// see judges a status from the leader, which was asked at since to observe the group afresh.
func (p *Progress) see(status fleet.GroupStatus, since time.Time) {
	p.Status = &status
	p.Outcome, p.Detail = p.goal.judge(status, since)
	underWay := status.Phase == fleet.Converging || status.Phase == fleet.Updating
	if p.goal.End == EitherEnd && underWay && status.ObservedGeneration >= p.goal.Receipt.Generation {
		p.goal.End = EndSteady
	}
}

// seeGone notes that the ledger no longer has the group.
func (p *Progress) seeGone() {
	p.Status, p.Outcome, p.Detail = nil, Gone, ""
	if p.goal.End == EndSteady {
		p.Outcome, p.Detail = Superseded, "the group was destroyed or released"
	}
}

func (g Goal) judge(status fleet.GroupStatus, since time.Time) (Outcome, string) {
	switch {
	case status.Reverted != nil && status.Reverted.Change == g.Receipt.Change:
		return Reverted, status.Reverted.Cause
	case status.Change > g.Receipt.Change:
		return Superseded, fmt.Sprintf("a later change was committed (generation %d after %d)", status.Change, g.Receipt.Change)
	case status.Phase == fleet.Unknown:
		return Waiting, status.Reason
	case status.ObservedGeneration < g.Receipt.Generation:
		return Waiting, "the leader has yet to act on the change"
	case status.Phase == fleet.Paused:
		return Waiting, fmt.Sprintf("nothing changes until `remuda resume %s`", status.Name)
	case status.Rollout != nil && status.Rollout.AwaitingPromotion:
		return AwaitingPromotion, status.Reason
	case status.WaitsFor != nil && status.ObservedAt.Before(since):
		return Waiting, status.Reason // what it says of other groups may be from before a command to them
	case status.WaitsFor != nil && status.WaitsFor.Canary != "":
		return AwaitingPromotion, status.Reason
	case status.Phase == fleet.Blocked:
		return Blocked, status.Reason
	case status.Phase != fleet.Steady && !status.AwaitingStandby:
		return Waiting, status.Reason
	case g.End == EndGone:
		return Waiting, "the group still exists"
	case status.ObservedAt.Before(since):
		return Waiting, "confirming with a fresh look at its instances"
	default:
		return Steady, status.Reason
	}
}
