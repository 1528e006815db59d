package fleet

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Limits on one group, beside those in spec.go.
const (
	// MaxNameLength is that of a DNS label, and of a label's value on GCE.
	MaxNameLength = 63
	MaxHooks      = 100
	MaxHookName   = 100
	MaxHeaders    = 100
	MaxMetrics    = 100
	MaxSchedules  = 100
	MaxWaves      = 100
	MaxGates      = 100
	// MinInterval is the shortest time between probes, samples or polls.
	MinInterval = Duration(10 * time.Millisecond)
	// MaxDuration keeps sums of times and durations from overflowing.
	MaxDuration = Duration(10 * 365 * 24 * time.Hour)
)

// Violation is one rule that a Spec breaks.
type Violation struct {
	Group string
	// Slot is the member or placement at fault, if the fault is not the whole group's.
	Slot string
	// Path is the place in a group block, such as "update.max_surge". Repeated blocks are numbered
	// from zero, as in "autoscale.metric.1.query". It is empty for the group or slot itself.
	Path    string
	Message string
}

// Violations is an ErrInvalid that lists the rules broken.
type Violations []Violation

func (v Violations) Error() string {
	lines := make([]string, len(v))
	for i, violation := range v {
		place := []string{fmt.Sprintf("group %.80q", violation.Group), fmt.Sprintf("%.80s", violation.Slot), violation.Path, violation.Message}
		lines[i] = strings.Join(slices.DeleteFunc(place, func(part string) bool { return part == "" }), ": ")
	}
	return strings.Join(lines, "\n")
}

func (v Violations) Unwrap() error { return ErrInvalid }

var (
	namePattern   = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9_-]*[a-zA-Z0-9])?$`)
	memberPattern = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9_.-]*[a-zA-Z0-9])?$`)
)

// CheckName says why a name would not be safe in tags and DNS names, if it would not.
func CheckName(name string) error {
	if len(name) > MaxNameLength || !namePattern.MatchString(name) {
		return nameError(name, "hyphens and underscores")
	}
	return nil
}

// CheckMemberName is like CheckName but allows dots, as in an address. The name is safe for a folder.
func CheckMemberName(name string) error {
	if len(name) > MaxNameLength || !memberPattern.MatchString(name) || strings.Contains(name, "..") {
		return nameError(name, "hyphens, underscores and single dots")
	}
	return nil
}

func nameError(name, punctuation string) error {
	return fmt.Errorf("%.80q is not a valid name: use 1 to %d ASCII letters, digits, %s, with a letter or digit at each end",
		name, MaxNameLength, punctuation)
}

// Validate returns the Violations of a spec, or nil. It does not check templates against a schema.
func (s Spec) Validate() error {
	var found Violations
	group := checker{found: &found, at: Violation{Group: s.Name}}
	group.noError("", CheckName(s.Name))
	switch s.Policy.Kind {
	case Scaler:
		group.scaler(s)
	case Quorum:
		group.quorum(s)
	default:
		group.fail("", "the kind must be %q or %q, not %.80q", Scaler, Quorum, s.Policy.Kind)
	}
	group.policy(s.Policy)
	group.dependencies(s.Policy.DependsOn)
	group.slots(s.Slots)
	if len(found) == 0 {
		return nil
	}
	return found
}

// checker collects the violations at and below one place.
type checker struct {
	found *Violations
	at    Violation
}

func (c checker) in(path string) checker {
	c.at.Path = strings.Trim(c.at.Path+"."+path, ".")
	return c
}

func (c checker) nth(block string, i int) checker { return c.in(block + "." + strconv.Itoa(i)) }

func (c checker) fail(path, format string, args ...any) {
	const enough = 100
	if len(*c.found) < enough {
		violation := c.in(path).at
		violation.Message = fmt.Sprintf("%.500s", fmt.Sprintf(format, args...))
		*c.found = append(*c.found, violation)
	}
}

func (c checker) require(holds bool, path, message string) {
	if !holds {
		c.fail(path, "%s", message)
	}
}

func (c checker) noError(path string, err error) {
	if err != nil {
		c.fail(path, "%v", err)
	}
}

func (c checker) count(path string, value, least, most int) {
	if value < least || value > most {
		c.fail(path, "must be from %d to %d, not %d", least, most, value)
	}
}

func (c checker) atMost(path string, length, most int) {
	if length > most {
		c.fail(path, "there are %d, and the limit is %d", length, most)
	}
}

func (c checker) duration(path string, value, least Duration) {
	if value < least || value > MaxDuration {
		c.fail(path, "must be from %s to ten years, not %s", least, value)
	}
}

func (c checker) amount(path string, amount Amount) {
	c.noError(path, new(Amount).UnmarshalText([]byte(amount.String())))
}

func (c checker) command(command []string) {
	c.require(len(command) > 0 && command[0] != "", "command", `must name a program, as in ["./script.sh", "argument"]`)
}

