// Package conformance checks that a provider keeps the promises on which the core's guarantees rest.
//
// From a Go test, call Instance, Elector or State with the plugin's constructor:
//
//	func TestConformance(t *testing.T) {
//		conformance.Instance(t, New, conformance.Values{"dir": t.TempDir()}, conformance.Values{"image": "v1"})
//	}
//
// For a provider that is already made, or outside a test, build a Suite. One that is built on Cores
// also restarts the providers.
//
// The checks are real: against a cloud they start a few machines at a time. They remove what they
// made, even after a failure or an interrupt, and nothing else.
package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Suite is the checks of one kind, bound to the providers under test.
type Suite struct {
	// Timeout bounds each check, beyond the provider's list lag. Zero means two minutes.
	Timeout time.Duration

	// MaxInstances is the most instances that exist at a time, and zero means DefaultMaxInstances. A check that
	// needs more is skipped. To check paging, set it above what one page of the platform's lists holds.
	MaxInstances int

	checks []check
	lag    time.Duration
}

// DefaultMaxInstances is enough for every check but that of paging.
const DefaultMaxInstances = 4

// attempts is how often a check is made if the machine is too slow for its failure to count.
const attempts = 3

type check struct {
	name string
	// needs names earlier checks, with spaces between. If one fails this one would too, and so blame the wrong rule.
	needs string
	// instances is the most that it has at a time.
	instances int
	run       func(*trial)
	rule      string
}

// broken maps a check to the failed one that it is or rests on.
type broken map[string]string

// Result is the outcome of one check.
type Result struct {
	// Check is a short name, such as "tokens".
	Check string
	// Rule says what the provider must do, and why.
	Rule string
	// Err says what went wrong, followed by the rule. It is nil if the check passed or was skipped.
	Err error
	// Skipped says why the check does not apply to this provider.
	Skipped string
	Took    time.Duration
}

// Run makes the checks in turn, and passes each result to report, which may be nil.
// It returns the failures, joined. If ctx ends, it cleans up and stops.
func (s Suite) Run(ctx context.Context, report func(Result)) error {
	var failures []error
	failed := broken{}
	for _, check := range s.checks {
		if ctx.Err() != nil {
			break
		}
		result := s.run(ctx, check, failed)
		if result.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", result.Check, result.Err))
		}
		if report != nil {
			report(result)
		}
	}
	return errors.Join(append(failures, ctx.Err())...)
}

func (s Suite) run(ctx context.Context, check check, failed broken) Result {
	result := Result{Check: check.name, Rule: check.rule}
	for need := range strings.FieldsSeq(check.needs) {
		if cause := failed[need]; cause != "" {
			failed[check.name] = cause
			result.Skipped = fmt.Sprintf("it rests on %s, which failed", cause)
			return result
		}
	}
	bounds := bounds{time: cmp.Or(s.Timeout, 2*time.Minute) + 2*s.lag, instances: cmp.Or(s.MaxInstances, DefaultMaxInstances)}
	if check.instances > bounds.instances {
		result.Skipped = fmt.Sprintf("it needs %d instances, and may make %d", check.instances, bounds.instances)
		return result
	}

	began := time.Now()
	var outcome outcome
	var litter error
	for range attempts {
		outcome = try(ctx, bounds, check.run)
		litter = outcome.tidy(context.WithoutCancel(ctx), bounds)
		if outcome.excuse == "" || litter != nil || ctx.Err() != nil {
			break
		}
	}
	switch {
	case outcome.err == nil:
	case ctx.Err() != nil:
		result.Err = fmt.Errorf("interrupted: %w", ctx.Err())
	case outcome.excuse != "":
		result.Err = fmt.Errorf("the rule could not be checked, because %s; use a longer lease or a quieter machine", outcome.excuse)
	default:
		result.Err = fmt.Errorf("%w\nThe rule: %s", outcome.err, check.rule)
		failed[check.name] = check.name
	}
	result.Err, result.Skipped, result.Took = errors.Join(result.Err, litter), outcome.skipped, time.Since(began)
	return result
}
