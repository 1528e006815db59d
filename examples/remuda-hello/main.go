// Command remuda-hello is a tiny HTTP server that says which instance it is, for trying Remuda out.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// patience bounds the wait for a request's headers, and for requests in flight at shutdown.
const patience = 5 * time.Second

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	failPercent := flag.Uint64("fail-percent", 0, "answer this `percentage` of greetings with status 500, while staying healthy")
	store := flag.String("store", "", "keep what is put at /notes/NAME in the etcd at these comma-separated `URLs`")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; the flags are --listen ADDRESS, --fail-percent N and --store URLS", flag.Arg(0))
	}
	if *failPercent > 100 {
		log.Fatalf("--fail-percent must be from 0 to 100, not %d", *failPercent)
	}
	mux := routes(*failPercent)
	if *store != "" {
		etcd(strings.Split(*store, ",")).route(mux)
	}
	if err := serve(*listen, mux); err != nil {
		log.Fatal(err)
	}
}

func serve(address string, handler http.Handler) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Printf("process %d is listening on http://%s", os.Getpid(), listener.Addr())

	server := &http.Server{Handler: handler, ReadHeaderTimeout: patience}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	log.Print("shutting down")
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return server.Shutdown(ctx)
}

func routes(failPercent uint64) *http.ServeMux {
	var greeted, failed atomic.Uint64
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		// Failures are evenly spaced, so that a few requests already show the rate.
		if greeted.Add(1)*failPercent%100 < failPercent {
			failed.Add(1)
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprintln(w, greeting())
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		fmt.Fprintln(w, "# HELP hello_requests_total Greetings served.")
		fmt.Fprintln(w, "# TYPE hello_requests_total counter")
		fmt.Fprintln(w, "hello_requests_total", greeted.Load())
		fmt.Fprintln(w, "# HELP hello_failures_total Greetings served with status 500.")
		fmt.Fprintln(w, "# TYPE hello_failures_total counter")
		fmt.Fprintln(w, "hello_failures_total", failed.Load())
	})
	return mux
}

// greeting is a line such as "hello instance=p-1f3a member=db-0 version=2".
func greeting() string {
	words := []string{"hello"}
	for _, fact := range []struct{ label, variable string }{
		{"instance", "REMUDA_INSTANCE_ID"},
		{"member", "REMUDA_MEMBER"},
		{"name", "NAME"},
		{"version", "VERSION"},
	} {
		if value := os.Getenv(fact.variable); value != "" {
			words = append(words, fact.label+"="+value)
		}
	}
	return strings.Join(words, " ")
}
