// Package gc paces the garbage collector for a core, nearly all of whose memory is instances that stay.
package gc

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// percent is well under Go's default, which would hold twice the memory that is in use.
	percent = 40
	// Go collects every two minutes even if there is no garbage, which takes seconds among a million instances.
	// That is put off, for up to longestRest, once there has been no need to collect for idleAfter.
	idleAfter   = time.Minute
	longestRest = 15 * time.Minute
)

// Pace governs the process's collector until ctx ends, unless the environment has settings for it.
func Pace(ctx context.Context) {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		pace(ctx, idleAfter)
	}
}

func pace(ctx context.Context, idleAfter time.Duration) {
	defer debug.SetGCPercent(debug.SetGCPercent(percent))
	for ctx.Err() == nil {
		collected, cancel := context.WithCancel(ctx)
		runtime.AddCleanup(new(*byte), func(cancel context.CancelFunc) { cancel() }, cancel)
		select {
		case <-collected.Done():
		case <-time.After(idleAfter):
			rest(collected)
		}
	}
}

// rest leaves only a limit on memory to start the next collection, at the size at which it was due anyway.
func rest(collected context.Context) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(dueAt()))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	select {
	case <-collected.Done():
	case <-time.After(longestRest):
	}
}

// dueAt returns the heap's goal, plus the other memory that a limit counts.
func dueAt() int64 {
	read := func(name string) int64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	heap := read("/memory/classes/heap/objects:bytes") + read("/memory/classes/heap/free:bytes") + read("/memory/classes/heap/released:bytes")
	return read("/gc/heap/goal:bytes") + read("/memory/classes/total:bytes") - heap
}
