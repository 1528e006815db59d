package process

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

const (
	// settleTime is how long an instance is pending, so that one that dies at once is never seen running.
	settleTime = 250 * time.Millisecond
	// sightingLasts is far less than the time that a system needs to come round to a PID again.
	sightingLasts = time.Second
)

// proc is what the system says of a PID. It is zero if there is no such process.
type proc struct {
	pid, group int
	birth      string
	// running is false for a zombie.
	running bool
}

// observe moves every record on to match its processes, and signals those that are stopping.
func (p *provider) observe() error {
	now := time.Now()
	p.reap(now)
	everything := sync.OnceValues(allProcs)
	for _, r := range p.store.Records {
		if r.State == instance.Gone {
			continue
		}
		leads, lingers, err := p.survey(r, now, everything)
		if err != nil {
			return fmt.Errorf("inspecting process %d of %s: %w", r.PID, r.ID, err)
		}
		if !leads && !lingers && !r.Ended {
			r.Ended, p.store.dirty = true, true
		}
		switch {
		case r.State == instance.Stopping && r.Ended:
			r.GoneAt = now.UTC()
			p.setState(r, instance.Gone)
		case r.State == instance.Stopping:
			p.press(r, now)
		case !leads:
			p.setState(r, instance.Stopped)
		case now.Sub(r.LaunchedAt) >= settleTime:
			p.setState(r, instance.Running)
		}
	}
	for id, at := range p.sighted {
		if now.Sub(at) > sightingLasts {
			delete(p.sighted, id)
		}
	}
	p.sweep()
	return nil
}

func (p *provider) setState(r *record, state instance.State) {
	if r.State != state {
		r.State, p.store.dirty = state, true
	}
}

// reap collects the exit status of each child that has ended.
func (p *provider) reap(now time.Time) {
	for id, pid := range p.children {
		var status syscall.WaitStatus
		reaped, err := syscall.Wait4(pid, &status, syscall.WNOHANG, nil)
		if reaped == 0 || errors.Is(err, syscall.EINTR) {
			continue
		}
		delete(p.children, id)
		if r := p.store.find(id); r != nil && err == nil {
			p.sighted[id] = now
			r.Exit, p.store.dirty = fmt.Sprintf("exit status %d", status.ExitStatus()), true
			if status.Signaled() {
				r.Exit = "signal: " + status.Signal().String()
			}
		}
	}
}

// survey reports whether an instance's first process runs, and if not, whether others of its group do.
func (p *provider) survey(r *record, now time.Time, everything func() ([]proc, error)) (leads, lingers bool, err error) {
	if r.Ended {
		return false, false, nil
	}
	if _, unreaped := p.children[r.ID]; unreaped {
		return true, false, nil
	}
	leader, err := inspect(r.PID)
	switch {
	case err != nil:
		return false, false, err
	case leader.birth == r.Birth:
		p.sighted[r.ID] = now
		if leader.running {
			return true, false, nil
		}
	case leader.birth != "":
		return false, false, nil // A PID is recycled only once its group is empty.
	}
	if errors.Is(syscall.Kill(-r.PID, 0), syscall.ESRCH) {
		return false, false, nil
	}

	// While nobody looked, the group may have emptied and its ID passed to a stranger's. So it is ours
	// only if it was a moment ago, or if one of its processes carries the instance's ID.
	recent := now.Sub(p.sighted[r.ID]) < sightingLasts
	procs, err := everything()
	lingers = slices.ContainsFunc(procs, func(other proc) bool {
		return other.group == r.PID && other.running && (recent || carries(other.pid, "REMUDA_INSTANCE_ID="+r.ID))
	})
	if lingers {
		p.sighted[r.ID] = now
	}
	return false, lingers, err
}

// press sends a stopping group SIGTERM once, and SIGKILL when its time is up.
func (p *provider) press(r *record, now time.Time) {
	var err error
	if r.KillAt.IsZero() {
		err = syscall.Kill(-r.PID, syscall.SIGTERM)
		_ = syscall.Kill(-r.PID, syscall.SIGCONT) // A suspended process could not act on SIGTERM.
		r.KillAt, p.store.dirty = now.Add(r.StopTimeout).UTC(), true
	} else if !now.Before(r.KillAt) {
		_ = syscall.Kill(-r.PID, syscall.SIGKILL) // It is repeated until the group is seen to be empty.
	}
	if err != nil && !errors.Is(err, syscall.ESRCH) {
		p.env.Log.Warn("cannot signal an instance", "id", r.ID, "pid", r.PID, "error", err)
	}
}
