package process

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func (p *provider) PowerOff(ctx context.Context, ids []string) error {
	return p.command(ctx, ids, p.checkRestartable, func(r *record) {
		if r.alive() {
			p.setGoal(r, goalOff, instance.Stopping)
		}
	})
}

func (p *provider) Suspend(ctx context.Context, ids []string) error {
	return p.command(ctx, ids, nil, func(r *record) {
		if r.Goal == goalRestart { // Its process is ending, and leaves nothing to keep.
			p.setGoal(r, goalOff, instance.Stopping)
		} else if r.alive() {
			p.setGoal(r, goalSuspend, instance.Stopping)
		}
	})
}

// PowerOn also starts an instance that exited by itself.
func (p *provider) PowerOn(ctx context.Context, ids []string) error {
	return p.command(ctx, ids, p.readyToStart, func(r *record) {
		if r.State != instance.Stopped {
			return
		}
		r.Tags = maps.Clone(r.Tags) // The old map has been handed out.
		delete(r.Tags, instance.TagWarming)
		if r.Goal == goalSuspend {
			p.setGoal(r, goalResume, instance.Pending)
		} else {
			p.setGoal(r, goalRestart, instance.Pending)
		}
	})
}

// readyToStart checks that a stopped instance can run, and removes its warming file. That does no harm if
// the call then fails, since nothing but another PowerOn lets it run and look.
func (p *provider) readyToStart(r *record) error {
	if r.State == instance.Stopping && r.Goal != "" {
		return sdk.Errorf(sdk.Busy, "%s is still stopping", r.ID)
	}
	if r.State != instance.Stopped {
		return nil
	}
	if r.Goal != goalSuspend {
		if _, err := p.readRecipe(r); err != nil {
			return err
		}
	}
	if r.Ended {
		// Waiting would not help, whereas a new instance can have another port.
		if err := tryPort(r.Address, r.Port); err != nil {
			return sdk.Errorf(sdk.NoCapacity, "%s cannot start: %s", r.ID, err.Error())
		}
	}
	return os.RemoveAll(r.warmingFile(p.dir))
}

// Reboot returns once the old processes have ended, so that none of them passes a check for its successor.
func (p *provider) Reboot(ctx context.Context, ids []string) error {
	err := p.command(ctx, ids, p.checkRestartable, func(r *record) {
		if r.alive() {
			p.setGoal(r, goalRestart, instance.Pending)
		}
	})
	for err == nil {
		latest := p.latest.Load()
		if !slices.ContainsFunc(latest.restarting, func(id string) bool { return slices.Contains(ids, id) }) {
			break
		}
		select {
		case <-latest.stale:
		case <-p.stopped:
			err = errClosed
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

// checkRestartable refuses to end a process that could not be started again.
func (p *provider) checkRestartable(r *record) (err error) {
	if r.alive() {
		_, err = p.readRecipe(r)
	}
	return err
}

// restart starts the instances whose goal that is, once nothing is left of their last run. As in a launch,
// a process passes its gate only if it is on record, so none is lost or doubled.
func (p *provider) restart() error {
	var gates []*os.File
	var started []*record
	for _, r := range p.store.Records {
		if r.Goal != goalRestart || !r.Ended {
			continue
		}
		gate, err := p.startAgain(r)
		if err != nil {
			r.Exit = "cannot start again: " + err.Error()
			p.setGoal(r, "", instance.Stopped)
			continue
		}
		p.setGoal(r, "", instance.Pending)
		gates, started = append(gates, gate), append(started, r)
	}
	if len(gates) == 0 {
		return nil
	}
	if err := p.release(gates); err != nil {
		return fmt.Errorf("recording a restart: %w", err)
	}
	// Their time as pending starts only now, however long the save took.
	for _, r := range started {
		r.RestartedAt, p.store.dirty = time.Now().UTC(), true
	}
	return nil
}

func (p *provider) startAgain(r *record) (*os.File, error) {
	r.epitaph = ""
	recipe, err := p.readRecipe(r)
	if err != nil {
		return nil, err
	}
	next := *r
	next.Run, next.RestartedAt = rand.Text(), time.Now().UTC()
	next.Exit, next.Ended, next.KillAt = "", false, time.Time{}
	gate, err := p.start(&next, recipe)
	if err == nil {
		*r = next
	}
	return gate, err
}
