// Remuda keeps groups of machines at the size, version and health that a file asks for.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/remuda/remuda/core/internal/cli"
)

func main() {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals) // a second signal ends the process at once
	os.Exit(cli.Main(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