func (c checker) scaler(s Spec) {
	policy := s.Policy
	c.count("size", policy.Size, 0, MaxSize)
	c.require(len(s.Slots) > 0, "", "a scaler needs a template")
	c.atMost("placement", len(s.Slots), MaxPlacements)
	for _, slot := range s.Slots {
		c.ofSlot(slot).require(slot.Checks[Leader] == nil, "check.leader", "only a quorum's members can lead")
		if slot.Name != "" || len(s.Slots) > 1 {
			c.ofSlot(slot).noError("", CheckName(slot.Name))
		}
	}
	c.require(policy.Update.MaxSurge.Value > 0 || policy.Update.MaxUnavailable.Value > 0, "update.max_surge",
		"with max_surge and max_unavailable both zero no instance could ever be replaced; raise one of them")
	c.require(policy.RebalanceAfter == 0 || policy.Update.MaxSurge.Value > 0, "rebalance_after",
		"moving an instance starts the new one first, so update.max_surge must be above zero")
	if policy.Autoscale != nil {
		c.require(policy.Size == 0, "size", "autoscale sets the size; remove one of them")
		c.in("autoscale").autoscale(*policy.Autoscale)
	}
	if pool := policy.WarmPool; pool != nil {
		c.amount("warm_pool.size", pool.Size)
		c.require(pool.State == PoolStopped || pool.State == PoolSuspended, "warm_pool.state", `must be "stopped" or "suspended"`)
	}
}

func (c checker) quorum(s Spec) {
	policy := s.Policy
	c.require(len(s.Slots) > 0, "members", "a quorum needs at least one member; `remuda destroy` removes a group")
	c.atMost("members", len(s.Slots), MaxMembers)
	for _, slot := range s.Slots {
		c.ofSlot(slot).noError("", CheckMemberName(slot.Name))
		c.ofSlot(slot).require(slot.Priority == 0, "priority", "a quorum has no placements")
	}
	c.require(policy.Size == 0, "size", "a quorum's size is the number of its members")
	c.require(policy.Autoscale == nil, "autoscale", "a quorum has fixed members and cannot autoscale")
	c.require(policy.WarmPool == nil, "warm_pool", "a quorum has no pool, since a member never has two instances")
	c.require(policy.RebalanceAfter == 0, "rebalance_after", "a quorum has no placements to rebalance")
	c.require(policy.Update.MaxSurge.Value == 0, "update.max_surge", "must be 0 in a quorum, since a member never has two instances")
	c.require(policy.Update.MaxUnavailable.Value > 0, "update.max_unavailable",
		"must be above zero in a quorum, which cannot surge, or no member could ever be replaced")
}

func (c checker) policy(policy Policy) {
	c.amount("update.max_surge", policy.Update.MaxSurge)
	c.amount("update.max_unavailable", policy.Update.MaxUnavailable)
	c.count("update.canary", policy.Update.Canary, 0, MaxSize)
	c.duration("update.min_healthy_time", policy.Update.MinHealthyTime, 0)
	c.duration("update.deadline", policy.Update.Deadline, MinInterval)
	c.in("update").release(policy.Update)
	for _, path := range policy.Update.IgnoreChanges {
		c.require(len(path) > 0, "update.ignore_changes", "each entry must name a template field")
	}
	c.amount("repair.max_unhealthy", policy.MaxUnhealthy)
	c.count("repair.reboots", policy.Reboots, 0, MaxReboots)
	c.duration("max_age", policy.MaxAge, 0)
	c.duration("drain_time", policy.DrainTime, 0)
	c.duration("rebalance_after", policy.RebalanceAfter, 0)
	if policy.Maintenance != nil {
		c.in("maintenance").window(*policy.Maintenance)
	}
}

func (c checker) ofSlot(slot Slot) checker {
	c.at.Slot = slot.Name
	return c
}

func (c checker) slots(slots []Slot) {
	seen := make(map[string]bool, len(slots))
	for i, slot := range slots {
		c := c.ofSlot(slot)
		// DNS, and folders on macOS, ignore case.
		if folded := strings.ToLower(slot.Name); seen[folded] {
			c.fail("", "the name %q is used twice, if case is ignored", slot.Name)
		} else {
			seen[folded] = true
		}
		c.require(i == 0 || slots[i-1].Name <= slot.Name, "", "slots must be in name order")
		c.require(slot.Provider != "", "provider", "is required")
		c.count("priority", slot.Priority, -MaxSize, MaxSize)
		if len(slot.Template) > MaxTemplateBytes {
			c.fail("template", "is %d bytes as JSON, and the limit is %d", len(slot.Template), MaxTemplateBytes)
		} else {
			c.require(json.Valid(slot.Template) && slot.Template[0] == '{', "template", "must be a JSON object")
		}
		if slot.Health != nil {
			c.in("health").health(*slot.Health)
		}
		for _, role := range slices.Sorted(maps.Keys(slot.Checks)) {
			c.in("check."+string(role)).check(role, slot.Checks[role])
		}
		c.atMost("hook", len(slot.Hooks), MaxHooks)
		for i, hook := range slot.Hooks {
			c.nth("hook", i).hook(hook)
			c.nth("hook", i).require(hook.Point != HandoverPoint || slot.Checks[Leader] != nil, "", `a handover needs a check "leader" block, to say which member leads`)
		}
	}
}
