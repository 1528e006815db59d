package conformance_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/internal/conformance"
)

var electorFlaws = map[string]verdict{
	"none":                        {},
	"is slow to commit":           {},
	"refuses huge values":         {},
	"waits out an inherited term": {},

	"elects two":                      {"leader", "a second core won"},
	"does not wait its turn":          {"leader", "instead of waiting"},
	"promises no time":                {"leader", "extended the term by 0s"},
	"counts terms by itself":          {"terms", "followed the term"},
	"resigns any term":                {"resign", "resigning the old term"},
	"resigns only to itself":          {"resign", "waited out the lease"},
	"renews a resigned term":          {"resign", "after it was resigned"},
	"takes no lock":                   {"races", ""},
	"renews by itself":                {"expiry", "went unrenewed"},
	"overstates its lease":            {"expiry", "promised 10s"},
	"extends nothing":                 {"expiry", "promised 10s"},
	"renews a lapsed term":            {"expiry", "had run out could be renewed"},
	"never says nobody":               {"observe", "gave up waiting"},
	"drops the address":               {"observe", "Address:http"},
	"hangs when cancelled":            {"cancel", "did not return after its context ended"},
	"stays in the queue":              {"cancel", "waited out the lease"},
	"truncates commits":               {"ledger", "Read returned"},
	"sorts as people do":              {"ledger", "Read returned"},
	"deletes by prefix":               {"ledger", "Read returned"},
	"accepts an old term":             {"fencing", "Commit accepted a term that nobody has won"},
	"refuses vaguely":                 {"fencing", "not elector.ErrDeposed"},
	"serves another's term":           {"fencing", "a term that another core holds"},
	"cuts keys":                       {"sizes", "Read returned"},
	"takes no large message":          {"sizes", "larger than max"},
	"rewrites what it read":           {"parallel", "Read returned"},
	"writes key by key":               {"atomic", "a part of a commit that was under way"},
	"checks the term only at first":   {"atomic", "after its term had ended"},
	"checks the term only afterwards": {"atomic", "ErrDeposed took effect"},
	"hides that it was deposed":       {"atomic", "though it had succeeded"},
	"mixes clusters":                  {"clusters", "elected nobody"},
	"shares a ledger among clusters":  {"clusters", "of the first one's ledger"},
	"does not resign when it stops":   {"stop", "waited out the lease"},
	"erases the ledger at start":      {"restart", "Read returned 0 entries"},
	"clears the lock at start":        {"restart", "ended the leader's term"},
	"writes key by key, under a lock": {"crash", "a part of a commit whose plugin was killed"},
}

func TestElectorFlawsAreExplained(t *testing.T) {
	eachFlaw(t, electorFlaws, func(t *testing.T, flaw string, verdict verdict) {
		s := newStore(flaw)
		verdict.expect(t, s.suite(t))
		assert.Equal(t, map[string][]byte{bystander: {1}}, s.home.ledger)
		if flaw != "resigns only to itself" && flaw != "promises no time" { // which leave no way to tidy up
			assert.Zero(t, s.home.leader())
		}
	})
}

func TestAnElectorMayServeOnlyOneCore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newStore("none").start(conformance.Seat{})
		verdict{}.expect(t, conformance.ElectorSuite(b, b))
	})
}

func TestAWrongPasswordIsNotBlamedOnARule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := run(t, newStore("has a wrong password").suite(t))
		assert.EqualError(t, results[0].Err, "the first Campaign failed: wrong password\nCheck the settings and credentials, and that the platform answers")
	})
}

func TestASlowMachineIsNotBlamedOnARule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore("none")
		s.stalls = 2
		verdict{}.expect(t, s.suite(t))
		assert.Zero(t, s.stalls)

		s.stalls = 100
		var failed []conformance.Result
		for _, result := range run(t, s.suite(t)) {
			if result.Err != nil {
				failed = append(failed, result)
				assert.ErrorContains(t, result.Err, "could not be checked, because no Renew")
				assert.NotContains(t, result.Err.Error(), "The rule")
			}
		}
		assert.Equal(t, []string{"ledger"}, namesOf(failed))
	})
}

func TestASlowHandoverIsNotTakenForALeaseThatWasWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := run(t, newStore("is slow to stop").suite(t))
		stop := results[slices.Index(namesOf(results), "stop")]
		assert.ErrorContains(t, stop.Err, "could not be checked, because renewing and ending a term took 10s")
	})
}
