package health

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// maxHeaderBytes bounds the headers of a reply.
const maxHeaderBytes = 64 << 10

var probeHeader = http.Header{"User-Agent": {"remuda-health"}}

// buffers are small, since each probe that hangs holds a pair.
var buffers = sync.Pool{New: func() any {
	return bufio.NewReadWriter(bufio.NewReaderSize(nil, 1024), bufio.NewWriterSize(nil, 512))
}}

// probeNetwork makes a TCP, HTTP or HTTPS probe on a connection of its own. It does without an http.Transport,
// which would add three goroutines to each, and nothing that is wanted: no proxy, redirect or reuse.
func probeNetwork(ctx context.Context, endpoint string, check *fleet.HealthCheck, deadline time.Time) error {
	dialer := net.Dialer{Deadline: deadline, KeepAlive: -1}
	socket, err := dialer.DialContext(ctx, "tcp", endpoint)
	if err != nil {
		return err
	}
	defer socket.Close()
	if check.TCP {
		return nil
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	if err := socket.SetDeadline(deadline); err != nil {
		return err
	}
	if check.TLS == nil {
		return get(socket, endpoint, check)
	}
	config, err := tlsConfig(check, endpoint)
	if err != nil {
		return err
	}
	secure := tls.Client(socket, config)
	if err := secure.Handshake(); err != nil {
		return err
	}
	defer secure.Close()
	return get(secure, endpoint, check)
}

// get asks for a check's path, and returns an error unless the answer is 2xx.
func get(conn net.Conn, endpoint string, check *fleet.HealthCheck) error {
	request, err := http.NewRequest(http.MethodGet, "http://"+endpoint+"/"+strings.TrimPrefix(check.HTTP, "/"), nil)
	if err != nil {
		return err
	}
	if request.Header, request.Close = probeHeader, true; len(check.Headers) > 0 {
		request.Header = probeHeader.Clone()
		for name, value := range check.Headers {
			request.Header.Set(name, value)
		}
		request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	}
	buffer, limited := buffers.Get().(*bufio.ReadWriter), &io.LimitedReader{R: conn, N: maxHeaderBytes}
	defer buffers.Put(buffer)
	buffer.Reader.Reset(limited)
	buffer.Writer.Reset(conn)
	if err := cmp.Or(request.Write(buffer.Writer), buffer.Flush()); err != nil {
		return err
	}
	for {
		response, err := http.ReadResponse(buffer.Reader, request) //nolint:bodyclose // Closing it would wait for the rest. It ends with the connection.
		switch {
		case err != nil && limited.N == 0:
			return fmt.Errorf("%s answered with more than %d KiB of headers", endpoint, maxHeaderBytes>>10)
		case err != nil:
			return err
		case response.StatusCode/100 == 2:
			return nil
		case response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols:
			limited.N = maxHeaderBytes
			body, _ := io.ReadAll(io.LimitReader(response.Body, maxQuoteBytes+1)) // The status is reason enough.
			return quoting(fmt.Errorf("%s answered HTTP %d", endpoint, response.StatusCode), string(body))
		}
	}
}

// tlsConfig expects the certificate of the name that the probe asks for, unless it is told another.
func tlsConfig(check *fleet.HealthCheck, endpoint string) (*tls.Config, error) {
	settings, asked := check.TLS, url.URL{Host: endpoint}
	for name, value := range check.Headers {
		if strings.EqualFold(name, "Host") {
			asked.Host = value
		}
	}
	config := &tls.Config{ServerName: cmp.Or(settings.ServerName, asked.Hostname()), InsecureSkipVerify: settings.SkipVerify}
	if settings.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(settings.CA)) {
			return nil, errors.New("the health block's ca holds no PEM certificate")
		}
	}
	return config, nil
}
