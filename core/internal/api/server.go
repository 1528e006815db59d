package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/fleet"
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
	// Token is what clients must present. It is required.
	Token string
	// CACert names a PEM file whose certificates are trusted, beside the system's, when forwarding.
	CACert string
	// Protected holds further handlers that need the token, by http.ServeMux pattern.
	Protected map[string]http.Handler
	// Dashboard serves static files, with no token, at every path that nothing else claims.
	Dashboard http.Handler
	Log       hclog.Logger
}

// Server is a core's HTTP API.
type Server struct {
	backend   Backend
	tokenHash [sha256.Size]byte
	changes   *changes
	transport *http.Transport
	mux       *http.ServeMux
	log       hclog.Logger
}

// NewServer returns the API of a backend.
func NewServer(backend Backend, options Options) (*Server, error) {
	if err := checkToken(options.Token); err != nil {
		return nil, err
	}
	transport, err := newTransport(options.CACert)
	if err != nil {
		return nil, err
	}
	s := &Server{
		backend:   backend,
		tokenHash: sha256.Sum256([]byte(options.Token)),
		changes:   newChanges(backend),
		transport: transport,
		mux:       http.NewServeMux(),
		log:       options.Log,
	}
	if s.log == nil {
		s.log = hclog.NewNullLogger()
	}
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	for _, route := range s.routes() {
		s.mux.Handle(route.pattern, s.guard(route.limit, route.handler))
	}
	for pattern, handler := range options.Protected {
		s.mux.Handle(pattern, s.guard(maxCommandBytes, handler))
	}
	unknown := s.guard(MaxDocumentBytes, http.HandlerFunc(noSuchRoute))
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

// guard lets through only requests with the token and a body within the limit.
func (s *Server) guard(limit int64, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case !s.authorized(r):
			w.Header().Set("WWW-Authenticate", `Bearer realm="remuda"`)
			writeError(w, fleet.Refuse(ErrUnauthorized, "the token is missing or wrong; send the header `Authorization: Bearer TOKEN`"))
		case r.ContentLength > limit:
			writeError(w, tooLarge(limit))
		default:
			r.Body = http.MaxBytesReader(w, r.Body, limit)
			next.ServeHTTP(w, r)
		}
	})
}

// authorized compares hashes, so that its timing gives away neither the token nor its length.
func (s *Server) authorized(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	hash := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return subtle.ConstantTimeCompare(hash[:], s.tokenHash[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

func noSuchRoute(w http.ResponseWriter, r *http.Request) {
	// Its code is not that of fleet.ErrNotFound, from which a client may conclude that a group is gone.
	writeJSON(w, http.StatusNotFound, failure{Code: "no_route", Message: "this core has no route " + r.Method + " " + r.URL.Path})
}
