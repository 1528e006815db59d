package conformance

import (
	"github.com/remuda/remuda/sdk/state"
)

// StateSuite checks a state provider and its peers, but for the rule about restarts.
func StateSuite(provider state.Provider, peers ...state.Provider) Suite {
	return StateSuiteOn(readyMade(append([]state.Provider{provider}, peers...)...))
}

// StateSuiteOn is StateSuite with every rule. It takes one core or more, and restarts the last.
func StateSuiteOn(cores *Cores[state.Provider]) Suite {
	in := func(run func(replicas)) func(*trial) {
		return func(t *trial) {
			r := replicas{trial: t, cores: cores, prefix: "conformance/" + randomHex(8) + "/"}.current()
			t.cleanUp("the records under "+r.prefix, r.sweep)
			run(r)
		}
	}
	return Suite{checks: []check{
		{"snapshot", "", 0, in(replicas.checkSnapshot),
			"Snapshot returns exactly the records under its prefix, in the order of the keys' bytes, with this core's own writes at once and a version that rises with each change."},
		{"delete", "snapshot", 0, in(replicas.checkDelete),
			"Delete removes the keys that it names and no others, an absent key is a success, and a key can be put again. A record that lingers sends traffic to a dead node."},
		{"sizes", "snapshot", 0, in(replicas.checkSizes),
			"A write may hold thousands of records, a key with the longest names, and a value of 1 MiB. A large group's nodes are put at once."},
		{"races", "snapshot", 0, in(replicas.checkRaces),
			"Writes may come at the same moment and none is lost, and a snapshot shows one moment. The core publishes all of its groups at once."},
		{"watch", "delete", 0, in(replicas.checkWatch),
			"Watch emits every record under its prefix, even if there is none, and then each change, even one that comes as it begins. It emits one call at a time, with rising versions and no key twice in an update. Discovery is built from it."},
		{"slow-watcher", "watch", 0, in(replicas.checkSlowWatcher),
			"A slow watcher delays no write, and still catches up with the latest of each key."},
		{"cancel", "snapshot", 0, in(replicas.checkCancel),
			"A call returns soon after its context ends, with an error unless it did all of its work. A core that is stopping waits for its calls."},
		{"convergence", "watch", 0, in(replicas.checkConvergence),
			"Some time after writes stop, all cores hold the same records, deletes included, whichever core wrote them. Any core may be asked what is."},
		{"restart", "convergence", 0, in(replicas.checkRestart),
			"A plugin ends when it is asked to. One that was stopped or killed may have lost records, but comes to agree with its peers again, and its new writes replace its old ones. Cores are restarted one by one."},
	}}
}
