// Package conformance checks that a provider keeps the promises on which the core's guarantees rest.
//
// From a Go test, call Instance, Elector or State with the plugin's constructor:
//
//	func TestConformance(t *testing.T) {
//		conformance.Instance(t, New, conformance.Values{"dir": t.TempDir()}, conformance.Values{"image": "v1"})
//	}
//
// For a provider that is already made, or outside a test, build a Suite. It skips the rules about restarts.
//
// The checks are real: against a cloud they start a few machines at a time. They remove what they
// made, even after a failure or an interrupt, and nothing else.
package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/remuda/remuda/internal/conformance"
	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/state"
)

// Suite is the checks of one kind, bound to the providers under test.
type Suite struct {
	// Timeout bounds each check, beyond the provider's list lag. Zero means two minutes.
	Timeout time.Duration

	// MaxInstances is the most instances that exist at a time, and zero means four. A check that needs more is
	// skipped. To check paging, set it above what one page of the platform's lists holds.
	MaxInstances int

	checks conformance.Suite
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

// InstanceSuite checks an instance provider. The template must suit a scaler, and boot an instance that keeps running.
func InstanceSuite[Template any](provider instance.Provider[Template], template Template) Suite {
	return Suite{checks: conformance.InstanceSuite(provider, template)}
}

// ElectorSuite checks the providers of two cores in a cluster that no real core belongs to; see
// NewClusterName. For an elector that serves only one core, pass the same provider twice.
func ElectorSuite(first, second elector.Provider) Suite {
	return Suite{checks: conformance.ElectorSuite(first, second)}
}

// StateSuite checks a state provider and, if it has peers on other cores, that they come to agree.
// Their cluster must be one that no real core belongs to; see NewClusterName.
func StateSuite(provider state.Provider, peers ...state.Provider) Suite {
	return Suite{checks: conformance.StateSuite(provider, peers...)}
}

// NewClusterName returns a cluster name that no real cluster has. Give it to the providers of one Suite
// as their sdk.Env.Cluster.
func NewClusterName() string { return conformance.NewClusterName() }

// Run makes the checks in turn, and passes each result to report, which may be nil.
// It returns the failures, joined. If ctx ends, it cleans up and stops.
func (s Suite) Run(ctx context.Context, report func(Result)) error {
	return s.bounded().Run(ctx, func(result conformance.Result) {
		if report != nil {
			report(Result(result))
		}
	})
}

// Test runs each check as a subtest.
func (s Suite) Test(t *testing.T) {
	t.Helper()
	s.bounded().Test(t)
}

func (s Suite) bounded() conformance.Suite {
	s.checks.Timeout, s.checks.MaxInstances = s.Timeout, s.MaxInstances
	return s.checks
}
