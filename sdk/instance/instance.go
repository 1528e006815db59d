package instance

import (
	"slices"
	"time"
)

// State is where an instance is in its life.
type State string

// The states of an instance. The core destroys and replaces one that is Stopping or Stopped, unless it is in a
// warm pool or on standby.
const (
	Pending  State = "pending"
	Running  State = "running"
	Stopping State = "stopping"
	// Stopped is an instance that no longer runs but still exists, such as a preempted or suspended VM.
	Stopped State = "stopped"
	// Gone is an instance that no longer exists and holds no address or disk. Listing it for a while
	// is optional, and spares the core from waiting out Info.ListLag.
	Gone State = "gone"
)

// The tags that say whose an instance is. The core sets them; a provider only has to keep them.
const (
	TagCluster   = "remuda-cluster"
	TagGroup     = "remuda-group"
	TagMember    = "remuda-member"
	TagPlacement = "remuda-placement"
	TagRevision  = "remuda-revision"
	TagLaunch    = "remuda-launch"
)

// TagWarming is "true" in a launch for a warm pool, and absent from any other. A Switcher lets the instance
// itself see it, so that it takes no work, and takes it off in PowerOn.
const TagWarming = "remuda-warming"

// NoticeKind is what a platform warns of.
type NoticeKind string

// The kinds of notice, from the gravest.
const (
	// Termination says that the platform will stop or destroy the instance, as when it takes a spot VM back.
	Termination NoticeKind = "termination"
	// Maintenance says that the platform will interrupt the instance, which then runs on.
	Maintenance NoticeKind = "maintenance"
	// Advice says that the instance is at risk, with no date set.
	Advice NoticeKind = "advice"
)

// Notice is a platform's warning about an instance. The zero Notice is none.
type Notice struct {
	Kind NoticeKind
	// At is when it takes effect or, for Advice, when it was given. It is the same in every list.
	At time.Time
}

// Instance is one machine, as its provider sees it.
type Instance struct {
	// ID is unique within the provider's scope and is never reused.
	ID string
	// Name is what people call the instance. Registry blocks match on it.
	Name    string
	Address string
	// Port is the port that the instance serves on, if the provider assigns one.
	Port  int
	State State
	// Impaired reports a running instance that the platform considers broken.
	Impaired bool
	// Detail says why the instance is impaired, stopped or gone, such as "exit status 2".
	Detail string
	// Tags are returned exactly as they were given, however the platform stores them.
	// The receiver must not change the map, so instances may share one.
	Tags       map[string]string
	LaunchedAt time.Time
	// CPUs and MemoryMB are zero when unknown.
	CPUs     int
	MemoryMB int
	// Notice is the gravest that the instance has. Keep a Termination once it has taken effect, even one that
	// came unannounced: the core then does not hold the loss against the template.
	Notice Notice
}

// Filter selects instances. The zero Filter selects all in the provider's scope, whoever made them.
type Filter struct {
	// Tags must all be present with exactly these values.
	Tags map[string]string
	// IDs, unless empty, limits the result to these instances. An unknown ID is not an error.
	IDs []string
}

// Matches reports whether the filter selects the instance.
func (f Filter) Matches(i Instance) bool {
	for key, want := range f.Tags {
		if got, ok := i.Tags[key]; !ok || got != want {
			return false
		}
	}
	return len(f.IDs) == 0 || slices.Contains(f.IDs, i.ID)
}
