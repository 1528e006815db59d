package api

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

const connectTimeout = 5 * time.Second

// Listen opens the API's port. With no certificate it refuses any address but loopback, since whoever
// overhears the token can run commands on the leader.
func Listen(address, certFile, keyFile string, log hclog.Logger) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q, which should be HOST:PORT: %w", address, err)
	}
	var config *tls.Config
	switch {
	case (certFile == "") != (keyFile == ""):
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	case certFile != "":
		current, err := reloading(log, newPairParser(), certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("loading the certificate %s and key %s: %w", certFile, keyFile, err)
		}
		config = &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return new(current()), nil },
			NextProtos:     []string{"h2", "http/1.1"},
		}
	case !resolved.IP.IsLoopback():
		return nil, fmt.Errorf("%s is not a loopback address, so the API needs TLS: pass --tls-cert and --tls-key", address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if config != nil {
		return tls.NewListener(listener, config), nil
	}
	return listener, nil
}

// newPairParser returns a parser of a certificate and its key that, after its first, takes only one that is valid now.
func newPairParser() func(contents [][]byte) (tls.Certificate, error) {
	first := true
	return func(contents [][]byte) (tls.Certificate, error) {
		pair, err := tls.X509KeyPair(contents[0], contents[1])
		if now := time.Now(); err == nil && !first && (now.Before(pair.Leaf.NotBefore) || now.After(pair.Leaf.NotAfter)) {
			err = fmt.Errorf("the certificate is valid only from %s to %s", pair.Leaf.NotBefore.Format(time.RFC3339), pair.Leaf.NotAfter.Format(time.RFC3339))
		}
		first = false
		return pair, err
	}
}

// NormalizeAddress turns a URL or HOST:PORT into the URL of an API that may be sent the token.
func NormalizeAddress(address string) (string, error) {
	parsed, err := parseAddress(address)
	if err != nil {
		return "", err
	}
	return parsed.String(), nil
}

// parseAddress gives a bare HOST:PORT the scheme that a core there would have by default.
func parseAddress(address string) (*url.URL, error) {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	bare := !strings.Contains(address, "://")
	text := address
	if bare {
		text = "https://" + address
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" ||
		parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return nil, fmt.Errorf("%q is not a core's address, such as http://127.0.0.1:7460", address)
	}
	// HTTP_PROXY exempts localhost only in lower case, and a proxy would be sent the token unencrypted.
	if strings.EqualFold(parsed.Hostname(), "localhost") {
		parsed.Host = strings.ToLower(parsed.Host)
	}
	loopback := parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()
	if bare && loopback {
		parsed.Scheme = "http"
	}
	if parsed.Scheme == "http" && !loopback {
		return nil, fmt.Errorf("%s would carry the token off this host unencrypted; use https", address)
	}
	return parsed, nil
}

// transport trusts the system's roots and those in a file, which it reads again when that changes.
type transport struct{ current func() *http.Transport }

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	return t.current().RoundTrip(r)
}

func (t *transport) CloseIdleConnections() { t.current().CloseIdleConnections() }

func newTransport(caFile string, log hclog.Logger) (*transport, error) {
	plain := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     time.Minute,
	}
	if caFile == "" {
		return &transport{func() *http.Transport { return plain }}, nil
	}
	current, err := reloading(log, func(contents [][]byte) (*http.Transport, error) {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("reading the system's certificates: %w", err)
		}
		if !roots.AppendCertsFromPEM(contents[0]) {
			return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
		}
		trusting := plain.Clone()
		trusting.TLSClientConfig = &tls.Config{RootCAs: roots}
		return trusting, nil
	}, caFile)
	if err != nil {
		return nil, fmt.Errorf("reading the CA certificate: %w", err)
	}
	return &transport{current}, nil
}

// traceConnection notes whether a request got a connection. One that did not has changed nothing.
func traceConnection(ctx context.Context) (context.Context, *atomic.Bool) {
	connected := new(atomic.Bool)
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	return httptrace.WithClientTrace(ctx, trace), connected
}

func explainTLS(err error) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w (name its CA with --ca-cert)", err)
	}
	return err
}
