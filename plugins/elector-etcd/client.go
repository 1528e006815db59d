package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remuda/remuda/sdk"
)

const (
	// askTimeout bounds a small request. It is longer than an election among etcd's members.
	askTimeout = 3 * time.Second
	// writeTimeout bounds one transaction of a commit, and readTimeout a read of the whole ledger.
	writeTimeout = 15 * time.Second
	readTimeout  = time.Minute

	// A member without a leader refuses a request unread, so another member may be tried.
	leaderlessTries = 10
	leaderlessPause = 50 * time.Millisecond
)

var (
	errClosed    = errors.New("the etcd elector is closed")
	errLockedOut = errors.New("it has forgotten this login, which will be made afresh")
)

// client talks to etcd. It connects on first use, because logging in needs etcd to be up.
type client struct {
	config clientv3.Config
	turn   chan struct{} // a lock on what follows, for which a caller can stop waiting
	etcd   *clientv3.Client
	// lockedOut is set once that connection can no longer log in.
	lockedOut *atomic.Bool
	closed    bool
}

func newClient(settings Settings) (*client, error) {
	tlsConfig, err := settings.tlsConfig()
	if err != nil {
		return nil, err
	}
	config := clientv3.Config{
		TLS:         tlsConfig,
		Username:    settings.Username,
		Password:    settings.Password,
		Logger:      zap.NewNop(),
		DialTimeout: askTimeout,
		// Pings take a frozen member out of the rotation. gRPC allows none more often than this.
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: askTimeout,
		MaxUnaryRetries:      3,
		DialOptions: []grpc.DialOption{
			grpc.WithChainUnaryInterceptor(failFast),
			// By default gRPC would come to wait two minutes between attempts to reconnect.
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
				MinConnectTimeout: askTimeout,
			}),
		},
	}
	for _, endpoint := range settings.Endpoints {
		// Without a scheme, the TLS setting alone decides how every endpoint is dialled.
		if _, address, found := strings.Cut(endpoint, "://"); found {
			endpoint = address
		}
		config.Endpoints = append(config.Endpoints, strings.TrimSuffix(endpoint, "/"))
	}
	return &client{config: config, turn: make(chan struct{}, 1)}, nil
}

// failFast makes a call say why no member can be reached, where etcd's client would wait in silence.
func failFast(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	return invoke(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(false))...)
}

func (c *client) connect(ctx context.Context) (*clientv3.Client, error) {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	type outcome struct {
		etcd *clientv3.Client
		err  error
	}
	done := make(chan outcome, 1)
	go func() { // Logging in takes no context of ours.
		defer func() { <-c.turn }()
		var err error
		if c.closed {
			err = errClosed
		} else if c.etcd == nil || c.lockedOut.Load() {
			err = c.dial()
		}
		done <- outcome{c.etcd, err}
	}()
	select {
	case result := <-done:
		return result.etcd, result.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// dial replaces the connection. It needs the turn.
func (c *client) dial() (err error) {
	if c.etcd != nil {
		_ = c.etcd.Close()
	}
	config, lockedOut := c.config, new(atomic.Bool)
	// etcd's client logs in again with its old token attached, which a restarted etcd 3.4 refuses for ever.
	config.DialOptions = append(slices.Clip(config.DialOptions), grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			err := invoke(ctx, method, request, reply, conn, options...)
			if method == etcdserverpb.Auth_Authenticate_FullMethodName && errors.Is(rpctypes.Error(err), rpctypes.ErrInvalidAuthToken) {
				lockedOut.Store(true)
				return errLockedOut
			}
			return err
		}))
	c.lockedOut = lockedOut
	c.etcd, err = clientv3.New(config)
	return err
}

func (c *client) close() error {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	wasOpen := c.etcd != nil && !c.closed
	c.closed = true
	if wasOpen {
		return c.etcd.Close()
	}
	return nil
}

// request is one exchange with etcd.
type request func(context.Context, *clientv3.Client) error

// once sends a request that must not take effect twice.
func (c *client) once(ctx context.Context, timeout time.Duration, send request) error {
	limited, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), timeout)
	defer cancel()
	var err error
	for range leaderlessTries {
		var etcd *clientv3.Client
		if etcd, err = c.connect(limited); err == nil {
			err = send(limited, etcd)
		}
		if !errors.Is(err, rpctypes.ErrNoLeader) || !sleep(limited, leaderlessPause) {
			break
		}
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, context.DeadlineExceeded), status.Code(err) == codes.DeadlineExceeded:
		err = fmt.Errorf("no answer within %s", timeout)
	}
	return c.explain(err)
}

// repeatable sends a request that is safe to repeat. With several endpoints it gets a second try,
// which likely goes to another member.
func (c *client) repeatable(ctx context.Context, timeout time.Duration, send request) error {
	err := c.once(ctx, timeout, send)
	if err != nil && len(c.config.Endpoints) > 1 && sdk.ClassOf(err) == sdk.Unknown {
		return c.once(ctx, timeout, send)
	}
	return err
}

// explain gives a class to the errors with which etcd refuses a request, and a hint where one helps.
func (c *client) explain(err error) error {
	where := "etcd at " + strings.Join(c.config.Endpoints, ", ")
	switch {
	case isAny(err, rpctypes.ErrAuthFailed, rpctypes.ErrUserEmpty, rpctypes.ErrInvalidAuthToken):
		return sdk.Errorf(sdk.Denied, "%s: %w; check the elector's username and password", where, err)
	case isAny(err, rpctypes.ErrPermissionDenied):
		return sdk.Errorf(sdk.Denied, "%s: %w; the user needs readwrite on the cluster's prefix", where, err)
	case isAny(err, rpctypes.ErrRequestTooLarge, rpctypes.ErrTooManyOps):
		return sdk.Errorf(sdk.Invalid, "%s: %w; --max-request-bytes and --max-txn-ops must be at least their defaults", where, err)
	case isAny(err, rpctypes.ErrTooManyRequests):
		return sdk.Errorf(sdk.Throttled, "%s: %w", where, err)
	case isAny(err, rpctypes.ErrNoSpace):
		// etcd may apply the very write that fills it, and still report this. So it gets no class.
		return fmt.Errorf("%s: %w; compact and defragment it, then disarm the alarm", where, err)
	case isAny(err, rpctypes.ErrNoLeader):
		return fmt.Errorf("%s: %w; a majority of its members must be up", where, err)
	case status.Code(err) == codes.Unavailable:
		return fmt.Errorf("%s is unreachable: %s", where, status.Convert(err).Message())
	}
	return fmt.Errorf("%s: %w", where, err)
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
