// Package serve runs a plugin's process, in the same way for every kind of provider.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remuda/remuda/internal/wire"
	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/schema"
)

const (
	// closeTimeout bounds a provider's Close, so that a stuck one leaves no orphan.
	closeTimeout = 5 * time.Second
	// coreGrace is how long a plugin that was told to end serves a core that may have been told so too.
	coreGrace = time.Second
)

// Kind is what differs between instance, elector and state plugins.
type Kind[Settings, Provider any] struct {
	Name string
	New  func(context.Context, sdk.Env, Settings) (Provider, error)
	// Register adds the kind's own service, which gets the configured provider from current.
	Register func(server *grpc.Server, current func() (Provider, error))
	// CloseAfterCore is for a provider whose Close gives up what a running core relies on.
	CloseAfterCore bool
	// Template, Declare and Info are set for instance plugins only.
	Template func() ([]schema.Field, error)
	Declare  func(*pb.DescribeResponse)
	Info     func(Provider) *pb.InstanceInfo
}

// Main is the whole life of a plugin. It never returns.
func Main[Settings, Provider any](kind Kind[Settings, Provider]) {
	service, err := newService(kind)
	switch {
	case err != nil:
	case os.Getenv(wire.Handshake.MagicCookieKey) == wire.Handshake.MagicCookieValue:
		err = service.serveCore()
	default:
		err = service.serveByHand(os.Args[1:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (s *service[Settings, Provider]) serveCore() error {
	s.log = hclog.New(&hclog.LoggerOptions{Output: os.Stderr, Level: hclog.Trace, JSONFormat: true})

	// Without this, logging to a dead core would end the process before the provider is closed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// A plugin that was frozen when its core died is woken with SIGHUP.
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	released, release := context.WithCancel(context.Background())
	defer release()

	// Only the core holds the other end of stdin, so it closes however the core ends.
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		release()
	}()
	go func() {
		plugin.Serve(&plugin.ServeConfig{
			HandshakeConfig: wire.Handshake,
			VersionedPlugins: wire.Plugins(func(server *grpc.Server) {
				forgetHandshake()
				s.register(server)
			}),
			GRPCServer: s.newServer,
			Logger:     s.log,
		})
		release()
	}()
	select {
	case <-released.Done():
	case <-signalled.Done():
	}
	if s.kind.CloseAfterCore {
		select {
		case <-released.Done():
		case <-time.After(coreGrace):
			s.log.Info("ending without closing the provider, since the core still runs")
			return nil
		}
	}
	return s.shutDown()
}

// forgetHandshake keeps the provider's children from taking themselves for plugins of the core.
func forgetHandshake() {
	for _, name := range []string{
		wire.Handshake.MagicCookieKey, plugin.EnvUnixSocketDir, "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT",
	} {
		_ = os.Unsetenv(name)
	}
}

func (s *service[Settings, Provider]) shutDown() error {
	closed := make(chan error, 1)
	go func() { closed <- s.replace(nil) }()
	select {
	case err := <-closed:
		return err
	case <-time.After(closeTimeout):
		return errors.New("the provider's Close did not return within " + closeTimeout.String())
	}
}

func (s *service[Settings, Provider]) newServer(options []grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, call *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
			defer reportPanic(s.log, call.FullMethod, &err)
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, call *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
			defer reportPanic(s.log, call.FullMethod, &err)
			return handle(server, stream)
		}),
	)...)
}

// reportPanic fails the one call, so that the others in flight keep their outcomes.
func reportPanic(log hclog.Logger, method string, err *error) {
	if cause := recover(); cause != nil {
		log.Error("a call panicked", "method", method, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		*err = status.Errorf(codes.Internal, "the plugin panicked: %v (the log has the stack, for the plugin's author)", cause)
	}
}
