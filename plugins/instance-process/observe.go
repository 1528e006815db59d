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

// observe moves every record on to match its processes, and signals or starts those that have a step to take.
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
		p.advance(r, leads, now)
	}
	for id, at := range p.sighted {
		if now.Sub(at) > sightingLasts {
			delete(p.sighted, id)
		}
	}
	p.rotateLogs(now)
	p.sweep()
	return p.restart()
}

// advance takes the next step toward what was asked of an instance. leads says whether its first process runs.
func (p *provider) advance(r *record, leads bool, now time.Time) {
	if !leads && r.Goal == goalSuspend {
		p.setGoal(r, "", instance.Stopped)
	} else if !leads && r.Goal == goalResume {
		p.setGoal(r, goalRestart, instance.Pending)
	}
	switch {
	case r.Goal == goalSuspend:
		if r.State == instance.Stopping {
			p.signal(r, syscall.SIGSTOP)
			p.setState(r, instance.Stopped)
		}
	case r.Goal == goalResume:
		p.signal(r, syscall.SIGCONT)
		p.setGoal(r, "", instance.Pending)
	case r.Goal == goalRestart || r.State == instance.Stopping && !r.Ended:
		p.press(r, now)
	case r.Goal == goalOff:
		p.setState(r, instance.Stopped)
		renewClaim(r.Port)
	case r.State == instance.Stopping:
		r.GoneAt = now.UTC()
		p.setState(r, instance.Gone)
		p.removeRecipe(r)
	case !leads:
		p.setState(r, instance.Stopped)
	case now.Sub(r.startedAt()) >= settleTime:
		p.setState(r, instance.Running)
	}
}

func (p *provider) setGoal(r *record, goal goal, state instance.State) {
	if r.Goal != goal {
		r.Goal, p.store.dirty = goal, true
	}
	p.setState(r, state)
}

func (p *provider) setState(r *record, state instance.State) {
	if r.State != state {
		r.State, p.store.dirty = state, true
	}
}

// reap collects the exit status of each child that has ended.
func (p *provider) reap(now time.Time) {
	for pid, id := range p.children {
		var status syscall.WaitStatus
		reaped, err := syscall.Wait4(pid, &status, syscall.WNOHANG, nil)
		if reaped == 0 || errors.Is(err, syscall.EINTR) {
			continue
		}
		delete(p.children, pid)
		if r := p.store.find(id); r != nil && r.PID == pid && err == nil {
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
	if p.children[r.PID] == r.ID {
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

// press sends a group that must end SIGTERM once, and SIGKILL when its time is up.
func (p *provider) press(r *record, now time.Time) {
	switch {
	case r.Ended:
	case r.KillAt.IsZero():
		p.signal(r, syscall.SIGTERM)
		_ = syscall.Kill(-r.PID, syscall.SIGCONT) // A suspended process could not act on SIGTERM.
		r.KillAt, p.store.dirty = now.Add(r.StopTimeout).UTC(), true
	case !now.Before(r.KillAt):
		_ = syscall.Kill(-r.PID, syscall.SIGKILL) // It is repeated until the group is seen to be empty.
	}
}

func (p *provider) signal(r *record, signal syscall.Signal) {
	if err := syscall.Kill(-r.PID, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
		p.env.Log.Warn("cannot signal an instance", "id", r.ID, "pid", r.PID, "error", err)
	}
}
