package ec2fake

import (
	"net/url"
	"slices"
	"time"
)

// Instance is the record of one instance. Its times may lie ahead, and are zero for what is not due.
// The cloud replaces its maps and slices and never changes them, so copies can share them.
type Instance struct {
	ID, Image, Type, Subnet, Address string
	Spot                             bool
	Tags                             map[string]string
	// RootKept reports that its root volume outlives it.
	RootKept bool
	// Request holds the parameters of its launch, laid over those of its launch template. It is nil for an instance from Add.
	Request url.Values

	LaunchedAt, RunningAt time.Time
	// ShutdownAt is when its termination began, and TerminatedAt when that ended.
	ShutdownAt, TerminatedAt time.Time
	Pauses                   []Pause
	Reboots                  int

	reservation string
	reason      string
	protection  string // the attribute that is set
	hung        bool
	// hiddenFor is added to the lag before lists show it.
	hiddenFor   time.Duration
	failedCheck string
	events      []Event
	markedAt    time.Time
	console     string
	oldTags     []pastTags
}

// Pause is one stop, and the start that ended it, if any.
type Pause struct {
	StoppingAt, StoppedAt, StartedAt, RunningAt time.Time
	Hibernated                                  bool
	// TagsAtStart are the tags that the instance woke with.
	TagsAtStart map[string]string
}

// pauseAt returns the latest pause that had begun by the given time.
func (i Instance) pauseAt(t time.Time) Pause {
	for _, p := range slices.Backward(i.Pauses) {
		if reached(p.StoppingAt, t) {
			return p
		}
	}
	return Pause{}
}

// launchTimeAt is the time of the latest start.
func (i Instance) launchTimeAt(t time.Time) time.Time {
	for _, p := range slices.Backward(i.Pauses) {
		if reached(p.StartedAt, t) {
			return p.StartedAt
		}
	}
	return i.LaunchedAt
}

type pastTags struct {
	until time.Time
	tags  map[string]string
}

// StateAt returns EC2's name for the instance's state, or "" before its launch.
func (i Instance) StateAt(t time.Time) string {
	switch pause := i.pauseAt(t); {
	case reached(i.TerminatedAt, t):
		return "terminated"
	case reached(i.ShutdownAt, t):
		return "shutting-down"
	case reached(pause.RunningAt, t):
		return "running"
	case reached(pause.StartedAt, t):
		return "pending"
	case reached(pause.StoppedAt, t):
		return "stopped"
	case reached(pause.StoppingAt, t):
		return "stopping"
	case reached(i.RunningAt, t):
		return "running"
	case reached(i.LaunchedAt, t):
		return "pending"
	default:
		return ""
	}
}

// ExistsAt reports whether the instance is launched and not yet terminated.
func (i Instance) ExistsAt(t time.Time) bool {
	return reached(i.LaunchedAt, t) && !reached(i.TerminatedAt, t)
}

func (i Instance) tagsAt(t time.Time) map[string]string { return tagsAt(i.Tags, i.oldTags, t) }

func tagsAt(current map[string]string, old []pastTags, t time.Time) map[string]string {
	for _, past := range old {
		if t.Before(past.until) {
			return past.tags
		}
	}
	return current
}

// Volume is the record of one data disk.
type Volume struct {
	ID, Zone string
	Tags     map[string]string
	// Request is the CreateVolume call that made it, if any.
	Request url.Values
	// Attachments are in order of time. Each ends when its instance is terminated.
	Attachments []Attachment
	// Deleted reports that the volume went with an instance, or by DeleteVolume.
	Deleted bool

	createdAt time.Time
	oldTags   []pastTags
}

// Attachment is one instance's use of a volume.
type Attachment struct {
	InstanceID, Device    string
	StartedAt, AttachedAt time.Time
	DeleteOnTermination   bool
}

// Target is the record of one registration with a target group.
type Target struct {
	Group, InstanceID string
	Port              int
	// HealthyAt is zero if the target never passes its checks.
	RegisteredAt, HealthyAt   time.Time
	DeregisteredAt, DrainedAt time.Time
}

// Call is the record of one request.
type Call struct {
	Time   time.Time
	Action string
	Params url.Values
	// Permissions are the IAM actions that the request needs.
	Permissions []string
	// Code is the error code of the reply, if any.
	Code string
}

// Instances returns every instance that there has been, oldest first.
func (c *Cloud) Instances() []Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return copyAll(c.instances)
}

// Live returns the instances that are not terminated, oldest first.
func (c *Cloud) Live() []Instance {
	all, now := c.Instances(), c.Now()
	return slices.DeleteFunc(all, func(i Instance) bool { return !i.ExistsAt(now) })
}

// Volumes returns every data disk that there has been, oldest first.
func (c *Cloud) Volumes() []Volume {
	c.mu.Lock()
	defer c.mu.Unlock()
	volumes := copyAll(c.volumes)
	for i := range volumes {
		volumes[i].Attachments = slices.Clone(volumes[i].Attachments)
		volumes[i].Deleted = c.isDeleted(c.volumes[i], c.now())
	}
	return volumes
}

// Targets returns every registration that there has been, oldest first.
func (c *Cloud) Targets() []Target {
	c.mu.Lock()
	defer c.mu.Unlock()
	return copyAll(c.targets)
}

// Calls returns the requests for the given actions, or for all if none is given, oldest first.
func (c *Cloud) Calls(actions ...string) []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.calls), func(call Call) bool {
		return len(actions) > 0 && !slices.Contains(actions, call.Action)
	})
}

func copyAll[T any](records []*T) []T {
	copies := make([]T, len(records))
	for i, record := range records {
		copies[i] = *record
	}
	return copies
}
