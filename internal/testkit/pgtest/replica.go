package pgtest

import (
	"os"

	"github.com/stretchr/testify/require"
)

// Replica runs a streaming replica, which reaches its primary at a host:port, such as a proxy's.
func (s *Server) Replica(through string, options Options) *Server {
	s.t.Helper()
	replica := newServer(s.t, options)
	replica.Follow(through)
	return replica
}

// Follow discards the server's data, and makes it a replica of the primary at a host:port.
func (s *Server) Follow(primary string) {
	s.t.Helper()
	s.Kill()
	require.NoError(s.t, os.RemoveAll(s.path("data")))
	s.run(Bin+"pg_basebackup", "--dbname", "postgres://postgres@"+primary, "--pgdata", "data", "--write-recovery-conf", "--checkpoint", "fast", "--no-sync")
	s.Restart()
	s.Await("SELECT status = 'streaming' FROM pg_stat_wal_receiver")
}

// Synchronize makes each commit wait for any one replica. Replicas that are made later inherit the setting.
func (s *Server) Synchronize() {
	s.t.Helper()
	s.Query("ALTER SYSTEM SET synchronous_standby_names = 'ANY 1 (*)'")
	s.Query("SELECT pg_reload_conf()")
	s.Await("SELECT current_setting('synchronous_standby_names') = 'ANY 1 (*)'")
}

// CatchUp waits until a replica has all that its primary has committed.
func (s *Server) CatchUp(primary *Server) {
	s.t.Helper()
	s.Await("SELECT pg_last_wal_replay_lsn() >= '" + primary.Query("SELECT pg_current_wal_flush_lsn()") + "'")
}

// Promote makes a replica a primary.
func (s *Server) Promote() {
	s.t.Helper()
	require.Equal(s.t, "t", s.Query("SELECT pg_promote()"))
}
