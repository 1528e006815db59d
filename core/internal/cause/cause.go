// Package cause says why things happen, in a form that code can act on and the ledger can keep.
// Package describe puts a cause into words.
package cause

import "time"

// Code is the kind of a cause. Codes are stored in ledgers, so their values never change.
type Code string

// Cause is a code with its particulars. Each code's sentence in package describe shows which it uses.
// The zero Cause is no cause.
type Cause struct {
	Code Code `json:"code"`
	// ID and Member name one instance, and IDs several.
	ID       string   `json:"id,omitempty"`
	Member   string   `json:"member,omitempty"`
	IDs      []string `json:"ids,omitempty"`
	Slot     string   `json:"slot,omitempty"`
	Provider string   `json:"provider,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	// Name is a hook's.
	Name string `json:"name,omitempty"`
	// Other is the name of a second thing, and Of a second number.
	Other    string        `json:"other,omitempty"`
	Count    int           `json:"count,omitempty"`
	Of       int           `json:"of,omitempty"`
	Revision int           `json:"revision,omitempty"`
	At       time.Time     `json:"at,omitzero"`
	Wait     time.Duration `json:"wait,omitempty"`
	// Detail is the words of a provider, a probe or a hook. It may hold a secret.
	Detail  string `json:"detail,omitempty"`
	Because *Cause `json:"because,omitempty"`
}

// None reports the zero Cause.
func (c Cause) None() bool { return c.Code == "" }

// For returns the cause with what lies behind it.
func (c Cause) For(because Cause) Cause {
	c.Because = &because
	return c
}

// Instance returns the ID of the one instance that the cause concerns, if there is one.
func (c Cause) Instance() string {
	if len(c.IDs) == 1 {
		return c.IDs[0]
	}
	return c.ID
}

// Key returns the code that a status shows, and by which the manual lists the cause. It looks past those that only
// say what is held up.
func (c Cause) Key() Code {
	if c.Because != nil && (c.Code == Doing || c.Code == LaunchWaits || c.Code == RolloutWaits || c.Code == DestroyWaits) {
		return c.Because.Key()
	}
	return c.Code
}

// Edited returns the cause with each of its details passed through edit.
func (c Cause) Edited(edit func(string) string) Cause {
	if c.Detail = edit(c.Detail); c.Because != nil {
		return c.For(c.Because.Edited(edit))
	}
	return c
}

// Severity ranks the reasons why a group is not steady. The gravest is the one that status gives.
type Severity int

// The severities. That of no cause is zero.
const (
	Waiting Severity = iota + 1
	// Troubled is being retried.
	Troubled
	// Unobserved makes the group's phase unknown.
	Unobserved
	// Stuck needs a person.
	Stuck
)

// Severity returns how grave the cause is, as a group's reason.
func (c Cause) Severity() Severity {
	switch c.Code {
	case "":
		return 0
	case Doing:
		return c.Because.Severity()
	case LaunchWaits, RolloutWaits, DestroyWaits:
		if c.Because == nil {
			return Waiting
		}
		return c.Because.Severity()
	case OtherBlocked, OtherReverted, OtherUndone, OtherGone:
		return Stuck
	case Overdue, CallFailed, OutcomeUnknown, DrainHeld, ManyMissing, MissingButAnswers, LaunchRests, CrashLoop, SelfIsNext:
		return Troubled
	case FirstList, NeverListed, ListsFail, ListHangs:
		return Unobserved
	case CallDenied, HookFailed, NoProvider, ScopeChanged, ListDenied, LaunchDenied, NeverHealthy, ProtectedDead, ProtectedTwins, Halted, NoTemplate, NewerTag,
		StillLeads, NoneLeads, HeldByUnready, HeldByStandby, StandbyTwin:
		return Stuck
	default:
		return Waiting
	}
}

// Graver returns the graver of two causes, or of equals the first.
func Graver(a, b Cause) Cause {
	if b.Severity() > a.Severity() {
		return b
	}
	return a
}

// First returns the first of the causes that is one.
func First(causes ...Cause) Cause {
	for _, c := range causes {
		if !c.None() {
			return c
		}
	}
	return Cause{}
}
