// Package instance is the SDK for plugins that create and destroy machines.
//
// A plugin implements Provider for its own template struct, and may add any of the optional interfaces
// that Abilities lists. Methods are called concurrently, and must return soon after their context ends.
package instance

import (
	"context"
	"time"

	"github.com/remuda/remuda/sdk"
)

// Constructor makes a provider from its settings, a struct tagged as package schema describes.
// A provider that implements io.Closer is closed when the plugin ends.
type Constructor[Settings, Template any] func(ctx context.Context, env sdk.Env, settings Settings) (Provider[Template], error)

// Provider is what every instance plugin implements.
type Provider[Template any] interface {
	// Info describes the provider. It does not change while the provider lives.
	Info() Info

	// List returns every instance that the filter selects, or an error. It never returns a part.
	List(ctx context.Context, filter Filter) ([]Instance, error)

	// Create starts up to launch.Count instances, each carrying launch.Tags from its first moment,
	// and need not wait for them to run. It returns those that it started, even beside an error.
	// Returning fewer with no error means that capacity ran out.
	//
	// With Info.Tokens, repeating a launch starts nothing more and returns the same instances,
	// even if they are gone by now. An error of class Invalid, NoCapacity or Busy then speaks for the
	// token as a whole: it has started nothing but what this call returns.
	Create(ctx context.Context, launch Launch[Template]) ([]Instance, error)

	// Destroy removes instances, and need not wait for them to go. An absent instance is a success.
	// One that may only be too new for the platform to know is not absent: return a Busy error.
	// After an error the core repeats the call, or tries the IDs in smaller batches.
	Destroy(ctx context.Context, ids []string) error
}

// Info is what the core must know about a provider to use it safely.
type Info struct {
	// Scope names the part of the world that the provider sees, such as an account and region.
	// The core pins it, and touches nothing through a provider that reports another.
	Scope string
	// ListLag is the longest that List may take to show a change.
	ListLag time.Duration
	// MaxBatch is the most instances that one call may name. Zero means one.
	MaxBatch int
	// Tokens promises that Create honours Launch.Token.
	Tokens bool
}

// Launch asks for instances that are all alike.
type Launch[Template any] struct {
	// Token is 32 random lowercase hexadecimal digits, the same each time a launch is repeated.
	Token string
	Count int
	// Tags include TagLaunch, which holds the token, and for a quorum TagMember.
	Tags     map[string]string
	Template Template
}

// Watcher is a provider that reports changes as they happen, so that the core need not wait for a poll.
type Watcher interface {
	// Watch calls emit once with nothing, as soon as no later change can be missed, and then with
	// the new state of the selected instances that change, Gone included, one call at a time.
	// It runs until ctx ends or it fails. A provider that cannot watch returns errors.ErrUnsupported.
	Watch(ctx context.Context, filter Filter, emit func(changed []Instance)) error
}

// Tagger is a provider that can tag existing instances, which lets a group adopt them.
type Tagger interface {
	// Tag sets the given tags and leaves the others.
	Tag(ctx context.Context, id string, tags map[string]string) error
}

// Finisher is a provider whose instances need a second step once they run, such as attaching a disk
// or joining a load balancer. They count as unavailable until it succeeds.
type Finisher[Template any] interface {
	// Finish is idempotent, and also undoes Drain. It returns a Busy error while the step is under
	// way, and is then called again.
	Finish(ctx context.Context, template Template, ids []string) error
}

// Drainer is a provider that can take instances out of service before they are destroyed.
type Drainer[Template any] interface {
	// Drain is idempotent. It returns a Busy error while work is still leaving the instances, and is
	// then called again. An absent instance is drained.
	Drain(ctx context.Context, template Template, ids []string) error
}

// Retirer is a provider that keeps something for a member across its replacements, such as a folder.
type Retirer interface {
	// Retire sets aside what was kept, so that the name starts empty if it joins again. It is
	// idempotent. The core calls it at least once after a retired member's last instance is gone, and
	// before the name can join again. After a Busy error it is called again.
	Retire(ctx context.Context, cluster, group, member string) error
}

