package fleet

// Role is the question that a probe answers. That of the health check is the zero Role.
type Role string

// The roles of a check. None of them ever causes a repair.
const (
	// Ready passes while an instance can serve. Until it does, the instance is out of service and unavailable.
	Ready Role = "ready"
	// Leader passes on the member that leads, which planned removals take last.
	Leader Role = "leader"
	// Busy passes while an instance has work in hand, which planned removals wait for.
	Busy Role = "busy"
)

// Roles lists them.
var Roles = [...]Role{Ready, Leader, Busy}

// Check is a probe with a role. It has no Grace, and only Ready has Failures.
type Check struct {
	HealthCheck
	// MaxWait is how long a removal waits for an instance that is Busy.
	MaxWait Duration `json:"max_wait,omitempty"`
}
