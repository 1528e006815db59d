package plan

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
)

const (
	// rivalRounds is how often instances must be launched by someone else and removed again, each time
	// within rivalWindow or ten polls, before the group is held.
	rivalRounds = 3
	rivalWindow = 10 * time.Minute
	// ownTokens is how many of the ledger's own latest launches are remembered.
	ownTokens = 1000
)

// rival notices another core that keeps the same group from a ledger of its own. Left alone, each would
// undo the other's work for ever.
type rival struct {
	tokens []string
	rounds int
	seenAt time.Time
	// answered reports that an instance has been removed since the rival's last one was seen.
	answered bool
}

// own remembers a launch as no rival's.
func (r *rival) own(token string) {
	if token != "" && !slices.Contains(r.tokens, token) {
		r.tokens = append(r.tokens[max(len(r.tokens)+1-ownTokens, 0):], token)
	}
}

// note takes in a step's intents.
func (r *rival) note(open, removals []*record.Intent) {
	for _, intent := range open {
		if intent.Stage == fleet.StageCreate {
			r.own(intent.ID)
		}
	}
	r.answered = r.answered || slices.ContainsFunc(removals, func(removal *record.Intent) bool { return removal.Cause.Code != cause.Dead })
}

// strikes takes in an instance that has just appeared, and reports whether it is the last straw.
func (r *rival) strikes(it *index.Instance, now *step.Step, poll time.Duration, termAt time.Time) bool {
	older := !it.LaunchedAt.IsZero() && it.LaunchedAt.Before(termAt)
	if it.Launch == "" || it.Phase != index.Active || it.Late || older || slices.Contains(r.tokens, it.Launch) {
		return false
	}
	if now.Now.Sub(r.seenAt) > max(rivalWindow, 10*poll) {
		r.rounds = 1
	} else if r.answered {
		r.rounds++
	}
	r.seenAt, r.answered = now.Now, false
	if r.rounds < rivalRounds {
		return false
	}
	r.rounds = 1
	return true
}
