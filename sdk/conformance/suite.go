// Package conformance checks that a provider keeps the promises on which the core's guarantees rest.
//
// From a Go test, call Instance, Elector or State with the plugin's constructor:
//
//	func TestConformance(t *testing.T) {
//		conformance.Instance(t, New, conformance.Values{"dir": t.TempDir()}, conformance.Values{"image": "v1"})
//	}
//
// For a provider that is already made, or outside a test, build a Suite.
//
// The checks are real: against a cloud they start a few machines at a time. They remove what they
// made, even after a failure or an interrupt, and nothing else.
package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// Suite is the checks of one kind, bound to the providers under test.
type Suite struct {
	// Timeout bounds each check, beyond the provider's list lag. Zero means two minutes.
	Timeout time.Duration

	checks []check
	lag    time.Duration
}

type check struct {
	name, rule string
	run        func(*trial)
}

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
	for _, check := range s.checks {
		if ctx.Err() != nil {
			break
		}
		result := s.run(ctx, check)
		if result.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", result.Check, result.Err))
		}
		if report != nil {
			report(result)
		}
	}
	return errors.Join(append(failures, ctx.Err())...)
}

func (s Suite) run(ctx context.Context, check check) Result {
	began := time.Now()
	limit := cmp.Or(s.Timeout, 2*time.Minute) + 2*s.lag
	outcome := try(ctx, limit, check.run)
	result := Result{Check: check.name, Rule: check.rule, Skipped: outcome.skipped}
	switch {
	case outcome.err != nil && ctx.Err() != nil:
		result.Err = fmt.Errorf("interrupted: %w", ctx.Err())
	case outcome.err != nil:
		result.Err = fmt.Errorf("%w\nThe rule: %s", outcome.err, check.rule)
	}
	if outcome.cleanup != nil {
		if err := try(context.WithoutCancel(ctx), limit, outcome.cleanup).err; err != nil {
			result.Err = errors.Join(result.Err, fmt.Errorf("cleaning up failed, so remove by hand %s: %w", outcome.litter, err))
		}
	}
	result.Took = time.Since(began)
	return result
}
