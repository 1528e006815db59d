package conformance_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/conformance"
)

var instanceFlaws = map[string]verdict{
	"none":                  {},
	"cannot watch":          {},
	"fresher by ID":         {},
	"has no tokens":         {},
	"refuses overlong tags": {},

	"has no tokens, and is throttled halfway": {},
	"is throttled after one ID":               {},

	"has no scope":          {"info", "has no Scope"},
	"learns its batch late": {"info", "Info changed"},
	"loses replies":         {"create", "connection reset"},
	"starts one too many":   {"create", "but left the instances"},
	"tags afterwards":       {"create", "a List during Create"},
	"returns no ID":         {"create", "returned the IDs"},
	"invents a state":       {"create", `unknown state "booting"`},

	"has no tokens, and launches when throttled":        {"create", "but left the instances"},
	"has no tokens, and hides the half that it started": {"create", `returned [], but left the instances ["i-02-01"]`},

	"fresher by ID, and late by tag":       {"lag", "the list lag of 2s that Info declares had passed"},
	"understates its lag":                  {"lag", "the list lag of 1s that Info declares had passed"},
	"destroys a neighbour":                 {"destroy", "also removed"},
	"cannot destroy twice":                 {"destroy", "already deleted"},
	"reuses IDs":                           {"destroy", "of a destroyed one"},
	"takes the new for absent":             {"early-destroy", "as soon as Create returned"},
	"refuses absent IDs":                   {"absent", "no such machine"},
	"refuses malformed IDs":                {"absent", "malformed ID"},
	"stops at an absent ID":                {"absent", "to be gone; List still shows [\"i-"},
	"lowercases tags":                      {"tags", "but it was given"},
	"cuts tags at 63 characters":           {"tags", "remuda-revision"},
	"cuts the longest names":               {"tags", "remuda-cluster"},
	"replaces dots":                        {"tags", "remuda-member"},
	"ignores the tag filter":               {"filter", "but should have returned"},
	"takes a star for a wildcard":          {"filter", "web*"},
	"lists only its first page":            {"pages", "showed 6 of 8 instances"},
	"lists the end of a page twice":        {"pages", "in 9 entries"},
	"overstates its batch":                 {"pages", "too many"},
	"shares a request among calls":         {"races", "but it was given"},
	"duplicates":                           {"tokens", "when it was repeated at once"},
	"forgets tokens":                       {"tokens", "after they were destroyed"},
	"takes no lock on a token":             {"tokens", "but left the instances"},
	"hangs when cancelled":                 {"cancel", "did not return after its context ended"},
	"lists a part when cancelled":          {"cancel", "returned no error"},
	"starts nothing when cancelled":        {"cancel", "says that capacity ran out"},
	"has a scope for each process":         {"scope", "after a restart"},
	"does not stop":                        {"restart", "still running"},
	"destroys its machines when it stops":  {"restart", "since the plugin was stopped"},
	"reuses an ID after a restart":         {"restart", "of an earlier one"},
	"keeps tokens in memory":               {"replay", "repeated after a restart"},
	"saves tokens only when it is stopped": {"replay", "repeated after a restart"},
	"keeps tokens in its data folder":      {"failover", "repeated by another core"},
	"records tokens afterwards":            {"crash", "but left the instances"},
	"begins a watch with a list":           {"watch", "began by emitting"},
	"never emits Gone":                     {"watch", "the instance as gone"},
	"watches the whole cluster":            {"watch", "which its filter does not select"},
	"emits from two goroutines":            {"watch", "before it had returned"},
	"retags the whole launch":              {"retag", "changed the tags of"},
	"drops the other tags":                 {"retag", "remuda-launch"},
	"cannot drain the absent":              {"finish", "panic: no such machine"},
	"cannot retire":                        {"retire", "whose instance is gone failed"},
	"cannot retire twice":                  {"retire", "retired before failed"},
	"retires by prefix":                    {"retire", "removed the instance of db-10"},
}

func TestInstanceFlawsAreExplained(t *testing.T) {
	eachFlaw(t, instanceFlaws, func(t *testing.T, flaw string, verdict verdict) {
		c := newCloud(flaw, 2*time.Second)
		verdict.expect(t, c.suite(t))
		assert.Equal(t, []string{bystander}, c.living(), "it cleans up its own, and only its own")
	})
}

func TestNoMoreInstancesExistThanAllowed(t *testing.T) {
	for allowed, want := range map[int]int{0: 4, 1: 1, 2: 2, 3: 3, 25: 25} {
		t.Run(fmt.Sprint(allowed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newCloud("none", time.Second)
				suite := c.suite(t)
				suite.MaxInstances = allowed
				verdict{}.expect(t, suite)
				assert.Equal(t, want, c.peak)
			})
		})
	}
}

func TestWhatIsNotCheckedIsSaidToBeSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		skipped := func(suite conformance.Suite) map[string]string {
			why := map[string]string{}
			for _, result := range run(t, suite) {
				why[result.Check] = result.Skipped
			}
			return why
		}
		readyMade := skipped(conformance.InstanceSuite(newCloud("none", 0), struct{}{}))
		assert.Contains(t, readyMade["pages"], "--instances")
		assert.Contains(t, readyMade["replay"], "cannot start another")
		assert.Contains(t, readyMade["crash"], "remuda plugin test")
		assert.Equal(t, "it rests on tokens, which failed", skipped(newCloud("duplicates", 0).suite(t))["crash"])
	})
}

func TestWrongCredentialsAreNotBlamedOnARule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCloud("has wrong credentials", time.Second)
		results := run(t, c.suite(t))
		require.EqualError(t, results[0].Err, "the first List failed: bad key\nCheck the settings and credentials, and that the platform answers")
		for _, result := range results[1:] {
			assert.NoError(t, result.Err, result.Check)
		}
		assert.Len(t, c.machines, 1, "it launches nothing that it could not find again")
	})
}

func TestInterruptedRunCleansUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCloud("none", time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		require.ErrorIs(t, conformance.InstanceSuite(c, struct{}{}).Run(ctx, func(conformance.Result) {}), context.DeadlineExceeded)
		assert.Greater(t, len(c.machines), 1)
		assert.Equal(t, []string{bystander}, c.living())
	})
}