// Switcher is a provider that can stop instances and start them again, which lets a group keep a warm pool.
// Its template must be a Declarer. Neither method need wait for the instances to get there.
type Switcher interface {
	// PowerOff stops instances and keeps their disks. One that is stopping, stopped or absent is a success.
	PowerOff(ctx context.Context, ids []string) error

	// PowerOn has stopped or suspended instances run again, and first takes off their TagWarming. It
	// leaves alone one that is pending, running or absent, and returns a Busy error for one that is still
	// stopping. An error of any class but Unknown, such as NoCapacity, promises that it started none.
	PowerOn(ctx context.Context, ids []string) error
}

// Suspender is a Switcher that can also keep the memory of the instances that it stops.
type Suspender interface {
	Switcher
	// Suspend is PowerOff, except that PowerOn resumes the instances instead of booting them.
	Suspend(ctx context.Context, ids []string) error
}

// Rebooter is a provider that can restart instances in place. Its template must be a Declarer.
type Rebooter interface {
	// Reboot restarts running instances, even hung ones, and skips those that are stopped or absent. Within
	// Info.ListLag of its return, each has gone down. They keep their IDs and disks, and are listed as Running
	// or Pending throughout.
	Reboot(ctx context.Context, ids []string) error
}

// MaxLogBytes is the most that Logs is asked for. The SDK cuts off the start of anything longer.
const MaxLogBytes = 256 << 10

// LogReader is a provider that can tell what an instance has printed.
type LogReader interface {
	// Logs returns the end of an instance's console or output, whatever its state. It returns nothing, and
	// no error, if there is none or the instance is absent.
	Logs(ctx context.Context, id string) ([]byte, error)
}

// Resolver is a provider whose templates can hold aliases: names whose meaning can move, such as an image
// family. The core resolves them when it plans, and from then on uses only the result. Its template must be
// Aliased. Create must still take an alias, since a group that an older core stored may hold one.
type Resolver[Template any] interface {
	// Resolve returns the template with every alias replaced by what it names now, so that it is valid and
	// holds none. A template with none comes back unchanged. It changes nothing on the platform, and returns
	// an Invalid error for an alias that names nothing.
	Resolve(ctx context.Context, template Template) (Template, error)
}

// Aliased is a template that can tell offline whether it holds an alias. Resolve is called only if it does,
// so that other groups can be planned and applied while the platform is out of reach.
type Aliased interface {
	HasAlias() bool
}

// Reconfigurer is a provider that can change some fields on running instances, such as their load
// balancers. Its template marks them with the option in_place, and must be a Declarer.
type Reconfigurer[Template any] interface {
	// Reconfigure takes instances from one template to another that differs only in such fields. It attaches
	// them to what only to has, and then detaches them from what only from has. It is idempotent, assumes
	// nothing about how far an earlier call got, and skips an absent instance. What no longer exists counts
	// as detached. It returns a Busy error while the change is under way, and is then called again.
	//
	// The core calls it only for instances that are meant to be in service. The others get the new template
	// from Finish when they return, so a provider that attaches anything must be a Finisher and a Drainer.
	Reconfigure(ctx context.Context, from, to Template, ids []string) error
}

// Validator is a template that can check itself, offline and without credentials.
// Settings check themselves with a method Validate() error.
type Validator interface {
	// Validate returns sdk.FieldErrorf errors, joined, for what the platform would refuse.
	Validate(use Use) error
}

// Claimant is a template that names things which only one instance can hold, such as an address or a disk.
// The core refuses a quorum in which two members claim the same.
type Claimant interface {
	Claims() []Claim
}

// Claim is one such thing.
type Claim struct {
	// Field is a dotted path in the template, such as "volumes.0.id".
	Field string
	// Resource is equal in two claims only if they are for the same thing, so it includes the kind, and the
	// zone or network within which a name is unique. It is compared, and never shown.
	Resource string
}

// Use says what a template is for.
type Use struct {
	// Member names the quorum member. It is empty in a scaler, where many instances share the template.
	Member string
	// PowerOff, Suspend and Reboot say what the group will do to the instances. Refuse a template that
	// rules one out, such as that of a VM which cannot be stopped.
	PowerOff, Suspend, Reboot bool
}
