package fleet

import "encoding/json"

// Limits on what one cluster may ask for.
const (
	MaxGroups     = 10_000
	MaxSize       = 1_000_000
	MaxMembers    = 10_000
	MaxPlacements = 100
	MaxReboots    = 100
	// MaxTemplateBytes bounds one evaluated template, as JSON.
	MaxTemplateBytes = 1 << 20
)

// Kind tells the two sorts of group apart.
type Kind string

// A scaler is a number of interchangeable instances; a quorum is a set of named members.
const (
	Scaler Kind = "scaler"
	Quorum Kind = "quorum"
)

// Spec is an evaluated group block, with Remuda's own defaults filled in.
type Spec struct {
	Name   string `json:"name"`
	Policy Policy `json:"policy"`
	// Slots are in name order.
	Slots []Slot `json:"slots"`
	// Secrets are the sensitive strings that the group uses, to be scrubbed from errors and hook output.
	Secrets []string `json:"secrets,omitempty"`
	// InPlace is as in Definition. The leader sets it.
	InPlace map[string][]string `json:"-"`
}

// Slot is one thing that a group can launch: a quorum's member or a scaler's placement.
// A scaler without placement blocks has a single slot with no name.
type Slot struct {
	Name string `json:"name,omitempty"`
	// Provider is an instance block's type and name, such as "process.local".
	Provider string `json:"provider"`
	Priority int    `json:"priority,omitempty"`
	// Template holds only what the user set, in the form that sdk/schema describes.
	Template json.RawMessage `json:"template"`
	// Aliases are the fields that resolving changed in Template, as the user wrote them. The leader sets them.
	Aliases Fields `json:"aliases,omitempty"`
	// Sensitive lists the paths in Template, such as ["env", "TOKEN"], whose values are never shown.
	Sensitive [][]string `json:"sensitive,omitempty"`
	// Hash is what instances are tagged with. The core sets it to HashTemplate(Template), unless an earlier
	// template launched the same instances, and so hands its own on.
	Hash   string          `json:"hash,omitempty"`
	Health *HealthCheck    `json:"health,omitempty"`
	Checks map[Role]*Check `json:"check,omitempty"`
	Hooks  []Hook          `json:"hooks,omitempty"`
}

// Written returns the template as the user wrote it.
func (s *Slot) Written() json.RawMessage { return s.Aliases.Over(s.Template) }

// HealthCheck is a probe. Exactly one of HTTP, TCP and Command is set.
type HealthCheck struct {
	// HTTP is a path, with any query, that must answer 2xx.
	HTTP string `json:"http,omitempty"`
	// Headers are sent with an HTTP probe.
	Headers map[string]string `json:"headers,omitempty"`
	// TLS makes an HTTP probe use HTTPS.
	TLS     *ProbeTLS `json:"tls,omitempty"`
	TCP     bool      `json:"tcp,omitempty"`
	Command []string  `json:"command,omitempty"`
	// Port is zero for the instance's own.
	Port     int      `json:"port,omitempty"`
	Interval Duration `json:"interval"`
	Timeout  Duration `json:"timeout"`
	// Failures is how many probes in a row must fail before an instance is unhealthy.
	Failures int `json:"failures"`
	// Grace is how long a new instance may take to pass its first probe.
	Grace Duration `json:"grace"`
}

// ProbeTLS says how an HTTPS probe checks the instance's certificate.
type ProbeTLS struct {
	// CA is PEM text. Empty means the system's roots.
	CA         string `json:"ca,omitempty"`
	ServerName string `json:"server_name,omitempty"`
	SkipVerify bool   `json:"skip_verify,omitempty"`
}

// HookPoint is a moment in an instance's life at which hooks run.
type HookPoint string

// The hook points, in the order that an instance meets them.
const (
	BeforeCreate  HookPoint = "before_create"
	AfterHealthy  HookPoint = "after_healthy"
	HandoverPoint HookPoint = "handover"
	BeforeDestroy HookPoint = "before_destroy"
	AfterDestroy  HookPoint = "after_destroy"
)

// HookPoints lists them.
var HookPoints = []HookPoint{BeforeCreate, AfterHealthy, HandoverPoint, BeforeDestroy, AfterDestroy}

// Hook is a command that the leader runs. Hooks at one point run in the order written.
type Hook struct {
	Point HookPoint `json:"point"`
	// Name is what status and events call it.
	Name    string   `json:"name,omitempty"`
	Command []string `json:"command"`
	Timeout Duration `json:"timeout"`
	// When the command fails, Continue lets the step go on, and Revert fails the rollout that the step is part of.
	Continue bool `json:"continue,omitempty"`
	Revert   bool `json:"revert,omitempty"`
}

// Reason is why an instance is created or destroyed, as hooks are told in REMUDA_REASON.
type Reason string

// The reasons for a launch or a removal.
const (
	Bootstrap Reason = "bootstrap"
	Join      Reason = "join"
	Replace   Reason = "replace"
	Retire    Reason = "retire"
	Destroy   Reason = "destroy"
	// ForPool is a launch for the warm pool, or a removal from it.
	ForPool    Reason = "warm"
	ForStandby Reason = "standby"
	ForReboot  Reason = "reboot"
)
