// Package conformance holds the checks behind sdk/conformance and `remuda plugin test`. A suite that is built on
// Cores also stops, kills and restarts its providers.
package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

// Suite is the checks of one kind, bound to the providers under test. Its fields are as in the SDK's.
type Suite struct {
	Timeout      time.Duration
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

// Result is the outcome of one check, as in the SDK.
type Result struct {
	Check, Rule string
	Err         error
	Skipped     string
	Took        time.Duration
}

// Run makes the checks in turn, and passes each result to report.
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
		report(result)
	}
	return errors.Join(append(failures, ctx.Err())...)
}

// Test runs each check as a subtest.
func (s Suite) Test(t *testing.T) {
	t.Helper()
	failed := broken{}
	for _, check := range s.checks {
		t.Run(check.name, func(t *testing.T) {
			switch result := s.run(t.Context(), check, failed); {
			case result.Err != nil:
				t.Error(result.Err)
			case result.Skipped != "":
				t.Skip(result.Skipped)
			}
		})
	}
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
	case errors.As(outcome.err, new(unusable)):
		result.Err = fmt.Errorf("%w\nCheck the settings and credentials, and that the platform answers", outcome.err)
		failed[check.name] = check.name
	default:
		result.Err = fmt.Errorf("%w\nThe rule: %s", outcome.err, check.rule)
		failed[check.name] = check.name
	}
	result.Err, result.Skipped, result.Took = errors.Join(result.Err, litter), outcome.skipped, time.Since(began)
	return result
}
