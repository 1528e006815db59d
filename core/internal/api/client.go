package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

// patience is how long a request that was refused as unavailable is repeated: enough for a hand-over
// between leaders. Such a refusal promises that nothing changed.
const patience = 2 * time.Second

// Client calls one core's API.
type Client struct {
	address   string
	token     string
	transport *transport
	// Message goes into the audit trail with each change.
	Message string
}

// NewClient returns a client of the endpoint. It makes no request.
func NewClient(endpoint Endpoint) (*Client, error) {
	address, err := NormalizeAddress(endpoint.Address)
	if err != nil {
		return nil, err
	}
	if err := access.CheckSecret(endpoint.Token); err != nil {
		return nil, err
	}
	transport, err := newTransport(endpoint.CACert, hclog.NewNullLogger())
	if err != nil {
		return nil, err
	}
	return &Client{address: address, token: endpoint.Token, transport: transport}, nil
}

// Address returns the URL of the core.
func (c *Client) Address() string { return c.address }

// Close drops the client's idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

type request struct {
	method string
	path   string
	query  url.Values
	body   []byte
	// changes marks a request that must not be repeated once a core may have received it.
	changes bool
}

func get[Response any](ctx context.Context, c *Client, path string, query url.Values) (Response, Cursor, error) {
	return call[Response](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

func post[Response any](ctx context.Context, c *Client, path string, body any, changes bool) (Response, Cursor, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		var none Response
		return none, "", fmt.Errorf("encoding the request: %w", err)
	}
	return call[Response](ctx, c, request{method: http.MethodPost, path: path, body: encoded, changes: changes})
}

func call[Response any](ctx context.Context, c *Client, r request) (result Response, cursor Cursor, err error) {
	for giveUp := time.Now().Add(patience); ; {
		refusal := err
		cursor, err = c.exchange(ctx, r, &result)
		if refusal != nil && ctx.Err() != nil && errors.Is(err, ErrUnreachable) {
			return result, cursor, refusal // it says more than that time ran out
		}
		if !errors.Is(err, fleet.ErrUnavailable) || time.Now().After(giveUp) || !pause.For(ctx, 2*pace) {
			return result, cursor, err
		}
	}
}

func (c *Client) exchange(ctx context.Context, r request, result any) (Cursor, error) {
	timeout := readTimeout
	if r.method == http.MethodPost {
		timeout += changeTimeout // the core gives up first, and says why
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := c.send(ctx, r)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", c.unanswered(err, r.changes)
	}
	if err := json.Unmarshal(body, result); err != nil {
		return "", fmt.Errorf("%s does not answer like a Remuda core: %w", c.address, err)
	}
	return Cursor(response.Header.Get(cursorHeader)), nil
}

// send returns a successful response, whose body the caller closes. It follows no redirect.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	ctx, connected := traceConnection(ctx)
	outgoing, err := http.NewRequestWithContext(ctx, r.method, c.address+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if r.changes && c.Message != "" {
		r.query = url.Values{"message": {c.Message}}
	}
	outgoing.URL.RawQuery = r.query.Encode()
	outgoing.Header.Set("Authorization", "Bearer "+c.token)
	if r.body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	response, err := c.transport.RoundTrip(outgoing)
	if err != nil {
		return nil, c.unanswered(err, r.changes && connected.Load())
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	return nil, c.refusal(response, r.changes)
}

func (c *Client) refusal(response *http.Response, changes bool) error {
	var refused failure
	if json.NewDecoder(io.LimitReader(response.Body, MaxDocumentBytes)).Decode(&refused) == nil && refused.Code != "" {
		return refused.err()
	}
	if response.StatusCode >= http.StatusInternalServerError { // from a load balancer in front of the core
		return c.unanswered(errors.New(response.Status), changes)
	}
	hint := ""
	if response.StatusCode == http.StatusBadRequest && strings.HasPrefix(c.address, "http:") {
		hint = "; if it uses TLS, start its address with https://"
	}
	return fmt.Errorf("%s does not answer like a Remuda core: %s%s", c.address, response.Status, hint)
}

func (c *Client) unanswered(cause error, mayHaveChanged bool) error {
	if mayHaveChanged {
		return outcomeUnknown("the core at "+c.address, cause)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](cause); ok { // no wait would mend it
		return fmt.Errorf("cannot trust the core at %s: %w", c.address, explainTLS(cause))
	}
	return unreachable{address: c.address, cause: cause}
}

type unreachable struct {
	address string
	cause   error
}

func (u unreachable) Error() string {
	return fmt.Sprintf("no answer from the core at %s: %v", u.address, u.cause)
}

func (u unreachable) Unwrap() []error { return []error{ErrUnreachable, u.cause} }
