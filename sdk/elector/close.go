package elector

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/remuda/remuda/sdk"
)

// coreGrace is how long a plugin that was told to end waits for a core that was told so too.
const coreGrace = time.Second

// closeAfterCore keeps a provider from being closed, and so from resigning, behind the back of a core that still
// acts on its term.
func closeAfterCore[Settings any](construct Constructor[Settings]) Constructor[Settings] {
	return func(ctx context.Context, env sdk.Env, settings Settings) (Provider, error) {
		provider, err := construct(ctx, env, settings)
		if closer, ok := provider.(io.Closer); ok && err == nil {
			return lateCloser{provider, closer}, nil
		}
		return provider, err
	}
}

type lateCloser struct {
	Provider
	closer io.Closer
}

func (c lateCloser) Close() error {
	// Only the core holds the other end of stdin, and it lets go when it dies or has finished with the plugin.
	released := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(released)
	}()
	select {
	case <-released:
		return c.closer.Close()
	case <-time.After(coreGrace):
		return nil
	}
}
