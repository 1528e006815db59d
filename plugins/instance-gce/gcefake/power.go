package gcefake

import (
	"net/http"
	"slices"
	"strconv"
	"time"
)

func notReady(m *machine) *refusal {
	return refuse(http.StatusBadRequest, "resourceNotReady", "%s is not ready", m.Name)
}

// targetIn is target for a method that takes a VM in one status only.
func (c *Cloud) targetIn(r *request, status string) (*machine, *refusal) {
	m, refused := c.target(r)
	if refused == nil && m.Status != status {
		return nil, notReady(m)
	}
	return m, refused
}

// pass takes a VM through one status to another, or back to where it was if the operation fails.
func (c *Cloud) pass(r *request, m *machine, kind, through, to string, delay time.Duration, failure *refusal) *operation {
	op, from := c.accept(r, kind, m.SelfLink), m.Status
	c.change(m, func(w *wireVM) { w.Status = through })
	c.after(delay, func() {
		switch {
		case m.Status != through || m.deleting || m.gone:
		case failure != nil:
			c.change(m, func(w *wireVM) { w.Status = from })
		case to == "RUNNING":
			c.setStatus(m, to, Running)
		default:
			c.setStatus(m, to, Stopped)
		}
		op.end(failure)
	})
	return op
}

func (c *Cloud) stop(r *request) (any, *refusal) { return c.halt(r, "stop", "STOPPING", "TERMINATED") }

func (c *Cloud) suspend(r *request) (any, *refusal) {
	return c.halt(r, "suspend", "SUSPENDING", "SUSPENDED")
}

func (c *Cloud) halt(r *request, kind, through, to string) (any, *refusal) {
	m, refused := c.targetIn(r, "RUNNING")
	if refused != nil {
		return nil, refused
	}
	if slices.ContainsFunc(m.Disks, func(d wireDisk) bool { return d.Type == "SCRATCH" }) && !r.URL.Query().Has("discardLocalSsd") {
		return nil, invalid("%s has local SSD, so discardLocalSsd is required", m.Name)
	}
	failure := r.lateFault()
	if kind == "suspend" && len(m.GuestAccelerators) > 0 {
		failure = refuse(http.StatusBadRequest, "UNSUPPORTED_OPERATION", "a VM with a GPU cannot be suspended")
	}
	return c.pass(r, m, kind, through, to, c.options.StopTime, failure), nil
}

func (c *Cloud) start(r *request) (any, *refusal) { return c.wake(r, "start", "TERMINATED") }

func (c *Cloud) resume(r *request) (any, *refusal) { return c.wake(r, "resume", "SUSPENDED") }

// wake finds a lack of stock only after it has accepted the request.
func (c *Cloud) wake(r *request, kind, from string) (any, *refusal) {
	m, refused := c.targetIn(r, from)
	if refused != nil {
		return nil, refused
	}
	failure := c.provisioningFailure(r, m.MachineType)
	if failure == nil {
		c.record(Waking, m)
	}
	return c.pass(r, m, kind, "STAGING", "RUNNING", c.options.OperationTime, failure), nil
}

// reset leaves the status at RUNNING.
func (c *Cloud) reset(r *request) (any, *refusal) {
	m, refused := c.targetIn(r, "RUNNING")
	if refused != nil {
		return nil, refused
	}
	return c.perform(r, "reset", m.SelfLink, c.options.OperationTime, func() { c.record(Reset, m) }), nil
}

func (c *Cloud) getSerialPortOutput(r *request) (any, *refusal) {
	m, refused := c.targetIn(r, "RUNNING")
	if refused != nil {
		return nil, refused
	}
	start, _ := strconv.Atoi(r.URL.Query().Get("start"))
	if start < 0 {
		start += len(m.console)
	}
	return map[string]string{"contents": m.console[min(max(start, len(m.console)-1<<20, 0), len(m.console)):]}, nil
}
