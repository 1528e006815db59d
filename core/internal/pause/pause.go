// Package pause waits in a way that a context can cut short.
package pause

import (
	"context"
	"time"
)

// For waits until the time has passed or ctx has ended, and reports whether ctx still lasts.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
