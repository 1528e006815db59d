package pluginhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"

	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk"
)

// start fails only for what a person must mend: a plugin that cannot run, or Invalid settings.
// A provider that cannot be made just now is tried again in the background. Only the start is bound by ctx.
func (h Host) start(ctx context.Context, kind Kind, config Config) (*handle, error) {
	config.Plugin.Kind = kind
	config.Name = cmp.Or(config.Name, config.Plugin.Type, filepath.Base(config.Plugin.Path))
	s := &handle{
		config: config, times: h.times(), log: cmp.Or(config.Env.Log, h.logger(config.Name)),
		done: make(chan struct{}), changed: make(chan struct{}),
	}
	var err error
	if s.source, err = h.sourceOf(config.Plugin, config.Name, s.log); err != nil {
		return nil, err
	}
	release, err := s.source.claim(string(kind) + "." + config.Name)
	if err != nil {
		return nil, err
	}
	if s.now.link, err = s.firstRun(ctx); err != nil {
		release()
		return nil, err
	}

	life, stop := context.WithCancel(context.Background())
	s.stop = stop
	first, tried := s.condition()
	go func() {
		defer close(s.done)
		defer release()
		s.supervise(life, first.link)
	}()

	select {
	case <-tried:
		if now, _ := s.condition(); sdk.ClassOf(now.problem) == sdk.Invalid {
			err = now.problem
		}
	case <-time.After(s.times.start):
	case <-ctx.Done():
		err = fmt.Errorf("starting %s: %w", s.name(), ctx.Err())
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (h *handle) firstRun(ctx context.Context) (*link, error) {
	if dir := h.config.Env.DataDir; dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("making the data folder of %s: %w", h.name(), err)
		}
	}
	l, err := h.source.open(ctx)
	if err != nil {
		return nil, err
	}
	problems, err := l.validateSettings(ctx, h.config.Settings)
	for _, problem := range problems {
		err = errors.Join(err, sdk.FieldErrorf(problem.Field, "%s", problem.Message))
	}
	if err != nil {
		l.close()
		return nil, fmt.Errorf("checking the settings of %s: %w", h.name(), err)
	}
	if h.source.socket != "" {
		h.log.Warn("attached to a plugin that is being debugged: its calls have no deadlines", "socket", h.source.socket)
	}
	return l, nil
}

// supervise keeps a configured plugin running until ctx ends.
func (h *handle) supervise(ctx context.Context, l *link) {
	restarts := backoff{times: h.times}
	for {
		began := time.Now()
		h.serve(ctx, l)
		l.close()
		if time.Since(began) > h.times.maxBackoff {
			restarts = backoff{times: h.times}
		}
		for l = nil; l == nil; {
			if !restarts.wait(ctx) {
				return
			}
			var err error
			if l, err = h.source.open(ctx); err != nil && ctx.Err() == nil {
				h.report(err, false)
			}
		}
		h.update(func(c *condition) {
			c.link, c.configured = l, false
			c.restarts++
		})
	}
}

// serve configures one run of the plugin, and returns when that run is of no more use.
func (h *handle) serve(ctx context.Context, l *link) {
	run, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()

	for retries := (backoff{times: h.times}); ; {
		info, err := h.configure(run, l)
		if err == nil {
			if !h.accept(info) {
				return
			}
			<-run.Done()
		}
		if run.Err() != nil {
			break
		}
		h.report(fmt.Errorf("configuring %s: %w", h.name(), err), true)
		// A constructor that timed out may still be at work, so the next try gets a new process.
		if errors.Is(err, context.DeadlineExceeded) || !retries.wait(run) {
			return
		}
	}
	if ctx.Err() == nil {
		h.report(fmt.Errorf("restarting, because %w", context.Cause(l.life)), false)
	}
}

func (h *handle) configure(ctx context.Context, l *link) (*pb.InstanceInfo, error) {
	env := h.config.Env
	var response *pb.ConfigureResponse
	err := l.call(ctx, "Configure", h.times.call, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		response, err = pb.NewPluginServiceClient(conn).Configure(ctx, &pb.ConfigureRequest{
			SettingsJson: object(h.config.Settings), Cluster: env.Cluster, Core: env.Core, ConfigDir: env.ConfigDir, DataDir: env.DataDir,
		})
		return answer(response, err)
	})
	return response.GetInstance(), err
}

// accept opens the handle to calls, unless the provider now sees another part of the world, in which
// every instance would seem to be lost.
func (h *handle) accept(info *pb.InstanceInfo) bool {
	before, _ := h.condition()
	if before.info != nil && before.info.GetScope() != info.GetScope() {
		h.report(sdk.Errorf(sdk.Invalid, "%s restarted with the scope %q, but began with %q: restore its credentials, or restart the core if the change is meant",
			h.name(), info.GetScope(), before.info.GetScope()), true)
		return false
	}
	if before.problem != nil {
		h.log.Info("the plugin works again")
	}
	h.update(func(c *condition) { c.configured, c.problem, c.refused, c.info = true, nil, false, info })
	return true
}

func (h *handle) report(problem error, refused bool) {
	if before, _ := h.condition(); before.problem == nil || before.problem.Error() != problem.Error() {
		h.log.Warn("the plugin is not working", "error", problem.Error())
	}
	h.update(func(c *condition) { c.configured, c.problem, c.refused = false, problem, refused })
}

type backoff struct {
	times *timing
	delay time.Duration
}

// wait reports false if ctx ended first.
func (b *backoff) wait(ctx context.Context) bool {
	b.delay = min(max(2*b.delay, b.times.minBackoff), b.times.maxBackoff)
	select {
	case <-ctx.Done():
	case <-time.After(b.delay/2 + rand.N(b.delay/2)):
	}
	return ctx.Err() == nil
}
