package ha_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/internal/testkit/netproxy"
	"github.com/remuda/remuda/internal/testkit/pgtest"
)

const (
	onEtcd     = "etcd"
	onPostgres = "postgres"

	leaderKey = "/remuda/demo/leader"
	formatKey = "/remuda/demo/data/ledger/format"
)

// onEachElector runs a test in which the elector matters.
func onEachElector(t *testing.T, test func(t *testing.T, elector string)) {
	t.Parallel()
	for _, elector := range []string{onEtcd, onPostgres} {
		t.Run(elector, func(t *testing.T) {
			t.Parallel()
			test(t, elector)
		})
	}
}

// store is the server behind an elector. It is also etcd or postgres, whichever is not nil.
type store struct {
	server interface {
		Proxy() *netproxy.Proxy
		Kill()
		Restart()
	}
	etcd     *etcdtest.Server
	postgres *pgtest.Server
	// title is what errors call it, and setting aims an elector block at var.store.
	title, setting string
	// leased reports whether it shows a leader, and endLease does what running out would.
	leased   func() bool
	endLease func()
}

func startStore(t testing.TB, elector string) store {
	if elector == onPostgres {
		server := pgtest.Start(t, pgtest.Options{})
		return store{
			server: server, postgres: server, title: "PostgreSQL", setting: fmt.Sprintf("url = %q", pgtest.URL("${var.store}")),
			leased: func() bool { return server.Query("SELECT expires > now() FROM remuda.clusters") == "t" },
			endLease: func() {
				require.Equal(t, "demo", server.Query("UPDATE remuda.clusters SET expires = now() RETURNING name"))
			},
		}
	}
	server := etcdtest.Start(t)
	return store{
		server: server, etcd: server, title: "etcd", setting: "endpoints = [var.store]",
		leased: func() bool {
			reply, err := server.Client().Get(t.Context(), leaderKey)
			require.NoError(t, err)
			return reply.Count > 0
		},
		endLease: func() {
			reply, err := server.Client().Delete(t.Context(), leaderKey)
			require.NoError(t, err)
			require.EqualValues(t, 1, reply.Deleted)
		},
	}
}
