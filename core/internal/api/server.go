package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/access"
)

const (
	// readTimeout bounds a request that changes nothing, and changeTimeout one that may.
	readTimeout   = 30 * time.Second
	changeTimeout = 2 * time.Minute
	// shutdownGrace is how long changes under way may take to finish when the core stops.
	shutdownGrace = 5 * time.Second
)

// Options configures a Server.
type Options struct {
	// Guard is required.
	Guard *access.Guard
	// DataDir, unless empty, is where the hashes of the named tokens are kept for when no core leads.
	DataDir string
	// Relay may be nil for a core that neither copies another's state nor has its own copied.
	Relay Relay
	// CACert names a PEM file whose certificates are trusted, beside the system's, when forwarding.
	CACert string
	// Protected holds further handlers for viewers, by http.ServeMux pattern. Each must show only the groups that
	// access.CallerOf its request sees.
	Protected map[string]http.Handler
	// Dashboard serves static files, with no token, at every path that nothing else claims.
	Dashboard http.Handler
	Log       hclog.Logger
}

// Server is a core's HTTP API.
type Server struct {
	backend   Backend
	guard     *access.Guard
	roster    *roster
	relay     Relay
	changes   *changes
	transport *transport
	mux       *http.ServeMux
	log       hclog.Logger
}

// NewServer returns the API of a backend.
func NewServer(backend Backend, options Options) (*Server, error) {
	if options.Log == nil {
		options.Log = hclog.NewNullLogger()
	}
	transport, err := newTransport(options.CACert, options.Log)
	if err != nil {
		return nil, err
	}
	s := &Server{
		backend:   backend,
		relay:     options.Relay,
		guard:     options.Guard,
		changes:   newChanges(backend),
		transport: transport,
		mux:       http.NewServeMux(),
		log:       options.Log,
	}
	if s.roster, err = newRoster(s, options.DataDir); err != nil {
		return nil, err
	}
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	for _, route := range s.routes() {
		s.mux.Handle(route.pattern, s.admit(route))
	}
	for pattern, handler := range options.Protected {
		s.mux.Handle(pattern, s.admit(route{pattern, access.Viewer, maxCommandBytes, handler.ServeHTTP}))
	}
	unknown := s.admit(route{"", access.Viewer, MaxDocumentBytes, noSuchRoute})
	s.mux.Handle("/v1/", unknown)
	if options.Dashboard != nil {
		s.mux.Handle("/", options.Dashboard)
	} else {
		s.mux.Handle("/", unknown)
	}
	return s, nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.mux.ServeHTTP(w, r)
}

// Serve answers requests until ctx ends, lets changes under way finish, and closes the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	server := &http.Server{
		Handler:           s,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       changeTimeout,
		WriteTimeout:      changeTimeout + readTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          s.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	defer s.transport.CloseIdleConnections()
	defer server.Close()
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	following.Go(func() { s.roster.follow(ctx) })
	following.Go(func() { s.followState(ctx) })

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving the API: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("stopping the API: %w", err)
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving the API: %w", err)
	}
	return nil
}

func noSuchRoute(w http.ResponseWriter, r *http.Request) {
	// Its code is not that of fleet.ErrNotFound, from which a client may conclude that a group is gone.
	writeJSON(w, http.StatusNotFound, failure{Code: "no_route", Message: "this core has no route " + r.Method + " " + r.URL.Path})
}
