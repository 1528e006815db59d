package mock

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// Settings say where the cloud lives and how it treats this plugin's calls.
type Settings struct {
	Dir           string         `remuda:"dir,required,path" doc:"The folder where the cloud lives. Its real path is the scope."`
	Latency       time.Duration  `remuda:"latency" doc:"How long each call takes, half before it takes effect and half after."`
	BootTime      time.Duration  `remuda:"boot_time" doc:"How long a new or rebooted instance is pending."`
	StartTime     time.Duration  `remuda:"start_time" doc:"How long a stopped or suspended instance is pending once it is powered on."`
	StopTime      time.Duration  `remuda:"stop_time" doc:"How long an instance is stopping once it is destroyed, powered off or suspended."`
	ListLag       time.Duration  `remuda:"list_lag" doc:"Lists and watch events show the cloud as it was this long ago. An instance is then listed as gone for 5s."`
	Watch         bool           `remuda:"watch" default:"true" doc:"Whether to offer watch events."`
	Idempotent    bool           `remuda:"idempotent" default:"true" doc:"Whether to honour launch tokens."`
	MaxBatch      int            `remuda:"max_batch" default:"1000" doc:"The most instances that one call may name."`
	Rate          float64        `remuda:"rate" doc:"Calls a second for each plugin process, with a second's worth of burst; others are throttled. Unlimited if unset."`
	Capacity      map[string]int `remuda:"capacity" doc:"The most instances in each zone, not counting stopped ones; other zones are unlimited. A launch gets what fits, and a no-capacity error."`
	FailRate      float64        `remuda:"fail_rate" doc:"The share of calls that fail unexecuted, with an unknown outcome, from 0 to 1."`
	LostReplyRate float64        `remuda:"lost_reply_rate" doc:"The share of the other calls that take effect and then fail in the same way."`
	Seed          int            `remuda:"seed" doc:"Chooses which calls fail."`
	BrokenImages  []string       `remuda:"broken_images" doc:"Instances of these images run but report impaired."`
	Balancers     []string       `remuda:"balancers" doc:"The load balancers that the cloud has. With any, the provider finishes and drains instances."`
}

// Validate reports every setting that is out of range.
func (s Settings) Validate() error {
	var found problems
	found.unless(s.Dir != "", "dir", "must name a folder")
	found.unless(s.Latency >= 0, "latency", notNegative)
	found.unless(s.BootTime >= 0, "boot_time", notNegative)
	found.unless(s.StartTime >= 0, "start_time", notNegative)
	found.unless(s.StopTime >= 0, "stop_time", notNegative)
	found.unless(s.ListLag >= 0, "list_lag", notNegative)
	found.unless(s.MaxBatch >= 1, "max_batch", "must be at least 1")
	found.unless(s.Rate >= 0, "rate", notNegative)
	found.unless(s.FailRate >= 0 && s.FailRate <= 1, "fail_rate", aShare)
	found.unless(s.LostReplyRate >= 0 && s.LostReplyRate <= 1, "lost_reply_rate", aShare)
	for _, zone := range slices.Sorted(maps.Keys(s.Capacity)) {
		found.unless(s.Capacity[zone] >= 0, "capacity."+zone, notNegative)
	}
	return errors.Join(found...)
}

// Template describes a simulated instance.
type Template struct {
	Image     string   `remuda:"image" json:"image,omitempty" doc:"What the instance boots. \"@NAME\" is an alias, which the alias command points at an image."`
	Zone      string   `remuda:"zone" json:"zone,omitempty" doc:"The zone whose capacity it uses."`
	Address   string   `remuda:"address" json:"address,omitempty" doc:"A member's fixed IP address. A free loopback one if unset."`
	CPUs      int      `remuda:"cpus" json:"cpus,omitempty" doc:"The processors that it reports."`
	MemoryMB  int      `remuda:"memory_mb" json:"memory_mb,omitempty" doc:"The memory that it reports."`
	UserData  string   `remuda:"user_data,sensitive" json:"user_data,omitempty" doc:"Recorded in the journal, and never run."`
	Console   string   `remuda:"console" json:"console,omitempty" doc:"Text that it prints to its console at each boot."`
	Balancers []string `remuda:"balancers,in_place" json:"balancers,omitempty" doc:"The load balancers that it is in while it serves."`
}

// Abilities implements instance.Declarer. Whether the provider can watch, finish and drain depends on its settings.
func (Template) Abilities() instance.Abilities {
	return instance.Abilities{Tag: true, PowerOff: true, Suspend: true, Reboot: true, Logs: true, Resolve: true, Reconfigure: true}
}

// HasAlias implements instance.Aliased.
func (t Template) HasAlias() bool { return strings.HasPrefix(t.Image, aliasPrefix) }

// Validate implements instance.Validator.
func (t Template) Validate(use instance.Use) error { return t.check(use.Member == "") }

// check validates a template that is shared by several instances, or meant for just one.
func (t Template) check(shared bool) error {
	var found problems
	found.unless(t.CPUs >= 0, "cpus", notNegative)
	found.unless(t.MemoryMB >= 0, "memory_mb", notNegative)
	if t.Address != "" {
		_, err := netip.ParseAddr(t.Address)
		found.unless(err == nil, "address", "must be an IP address, such as 127.0.0.10")
		found.unless(!shared, "address", "cannot be shared by a scaler's instances; leave it out, or use members")
	}
	return errors.Join(found...)
}

const (
	notNegative = "must not be negative"
	aShare      = "must be from 0 to 1, such as 0.3 for 30%"
)

type problems []error

func (p *problems) unless(ok bool, field, message string) {
	if !ok {
		*p = append(*p, sdk.FieldErrorf(field, "%s", message))
	}
}
