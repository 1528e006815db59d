// Package etcdtest runs real etcd servers on loopback for tests, and breaks them on request.
package etcdtest

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/remuda/remuda/internal/testkit/netproxy"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const (
	startTimeout = time.Minute
	// startTries allows for another process taking a port between our choosing and etcd binding it.
	startTries = 3
)

// Debian is the program of the package etcd-server.
const Debian = "/usr/bin/etcd"

// Options adjust the servers.
type Options struct {
	// Program is an installed etcd to run in place of the pinned one.
	Program string
	// TLS makes them demand TLS and a client certificate.
	TLS *Certificates
	// Flags are added to their command lines.
	Flags []string
}

// Server is one etcd process. Call its methods from the test's goroutine. It is killed when the test ends.
type Server struct {
	// Endpoint is the host:port for clients. It stays the same across restarts.
	Endpoint string

	t       testing.TB
	program string
	dir     string
	args    []string
	tls     *tls.Config
	process *os.Process
	exited  chan struct{}
}

// Start runs a cluster of one, and waits until it serves.
func Start(t testing.TB) *Server {
	t.Helper()
	return StartCluster(t, 1, Options{})[0]
}

// StartCluster runs a cluster of the given size, and waits until every member serves.
func StartCluster(t testing.TB, size int, options Options) []*Server {
	t.Helper()
	for try := 1; ; try++ {
		servers := configure(t, size, options)
		for _, s := range servers {
			t.Cleanup(s.Kill)
			s.Launch()
		}
		err := awaitHealth(servers...)
		if err == nil {
			return servers
		}
		require.Less(t, try, startTries, err)
		for _, s := range servers {
			s.Kill()
		}
	}
}

func configure(t testing.TB, size int, options Options) []*Server {
	if options.Program == "" {
		options.Program = testbin.Etcd(t)
	}
	testbin.SkipIfShort(t)
	testbin.Need(t, options.Program)
	addresses := freeAddresses(t, 2*size)
	var members []string
	for i, peer := range addresses[size:] {
		members = append(members, fmt.Sprintf("m%d=http://%s", i, peer))
	}
	servers := make([]*Server, size)
	for i := range servers {
		s := &Server{Endpoint: addresses[i], t: t, program: options.Program, dir: t.TempDir()}
		if certs := options.TLS; certs != nil {
			s.tls = certs.clientConfig(t)
			s.args = []string{"--cert-file", certs.Cert, "--key-file", certs.Key, "--trusted-ca-file", certs.CA, "--client-cert-auth"}
		}
		peer := "http://" + addresses[size+i]
		s.args = slices.Concat(s.args, []string{
			"--name", fmt.Sprintf("m%d", i), "--data-dir", s.DataDir(), "--log-level", "warn",
			"--listen-client-urls", s.url(), "--advertise-client-urls", s.url(),
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--initial-cluster", strings.Join(members, ","),
		}, options.Flags)
		servers[i] = s
	}
	return servers
}

func freeAddresses(t testing.TB, count int) []string {
	addresses := make([]string, count)
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		addresses[i] = listener.Addr().String()
	}
	return addresses
}

// DataDir returns where the server keeps all that it stores.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "data") }
func (s *Server) logFile() string { return filepath.Join(s.dir, "etcd.log") }

func (s *Server) url() string {
	if s.tls != nil {
		return "https://" + s.Endpoint
	}
	return "http://" + s.Endpoint
}

// Launch starts a killed server without waiting for it, as a member that lacks a majority needs.
func (s *Server) Launch() {
	s.t.Helper()
	log, err := os.Create(s.logFile())
	require.NoError(s.t, err)
	defer log.Close()
	cmd := exec.Command(s.program, s.args...)
	cmd.Env = []string{} // The developer's ETCD_* variables would clash with the flags.
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(s.t, cmd.Start())
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
}

func awaitHealth(servers ...*Server) error {
	deadline := time.After(startTimeout)
	for _, s := range servers {
		for !s.healthy() {
			select {
			case <-time.After(20 * time.Millisecond):
				continue
			case <-s.exited:
			case <-deadline:
			}
			log, _ := os.ReadFile(s.logFile())
			return fmt.Errorf("etcd at %s did not come up:\n%s", s.Endpoint, log)
		}
	}
	return nil
}

func (s *Server) healthy() bool {
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{TLSClientConfig: s.tls.Clone(), DisableKeepAlives: true}}
	reply, err := client.Get(s.url() + "/health")
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}

// Kill ends the process as kill -9 does.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // It may be dead already.
		<-s.exited
	}
}

// Restart kills the server if it runs, starts it on the same data and waits until it serves.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.Launch()
	require.NoError(s.t, awaitHealth(s))
}

// Wipe restarts a cluster of one without its data.
func (s *Server) Wipe() {
	s.t.Helper()
	s.Kill()
	require.NoError(s.t, os.RemoveAll(s.DataDir()))
	s.Restart()
}

// Snapshot copies the data of a cluster of one, and returns a function that restarts it on that copy.
func (s *Server) Snapshot() (restore func()) {
	s.t.Helper()
	saved := filepath.Join(s.t.TempDir(), "data")
	s.Kill()
	require.NoError(s.t, os.CopyFS(saved, os.DirFS(s.DataDir())))
	s.Restart()
	return func() {
		s.Kill()
		require.NoError(s.t, os.RemoveAll(s.DataDir()))
		require.NoError(s.t, os.Rename(saved, s.DataDir()))
		s.Restart()
	}
}

// Freeze stops the process, and leaves its connections open.
func (s *Server) Freeze() { require.NoError(s.t, s.process.Signal(syscall.SIGSTOP)) }

// Thaw undoes Freeze.
func (s *Server) Thaw() { require.NoError(s.t, s.process.Signal(syscall.SIGCONT)) }

// Client returns a client of this member alone, which is closed when the test ends.
func (s *Server) Client() *clientv3.Client {
	s.t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.url()}, TLS: s.tls, Logger: zap.NewNop()})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Leads reports whether this member is etcd's own leader.
func (s *Server) Leads() bool {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), startTimeout)
	defer cancel()
	status, err := s.Client().Status(ctx, s.url())
	require.NoError(s.t, err)
	return status.Leader == status.Header.MemberId
}

// Proxy cuts one client off from a server.
type Proxy = netproxy.Proxy

// Proxy returns a new proxy to the server, which is closed when the test ends.
func (s *Server) Proxy() *Proxy { return netproxy.New(s.t, s.Endpoint) }
