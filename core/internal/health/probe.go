package health

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/hooks"
)

const (
	// maxHeaderBytes bounds the headers of a reply.
	maxHeaderBytes = 64 << 10
	// maxQuoteBytes is the longest body or line of output that a failure quotes. A longer one is left
	// out whole, since a cut could split a secret and so hide it from scrubbing.
	maxQuoteBytes = 300
)

// probe runs the target's check once, and returns why it failed.
func probe(ctx context.Context, dir string, target Target) error {
	check := target.Check
	target.Port = cmp.Or(check.Port, target.Port)
	if len(check.Command) > 0 {
		return probeCommand(ctx, dir, target)
	}
	// Dialling with no address would reach this host, and take its health for the instance's.
	if target.Address == "" {
		return errors.New("the instance has no address to probe")
	}
	if target.Port == 0 {
		return errors.New("the instance has no port of its own; set port in the health block")
	}

	ctx, cancel := context.WithTimeout(ctx, check.Timeout.Std())
	defer cancel()
	endpoint := net.JoinHostPort(target.Address, strconv.Itoa(target.Port))
	var err error
	if check.TCP {
		err = probeTCP(ctx, endpoint)
	} else {
		err = probeHTTP(ctx, endpoint, check)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer within %s", endpoint, check.Timeout)
	}
	return err
}

func probeCommand(ctx context.Context, dir string, target Target) error {
	subject := hooks.Subject{
		Group: target.Group, Member: target.Member, InstanceID: target.Ref.ID, Address: target.Address, Port: target.Port,
	}
	output, err := command.Run(ctx, command.Command{
		Argv: target.Check.Command, Dir: dir, Env: subject.Environ(), Timeout: target.Check.Timeout.Std(),
	})
	if err == nil {
		return nil
	}
	text := strings.TrimSpace(output.Combined)
	return quoting(err, text[strings.LastIndexByte(text, '\n')+1:])
}

func probeTCP(ctx context.Context, endpoint string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", endpoint)
	if err == nil {
		conn.Close()
	}
	return err
}

// probeHTTP uses a bare transport, which follows no redirect, knows no proxy and keeps no connection.
func probeHTTP(ctx context.Context, endpoint string, check *fleet.HealthCheck) error {
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes}
	defer transport.CloseIdleConnections() // This also ends a dial that outlived the request.
	scheme := "http"
	if check.TLS != nil {
		config, err := tlsConfig(check.TLS)
		if err != nil {
			return err
		}
		scheme, transport.TLSClientConfig = "https", config
	}

	url := scheme + "://" + endpoint + "/" + strings.TrimPrefix(check.HTTP, "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "remuda-health")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxQuoteBytes+1)) // The status is reason enough.
	return quoting(fmt.Errorf("%s answered HTTP %d", endpoint, response.StatusCode), string(body))
}

func tlsConfig(settings *fleet.ProbeTLS) (*tls.Config, error) {
	config := &tls.Config{ServerName: settings.ServerName, InsecureSkipVerify: settings.SkipVerify}
	if settings.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(settings.CA)) {
			return nil, errors.New("the health block's ca holds no PEM certificate")
		}
	}
	return config, nil
}

// quoting adds the instance's own words to a failure, as one line of printable text.
func quoting(err error, words string) error {
	if len(words) > maxQuoteBytes || strings.TrimSpace(words) == "" {
		return err
	}
	printable := strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return ' '
	}, words)
	return fmt.Errorf("%w: %s", err, strings.TrimSpace(printable))
}
