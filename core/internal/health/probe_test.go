package health

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestProbes(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.RequestURI {
		case "/ok?deep=1":
			w.WriteHeader(http.StatusNoContent)
		case "/moved":
			http.Redirect(w, r, "/ok?deep=1", http.StatusFound)
		case "/hints":
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusOK)
		case "/endless":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "/headers":
			w.Header().Set("Padding", strings.Repeat("x", maxHeaderBytes))
		case "/cookie":
			w.Header().Set("Padding", strings.Repeat("x", maxHeaderBytes/2))
		case "/cut":
			panic(http.ErrAbortHandler)
		case "/a%20b":
			http.Error(w, fmt.Sprintln(r.Method, r.Proto, r.Host, r.Header), http.StatusTeapot)
		case "/hang":
			<-r.Context().Done()
		case "/huge":
			http.Error(w, strings.Repeat("x", 1<<20), http.StatusInternalServerError)
		default:
			http.Error(w, "warming\x1bup", http.StatusServiceUnavailable)
		}
	})
	plain, secure := httptest.NewServer(handler), httptest.NewUnstartedServer(handler)
	defer plain.Close()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	port := func(s *httptest.Server) int { return s.Listener.Addr().(*net.TCPAddr).Port }
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	named := func(host string) fleet.HealthCheck {
		return fleet.HealthCheck{HTTP: "/ok?deep=1", Port: port(secure), TLS: &fleet.ProbeTLS{CA: ca}, Headers: map[string]string{"Host": host}}
	}
	https := func(settings fleet.ProbeTLS) fleet.HealthCheck {
		return fleet.HealthCheck{HTTP: "/ok?deep=1", Port: port(secure), TLS: &settings}
	}
	run := func(check fleet.HealthCheck, address string, port int) error {
		if check.Timeout == 0 {
			check.Timeout = fleet.Duration(time.Minute)
		}
		return probe(t.Context(), command.In(t.TempDir()), Target{Ref: fleet.Ref{ID: "i-1"}, Group: "db", Member: "a", Address: address, Port: port, Check: &check})
	}

	for name, test := range map[string]struct {
		check   fleet.HealthCheck
		failure string
	}{
		"2xx":           {check: fleet.HealthCheck{HTTP: "/ok?deep=1"}},
		"5xx":           {fleet.HealthCheck{HTTP: "/"}, "HTTP 503: warming up$"},
		"redirect":      {fleet.HealthCheck{HTTP: "/moved"}, "HTTP 302"},
		"long body":     {fleet.HealthCheck{HTTP: "/huge"}, "HTTP 500$"},
		"no answer":     {fleet.HealthCheck{HTTP: "/hang", Timeout: fleet.Duration(20 * time.Millisecond)}, "did not answer within 20ms"},
		"1xx, then 2xx": {check: fleet.HealthCheck{HTTP: "/hints"}},
		"endless body":  {check: fleet.HealthCheck{HTTP: "/endless"}},
		"long headers":  {check: fleet.HealthCheck{HTTP: "/cookie"}},
		"huge headers":  {fleet.HealthCheck{HTTP: "/headers"}, "more than 64 KiB of headers"},
		"cut off":       {fleet.HealthCheck{HTTP: "/cut"}, "EOF"},
		"the request":   {fleet.HealthCheck{HTTP: "/a b"}, `GET HTTP/1.1 127.0.0.1:\d+ map\[Connection:\[close\] User-Agent:\[remuda-health\]\]$`},
		"headers": {
			fleet.HealthCheck{HTTP: "/a b", Headers: map[string]string{"host": "shop.test", "x-key": "a b", "User-Agent": "mine"}},
			`GET HTTP/1.1 shop.test map\[Connection:\[close\] User-Agent:\[mine\] X-Key:\[a b\]\]$`,
		},
		"Host as name":   {named("other.test:8443"), "not other.test$"},
		"Host verified":  {check: named("example.com")},
		"own CA":         {check: https(fleet.ProbeTLS{CA: ca})},
		"unverified":     {check: https(fleet.ProbeTLS{SkipVerify: true})},
		"unknown CA":     {https(fleet.ProbeTLS{}), "certificate"},
		"wrong name":     {https(fleet.ProbeTLS{CA: ca, ServerName: "other.test"}), "not other.test"},
		"bad CA":         {https(fleet.ProbeTLS{CA: "x"}), "no PEM"},
		"TCP":            {check: fleet.HealthCheck{TCP: true}},
		"command passes": {check: fleet.HealthCheck{Command: []string{"true"}}},
		"command fails": {
			fleet.HealthCheck{Command: []string{"sh", "-c", "echo first; echo $REMUDA_GROUP $REMUDA_MEMBER $REMUDA_INSTANCE_ID $REMUDA_PORT; exit 1"}},
			fmt.Sprintf("exit status 1: db a i-1 %d$", port(plain)),
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := run(test.check, "127.0.0.1", port(plain))
			if test.failure == "" {
				require.NoError(t, err)
			} else {
				require.Error(t, err)
				require.Regexp(t, test.failure, err.Error())
			}
		})
	}

	require.ErrorAs(t, run(fleet.HealthCheck{Command: []string{"./absent"}}, "", 0), new(faultyCheck))
	require.NotErrorAs(t, run(fleet.HealthCheck{Command: []string{"false"}}, "", 0), new(faultyCheck))
	tcp := fleet.HealthCheck{TCP: true}
	require.ErrorContains(t, run(tcp, "", port(plain)), "no address")
	require.ErrorContains(t, run(tcp, "127.0.0.1", 0), "set port")
	plain.Close()
	require.ErrorContains(t, run(tcp, "127.0.0.1", port(plain)), "refused")
}

func TestAProbeEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() }))
	defer server.Close()
	check := &fleet.HealthCheck{HTTP: "/", Port: server.Listener.Addr().(*net.TCPAddr).Port, Timeout: fleet.Duration(time.Hour)}
	require.ErrorIs(t, probe(ctx, nil, Target{Address: "127.0.0.1", Check: check}), net.ErrClosed)
}

func TestATimeoutThatTheCoreNoticedLateIsNoFailure(t *testing.T) {
	timeout := fleet.Duration(5 * time.Second)
	require.NotErrorIs(t, timedOut("a:1", timeout, 300*ms), ErrNotMade)
	require.ErrorIs(t, timedOut("a:1", timeout, 2*time.Second), ErrNotMade)
}

func TestAProbeWithoutADescriptorIsNotMade(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: limit.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	for _, check := range []fleet.HealthCheck{{TCP: true}, {HTTP: "/"}, {Command: []string{"true"}}} {
		check.Port, check.Timeout = server.Listener.Addr().(*net.TCPAddr).Port, fleet.Duration(time.Minute)
		err := probe(t.Context(), command.Run, Target{Address: "127.0.0.1", Check: &check})
		require.ErrorIs(t, err, ErrNotMade)
		require.EqualError(t, err, "the core could not make a probe: too many open files")
	}
}
