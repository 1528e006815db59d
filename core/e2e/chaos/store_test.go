//go:build chaos && linux

package chaos_test

import (
	"math/rand/v2"
	"regexp"
)

// growingKeys are the audit trail's. It is meant to grow, up to a limit that a run does not reach.
var growingKeys = regexp.MustCompile(`(^|/)(audit|autoscale)/`)

// store is what an elector keeps its lease and ledger in.
type store interface {
	// setting aims an elector block at it.
	setting() string
	// fail deals it a fault.
	fail(dice *rand.Rand) (mend func())
	// ledgerSize measures what the cores keep in it, less growingKeys.
	ledgerSize() (keys, bytes int)
}

var stores = map[string]func(*site) store{"etcd": startEtcd, "postgres": startPostgres}

func (s *site) addStoreHost(name string) host {
	h := s.network.add(name)
	s.storeHosts = append(s.storeHosts, h)
	return h
}
