package instance

import (
	"slices"
	"time"
)

// State is where an instance is in its life.
type State string

// The states of an instance. The core destroys and replaces one that is Stopping or Stopped.
const (
	Pending  State = "pending"
	Running  State = "running"
	Stopping State = "stopping"
	// Stopped is an instance that no longer runs but still exists, such as a preempted VM.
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
