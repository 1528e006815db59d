package plugintest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"syscall"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/internal/conformance"
)

// exitPatience is how long the protocol gives a plugin to exit. Closing its handle kills it after that.
const exitPatience = 7 * time.Second

type handle interface {
	io.Closer
	Status() fleet.PluginStatus
}

// startCores gives each core the configuration of its index, and any further core the last.
func startCores[Handle handle, Provider any](ctx context.Context, bench *Bench, count int, configs []pluginhost.Config,
	start func(context.Context, pluginhost.Config) (Handle, error), provider func(Handle) Provider,
) (*conformance.Cores[Provider], error) {
	cores, err := conformance.StartCores(ctx, count, func(ctx context.Context, seat conformance.Seat) (process conformance.Process[Provider], _ error) {
		config := configs[min(seat.Index, len(configs)-1)]
		config.Env.Cluster, config.Env.Core, config.Env.DataDir = seat.Cluster, seat.Core, filepath.Join(bench.scratch, seat.Cluster, seat.Core)
		started, err := start(ctx, config)
		if err != nil {
			return process, err
		}
		// A core would keep trying. Here every check would fail for this one cause.
		status := started.Status()
		if status.Problem != "" {
			return process, errors.Join(fmt.Errorf("the plugin cannot make its provider: %s", status.Problem), started.Close())
		}
		process.Provider, process.Stop = provider(started), func() error { return stop(started) }
		if status.PID != 0 { // A plugin under a debugger is not ours to kill.
			process.Kill = func() error { return kill(started) }
		}
		return process, nil
	})
	if err == nil {
		bench.cores = cores
	}
	return cores, err
}

func stop(plugin handle) error {
	asked := time.Now()
	if err := plugin.Close(); err != nil || time.Since(asked) < exitPatience {
		return err
	}
	return fmt.Errorf("it was still there %s after its standard input closed, and was killed", exitPatience)
}

// kill also closes the handle, which would otherwise start the plugin again by itself.
func kill(plugin handle) (err error) {
	if pid := plugin.Status().PID; pid != 0 {
		err = syscall.Kill(pid, syscall.SIGKILL)
	}
	return errors.Join(err, plugin.Close())
}
