package conformance_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/conformance"
)

// bystander is an instance, entry or record that is not the suite's.
const bystander = "bystander"

// verdict is the one check that must fail, and what it must say. The zero verdict wants no failure.
type verdict struct{ check, says string }

func (v verdict) expect(t *testing.T, suite conformance.Suite) {
	t.Helper()
	results := run(t, suite)
	for _, result := range results {
		if result.Check != v.check {
			assert.NoError(t, result.Err, result.Check)
			continue
		}
		assert.ErrorContains(t, result.Err, v.says)
		assert.ErrorContains(t, result.Err, "The rule: "+result.Rule)
	}
	if v.check != "" {
		assert.Contains(t, namesOf(results), v.check)
	}
}

func run(t *testing.T, suite conformance.Suite) (results []conformance.Result) {
	t.Helper()
	err := suite.Run(t.Context(), func(result conformance.Result) { results = append(results, result) })
	assert.Equal(t, err != nil, slices.ContainsFunc(results, func(result conformance.Result) bool { return result.Err != nil }))
	return results
}

func namesOf(results []conformance.Result) []string {
	return lo.Map(results, func(result conformance.Result, _ int) string { return result.Check })
}

// eachFlaw runs a test for each flaw, on a fake clock.
func eachFlaw(t *testing.T, flaws map[string]verdict, test func(t *testing.T, flaw string, verdict verdict)) {
	for flaw, verdict := range flaws {
		t.Run(flaw, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, flaw, verdict)
				time.Sleep(24 * time.Hour) // lets hung calls end
			})
		})
	}
}

func startCores[Provider any](t *testing.T, count int, start conformance.Start[Provider]) *conformance.Cores[Provider] {
	t.Helper()
	cores, err := conformance.StartCores(t.Context(), count, start)
	require.NoError(t, err)
	return cores
}

func tick(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-time.After(100 * time.Millisecond):
	}
	return ctx.Err()
}

func TestEveryCheckHasAFlawAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/plugins/conformance.md")
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		for kind, of := range map[string]struct {
			suite conformance.Suite
			flaws map[string]verdict
		}{
			"instance": {newCloud("none", 0).suite(t), lo.Assign(instanceFlaws, abilityFlaws, templateFlaws)},
			"elector":  {newStore("none").suite(t), electorFlaws},
			"state":    {newNetwork("none").suite(t), stateFlaws},
		} {
			checks := namesOf(run(t, of.suite))
			caught := lo.Uniq(lo.Compact(lo.MapToSlice(of.flaws, func(_ string, v verdict) string { return v.check })))
			assert.ElementsMatch(t, checks, caught, kind)
			row := "| " + kind + " | `" + strings.Join(checks, "`, `") + "` |"
			assert.True(t, strings.Contains(string(manual), row), "docs/plugins/conformance.md lacks the row\n%s", row)
		}
	})
}
