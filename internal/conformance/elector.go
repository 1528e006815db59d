package conformance

import (
	"github.com/remuda/remuda/sdk/elector"
)

// ElectorSuite checks the providers of two cores, but for the rules about restarts.
func ElectorSuite(first, second elector.Provider) Suite {
	return ElectorSuiteOn(readyMade(first, second))
}

// ElectorSuiteOn is ElectorSuite with every rule. It takes two cores, and for a while starts one of another cluster.
func ElectorSuiteOn(cores *Cores[elector.Provider]) Suite {
	in := func(run func(*election)) func(*trial) {
		return func(t *trial) { run(newElection(t, cores)) }
	}
	return Suite{checks: []check{
		{"leader", "", 0, in((*election).checkLeader),
			"While a term lasts, any other Campaign waits. Two leaders would both create and destroy instances."},
		{"terms", "leader", 0, in((*election).checkTerms),
			"Each term is larger than every earlier one, whichever core wins it. That is how a stale leader is told from its successor."},
		{"resign", "terms", 0, in((*election).checkResign),
			"Resign ends its own term at once, so that another core need not wait out the lease. It is a success that changes nothing for a term that has ended."},
		{"races", "resign", 0, in((*election).checkRaces),
			"Of cores that campaign at the same moment only one wins, so looking for a leader and claiming the lead are one step in the store. All cores campaign together when a leader goes."},
		{"expiry", "resign", 0, in((*election).checkExpiry),
			"Renew extends a term, and one that is not renewed ends, but not before the time that Renew returned. The leader acts until then, and a frozen one must be replaced."},
		{"observe", "resign", 0, in((*election).checkObserve),
			"Observe emits the present leader and then each change, one call at a time, with the zero Leader when nobody leads. Followers send commands where it says."},
		{"cancel", "resign", 0, in((*election).checkCancel),
			"A call returns soon after its context ends, and a Campaign that is cancelled gives up its place. A core that is stopping must not be elected."},
		{"ledger", "resign", 0, in((*election).checkLedger),
			"Commit applies all of its changes however many there are, and Read returns those of this and earlier terms, in the order of the keys' bytes. A successor knows only what it reads."},
		{"fencing", "ledger", 0, in((*election).checkFencing),
			"Commit, Read and Renew return elector.ErrDeposed for any term but the present one, or for one that another provider holds, and change nothing. A deposed leader may wake at any time, and only this stops it from overwriting its successor's ledger."},
		{"sizes", "fencing", 0, in((*election).checkSizes),
			"A key may have elector.MaxKeyBytes, and a value holds a template of 1 MiB. A value is never split, so a plugin takes messages above gRPC's usual limit of 4 MiB."},
		{"parallel", "ledger", 0, in((*election).checkParallel),
			"Commits and renewals may come at the same moment, and none is lost. The core commits for all of its groups at once."},
		{"atomic", "fencing", 0, in((*election).checkAtomic),
			"Commit applies all of its changes or none, even if it is cancelled or its term ends meanwhile, and no Read sees a part. Half of a commit is a ledger that no core ever wrote."},
		{"clusters", "ledger", 0, in((*election).checkClusters),
			"Clusters that share a store each have a leader and a ledger of their own, by Env.Cluster. Otherwise one would take over the other's groups."},
		{"stop", "resign", 0, in((*election).checkStop),
			"A plugin ends when it is asked to, and resigns first. Otherwise each restart of a leader costs a lease without one."},
		{"restart", "fencing", 0, in((*election).checkRestart),
			"Starting a plugin disturbs no leader. The ledger and the count of terms outlive every process, but a term does not outlive its own. After a power cut the ledger is all that is left."},
		{"crash", "atomic restart", 0, in((*election).checkCrash),
			"A commit that kill -9 cuts short is applied whole or not at all, and one that succeeded is kept. So it is one transaction, or is staged and then switched to in one."},
	}}
}
