// Package process is an instance provider whose instances are processes on this host.
//
// The processes outlive the plugin. All that is known about them is in one file, which any number of
// plugin processes take turns to read, compare with the system, and replace.
package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// maxBatch bounds how long one launch holds the lock.
const maxBatch = 50

type provider struct {
	env   sdk.Env
	dir   string
	scope string
	// logLimit is in bytes. Zero is no limit.
	logLimit int64

	// turn is a mutex whose wait can be cancelled. It guards store, children, sighted and rotatedAt.
	turn  chan struct{}
	store *store
	// children holds the instances, by PID, of the processes that this one started and has yet to reap.
	children map[int]string
	// sighted is when each instance's process group was last known to be its own.
	sighted map[string]time.Time
	// rotatedAt is when the logs were last measured.
	rotatedAt time.Time

	latest  atomic.Pointer[snapshot]
	stop    context.CancelFunc
	stopped chan struct{}
}

// New returns a provider for the processes recorded in settings.Dir. Closing it leaves them running.
func New(ctx context.Context, env sdk.Env, settings Settings) (instance.Provider[Template], error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	dir, err := realFolder(settings.Dir)
	if err != nil {
		return nil, sdk.FieldErrorf("dir", "%w", err)
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if err := sealDescriptors(); err != nil {
		return nil, err
	}
	p := &provider{
		env: env, dir: dir, scope: host + ":" + dir, logLimit: int64(settings.LogLimitMB) << 20,
		turn: make(chan struct{}, 1), store: newStore(dir),
		children: map[int]string{}, sighted: map[string]time.Time{},
		stopped: make(chan struct{}),
	}
	p.latest.Store(&snapshot{stale: make(chan struct{})})
	if err := p.transact(ctx, p.removeStrayRecipes); err != nil {
		return nil, err
	}
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	go p.patrol(ctx)
	return p, nil
}

func realFolder(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func (p *provider) Close() error {
	p.stop()
	<-p.stopped
	return nil
}

// transact brings the table up to date with the system, runs change if there is one, and saves.
func (p *provider) transact(ctx context.Context, change func() error) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	lock, err := p.store.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := p.store.load(); err != nil {
		return err
	}
	if err := p.observe(); err != nil {
		return err
	}
	var outcome error
	if change != nil {
		outcome = change()
	}
	if err := p.store.save(); err != nil {
		return err
	}
	p.publish()
	return outcome
}

func (p *provider) Info() instance.Info {
	return instance.Info{Scope: p.scope, MaxBatch: maxBatch, Tokens: true}
}

func (p *provider) List(ctx context.Context, filter instance.Filter) ([]instance.Instance, error) {
	if err := p.transact(ctx, nil); err != nil {
		return nil, err
	}
	var found []instance.Instance
	for _, view := range p.latest.Load().instances {
		if view.State != instance.Gone && filter.Matches(view) {
			found = append(found, view)
		}
	}
	return found, nil
}

func (p *provider) Create(ctx context.Context, launch instance.Launch[Template]) ([]instance.Instance, error) {
	var started []instance.Instance
	launched := func() bool {
		for _, r := range p.store.Records {
			if r.Token == launch.Token {
				started = append(started, r.view(p.dir))
			}
		}
		return len(started) > 0
	}
	err := p.transact(ctx, func() error {
		if launched() {
			return nil
		}
		err := p.launch(launch)
		launched()
		return err
	})
	return started, err
}

func (p *provider) Destroy(ctx context.Context, ids []string) error {
	return p.command(ctx, ids, nil, func(r *record) { p.setGoal(r, "", instance.Stopping) })
}

// command changes the records of the named instances that exist, unless check, which may be nil, refuses one.
func (p *provider) command(ctx context.Context, ids []string, check func(*record) error, change func(*record)) error {
	return p.transact(ctx, func() error {
		var named []*record
		for _, id := range ids {
			if r := p.store.find(id); r != nil && r.State != instance.Gone {
				named = append(named, r)
			}
		}
		for _, r := range named {
			if check != nil {
				if err := check(r); err != nil {
					return err
				}
			}
		}
		for _, r := range named {
			change(r)
		}
		// The record comes before the signal, so that whoever runs next finishes the job.
		if err := p.store.save(); err != nil {
			return err
		}
		return p.observe()
	})
}

func (p *provider) Tag(ctx context.Context, id string, tags map[string]string) error {
	return p.transact(ctx, func() error {
		r := p.store.find(id)
		if r == nil || r.State == instance.Gone {
			return sdk.Errorf(sdk.Invalid, "there is no instance %q in %s", id, p.dir)
		}
		merged := map[string]string{} // The old map has been handed out, so it must not change.
		maps.Copy(merged, r.Tags)
		maps.Copy(merged, tags)
		r.Tags, p.store.dirty = merged, true
		return nil
	})
}

// Retire moves a member's folder under retired/, and frees its port.
func (p *provider) Retire(ctx context.Context, cluster, group, member string) error {
	memberPath := memberPathOf(cluster, group, member)
	return p.transact(ctx, func() error {
		if err := p.checkVacant(memberPath); err != nil {
			return err
		}
		delete(p.store.Ports, memberPath)
		p.store.dirty = true

		folder := (&record{MemberPath: memberPath}).folder(p.dir)
		if _, err := os.Lstat(folder); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		aside := filepath.Join(p.dir, "retired", memberPath+time.Now().UTC().Format("-20060102T150405.000000Z"))
		err := os.MkdirAll(filepath.Dir(aside), 0o755)
		if err == nil {
			err = os.Rename(folder, aside)
		}
		if err != nil {
			return fmt.Errorf("setting aside the folder of %s: %w", member, err)
		}
		return nil
	})
}

func (p *provider) checkVacant(memberPath string) error {
	for _, r := range p.store.Records {
		if r.MemberPath == memberPath && r.State != instance.Gone {
			return sdk.Errorf(sdk.Busy, "%s is still in use by %s", r.folder(p.dir), r.ID)
		}
	}
	return nil
}
