package hetznerfake

import "slices"

// Always is a Fault's Times that never runs out.
const Always = -1

// Fault makes some requests for a route go wrong.
type Fault struct {
	// Route is as in Request.
	Route string
	// Skip is how many requests pass first, and Times how many are hit then. Zero means one.
	Skip, Times int
	// Status and Code refuse the request. Without a code the reply is a proxy's page, with no headers of Hetzner's.
	Status int
	Code   string
	// Done lets the request take effect all the same.
	Done bool
	// Late accepts the request, and has its action fail with Code.
	Late bool
	// LoseReply drops the connection once the request has taken effect, and Hang keeps it open.
	LoseReply, Hang bool
	// Before runs first, and may use the Cloud.
	Before func()
}

// Inject adds a fault. Of those for a route, the oldest that has not run out applies.
func (c *Cloud) Inject(fault Fault) {
	defer c.enter()()
	c.faults = append(c.faults, &fault)
}

// ClearFaults removes all that are left.
func (c *Cloud) ClearFaults() {
	defer c.enter()()
	c.faults = nil
}

func (c *Cloud) takeFault(route string) Fault {
	defer c.enter()()
	i := slices.IndexFunc(c.faults, func(f *Fault) bool { return f.Route == route })
	if i < 0 {
		return Fault{}
	}
	fault := c.faults[i]
	switch {
	case fault.Skip > 0:
		fault.Skip--
		return Fault{}
	case fault.Times > 1:
		fault.Times--
	case fault.Times != Always:
		c.faults = slices.Delete(c.faults, i, i+1)
	}
	return *fault
}
