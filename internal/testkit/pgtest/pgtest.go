// Package pgtest runs Debian's PostgreSQL and PgBouncer for tests, and breaks them on request.
package pgtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/netproxy"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const (
	// Bin holds the programs of the package postgresql-15.
	Bin = "/usr/lib/postgresql/15/bin/"
	// Password is that of the user remuda, who owns the database remuda and has no other right.
	Password = "correct-horse"

	pgBouncer = "/usr/sbin/pgbouncer"
)

// URL returns what connects the user remuda to the first primary among some host:ports.
func URL(endpoints ...string) string {
	return "postgres://remuda:" + Password + "@" + strings.Join(endpoints, ",") + "/remuda?sslmode=disable"
}

// Options adjust a server.
type Options struct {
	// Endpoint is where it listens. The default is a free port of loopback.
	Endpoint string
	// Place calls start, each time, where the process should run, such as in a network namespace.
	Place func(start func())
	// Cert and Key are PEM files that make it demand TLS of the user remuda, with that same certificate.
	Cert, Key string
}

// Server is one PostgreSQL. Call its methods from the test's goroutine. It is stopped when the test ends.
type Server struct {
	Options
	home
	daemon *daemon
}

// Start runs a primary, and waits until it serves.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := newServer(t, options)
	s.run(Bin+"initdb", "--no-sync", "--username", "postgres", "--auth", "trust", "--encoding", "UTF8", "--locale", "C", "data")
	access := "host all remuda all scram-sha-256"
	if s.Cert != "" {
		access = "hostssl all remuda all scram-sha-256 clientcert=verify-ca"
	}
	s.write("data/pg_hba.conf", "host all,replication postgres all trust\n"+access+"\n")
	s.Restart()
	s.await(s.daemon, func() error { return s.try("postgres", "CREATE USER remuda PASSWORD '"+Password+"'") })
	require.NoError(t, s.try("postgres", "CREATE DATABASE remuda OWNER remuda"))
	return s
}

func newServer(t testing.TB, options Options) *Server {
	testbin.SkipIfShort(t)
	testbin.Need(t, Bin+"postgres")
	s := &Server{Options: options, home: newHome(t)}
	if s.Place == nil {
		s.Place = func(start func()) { start() }
	}
	t.Cleanup(s.Kill)
	return s
}

// Kill ends the server and its children without a checkpoint, as a crash would.
func (s *Server) Kill() { s.daemon.stop(syscall.SIGQUIT) }

// Signal signals the server and then its children, which each have a process group of their own.
func (s *Server) Signal(signal syscall.Signal) {
	s.t.Helper()
	require.NoError(s.t, s.daemon.process.Signal(signal))
	children, err := exec.Command("pgrep", "-P", strconv.Itoa(s.daemon.process.Pid)).Output()
	require.NoError(s.t, err)
	for child := range strings.FieldsSeq(string(children)) {
		pid, err := strconv.Atoi(child)
		require.NoError(s.t, err)
		_ = syscall.Kill(pid, signal) // It may just have exited.
	}
}

// Restart kills the server if it runs, starts it on the same data and waits until it serves.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	if s.Endpoint == "" {
		s.Endpoint = freeAddress(s.t)
	}
	host, port, err := net.SplitHostPort(s.Endpoint)
	require.NoError(s.t, err)
	args := []string{"-D", "data", "-h", host, "-p", port, "-k", "", "--shared_buffers=16MB", "--wal_retrieve_retry_interval=200ms"}
	if s.Cert != "" {
		cert, key := s.write("cert.pem", s.read(s.Cert)), s.write("key.pem", s.read(s.Key))
		args = append(args, "--ssl=on", "--ssl_cert_file="+cert, "--ssl_ca_file="+cert, "--ssl_key_file="+key)
	}
	s.Place(func() { s.daemon = s.spawn(Bin+"postgres", args...) })
	s.await(s.daemon, func() error { return s.try("postgres", "SELECT") })
}

// Snapshot copies the server's files, and returns a function that restarts it on that copy.
func (s *Server) Snapshot() (restore func()) {
	s.t.Helper()
	s.Kill()
	s.run("cp", "-Rp", "data", "saved")
	s.Restart()
	return func() {
		s.Kill()
		require.NoError(s.t, os.RemoveAll(s.path("data")))
		require.NoError(s.t, os.Rename(s.path("saved"), s.path("data")))
		s.Restart()
	}
}

// Query runs SQL in the database remuda as the superuser, and returns the first value of its last result, if any.
func (s *Server) Query(sql string) string {
	s.t.Helper()
	value, err := s.query("remuda", sql)
	require.NoError(s.t, err, sql)
	return value
}

// Await waits until a query gives true.
func (s *Server) Await(sql string) {
	s.t.Helper()
	s.await(s.daemon, func() error {
		if value, err := s.query("remuda", sql); err != nil || value != "t" {
			return fmt.Errorf("%s gives %q: %w", sql, value, err)
		}
		return nil
	})
}

func (s *Server) try(database, sql string) error {
	_, err := s.query(database, sql)
	return err
}

func (s *Server) query(database, sql string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, "postgres://postgres@"+s.Endpoint+"/"+database+"?sslmode=disable&connect_timeout=5")
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return "", err
	}
	if rows := results[len(results)-1].Rows; len(rows) > 0 && len(rows[0]) > 0 {
		return string(rows[0][0]), nil
	}
	return "", nil
}

// Proxy returns a new proxy to the server, which is closed when the test ends.
func (s *Server) Proxy() *netproxy.Proxy { return netproxy.New(s.t, s.Endpoint) }

// PgBouncer runs one in transaction mode, with two connections to the server, and returns its host:port.
func (s *Server) PgBouncer() string {
	s.t.Helper()
	testbin.Need(s.t, pgBouncer)
	h, endpoint := newHome(s.t), freeAddress(s.t)
	host, port, _ := net.SplitHostPort(s.Endpoint)
	_, ownPort, _ := net.SplitHostPort(endpoint)
	d := h.spawn(pgBouncer, h.write("pgbouncer.ini", fmt.Sprintf(`[databases]
remuda = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
`, host, port, ownPort, h.write("users", `"remuda" "`+Password+`"`+"\n"))))
	s.t.Cleanup(func() { d.stop(syscall.SIGKILL) })
	h.await(d, func() error {
		conn, err := net.DialTimeout("tcp", endpoint, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return endpoint
}
