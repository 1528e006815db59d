package fleet

import (
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// View is how well one provider has been seen in this term.
type View struct {
	// Scope is as in Ref. It is empty until the provider has been listed.
	Scope     string
	Info      instance.Info
	Abilities instance.Abilities
	// Lists counts the successful lists, and ListedAt is when the latest began.
	Lists        int
	ListedAt     time.Time
	PollInterval time.Duration
	// Spacing is how much longer than a poll the next list may be put off, since the watch was live at the latest.
	Spacing time.Duration
	// Watching reports that changes arrive between lists.
	Watching bool
	// Failure is why the latest list failed, as all have since FailingSince.
	Failure      *Failure
	FailingSince time.Time
}

// Report is what one provider has said about a group since the last report.
type Report struct {
	View
	// Instances are those that have changed or, if Whole, all that are known.
	Instances []*Instance
	Whole     bool
}

// Failure is a failed call, with any secret taken out of its message.
type Failure struct {
	Class   sdk.Class
	Message string
}

// NeedsPerson reports whether waiting is unlikely to help.
func (f *Failure) NeedsPerson() bool { return f.Class == sdk.Invalid || f.Class == sdk.Denied }
