//go:build chaos && linux

package chaos_test

import (
	"fmt"
	"math/rand/v2"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/pgtest"
)

// postgres is a store of a primary and a synchronous standby.
type postgres struct {
	*site
	primary, standby *pgtest.Server
}

func startPostgres(site *site) store {
	s := &postgres{site: site}
	on := func(name string) pgtest.Options {
		h := s.addStoreHost(name)
		return pgtest.Options{Endpoint: h.address + ":5432", Place: func(start func()) { s.network.on(h, start) }}
	}
	s.primary = pgtest.Start(s.t, on("postgres-0"))
	s.primary.Synchronize()
	s.standby = s.primary.Replica(s.primary.Endpoint, on("postgres-1"))
	return s
}

func (s *postgres) setting() string {
	return fmt.Sprintf("url = %q", pgtest.URL(s.primary.Endpoint, s.standby.Endpoint))
}

func (s *postgres) fail(dice *rand.Rand) (mend func()) {
	server, role := s.primary, "primary"
	if dice.IntN(3) == 0 {
		server, role = s.standby, "standby"
	}
	switch dice.IntN(3) {
	case 0:
		s.note("kill the %s", role)
		server.Kill()
		return server.Restart
	case 1:
		s.note("freeze the %s", role)
		server.Signal(syscall.SIGSTOP)
		return func() { server.Signal(syscall.SIGCONT) }
	}
	s.note("fail over to %s", s.standby.Endpoint)
	s.primary, s.standby = s.standby, s.primary
	s.standby.Kill()
	s.primary.Promote()
	return func() { s.standby.Follow(s.primary.Endpoint) }
}

func (s *postgres) ledgerSize() (keys, bytes int) {
	_, err := fmt.Sscan(s.primary.Query(`SELECT count(*) || ' ' || sum(length(key) + length(value)) FROM remuda.ledger
		WHERE encode(key, 'escape') !~ '`+growingKeys.String()+`'`), &keys, &bytes)
	require.NoError(s.t, err)
	return keys, bytes
}
