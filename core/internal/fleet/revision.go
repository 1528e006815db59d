package fleet

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Revision is one version of a group's slots. Its templates never change, except that aliases in one
// that was stored unresolved are pinned. An apply may change the health checks and hooks beside them.
type Revision struct {
	Number int    `json:"number"`
	Slots  []Slot `json:"slots"`
	// Restart counts the restart commands so far. An instance from before the latest is outdated.
	Restart int `json:"restart,omitempty"`
	// Accepts lists, by slot, older hashes that differ from the slot's only in ignored or in-place fields.
	Accepts map[string][]string `json:"accepts,omitempty"`
	// Former lists by slot, oldest first, what its instances may still have in place of its in-place fields.
	Former    map[string][]Former `json:"former,omitempty"`
	Secrets   []string            `json:"secrets,omitempty"`
	CreatedAt time.Time           `json:"created_at"`
	Cause     string              `json:"cause"`
	Credit
	// Generation is when the revision last became the target.
	Generation int64 `json:"generation"`
	// Proven reports that it has been the stable revision.
	Proven bool `json:"proven,omitempty"`
	// Failure says why its last rollout failed.
	Failure string `json:"failure,omitempty"`
}

// Credit says whose a revision is.
type Credit struct {
	// Actor and Message are those of the change that made it.
	Actor   string `json:"actor,omitempty"`
	Message string `json:"message,omitempty"`
	// RestoredBy is the actor who last went back to it.
	RestoredBy string `json:"restored_by,omitempty"`
}

// Former is earlier values of a slot's in-place fields, which its instances in one scope were given.
type Former struct {
	Scope  string `json:"scope"`
	Fields Fields `json:"fields"`
}

// Slot returns the slot with the given name, or nil.
func (r *Revision) Slot(name string) *Slot {
	i, found := slices.BinarySearchFunc(r.Slots, name, func(s Slot, name string) int { return strings.Compare(s.Name, name) })
	if !found {
		return nil
	}
	return &r.Slots[i]
}

// SlotNames returns the names of the slots, in order.
func (r *Revision) SlotNames() []string {
	names := make([]string, len(r.Slots))
	for i := range r.Slots {
		names[i] = r.Slots[i].Name
	}
	return names
}

// Uses reports whether any slot launches through the named provider.
func (r *Revision) Uses(provider string) bool {
	return slices.ContainsFunc(r.Slots, func(slot Slot) bool { return slot.Provider == provider })
}

// restartMark cannot occur in a hash.
const restartMark = "-r"

// Tag returns the revision tag for an instance of the slot.
func (r *Revision) Tag(slot *Slot) string {
	if r.Restart == 0 {
		return slot.Hash
	}
	return slot.Hash + restartMark + strconv.Itoa(r.Restart)
}

// Satisfies reports whether an instance with the given revision tag can stay in the slot.
func (r *Revision) Satisfies(slot *Slot, tag string) bool {
	hash := HashOf(tag)
	return (hash == slot.Hash || slices.Contains(r.Accepts[slot.Name], hash)) && (r.Restart == 0 || RestartOf(tag) >= r.Restart)
}

// Fit returns the slot that an instance satisfies, if any, among those whose provider reaches it. One with no
// revision tag is about to be adopted, and so fits any. A scaler's instance may fit a placement other than its
// own, so that renaming a placement replaces nothing.
func (r *Revision) Fit(kind Kind, name, tag string, reaches func(provider string) bool) *Slot {
	fits := func(slot *Slot) bool { return reaches(slot.Provider) && (tag == "" || r.Satisfies(slot, tag)) }
	if slot := r.Slot(name); slot != nil && fits(slot) {
		return slot
	}
	if kind == Quorum {
		return nil
	}
	var best *Slot
	for i := range r.Slots {
		if slot := &r.Slots[i]; fits(slot) && (best == nil || slot.Priority < best.Priority) {
			best = slot
		}
	}
	return best
}

// HashOf returns the hash of the template that a revision tag records.
func HashOf(tag string) string {
	hash, _, _ := strings.Cut(tag, restartMark)
	return hash
}

// RestartOf returns how many restarts a revision tag records.
func RestartOf(tag string) int {
	_, count, restarted := strings.Cut(tag, restartMark)
	if !restarted {
		return 0
	}
	restart, _ := strconv.Atoi(count)
	return restart
}

const hashVersion = 1

// NewerTag reports whether a revision tag was made by a later Remuda, in a way that this one cannot check.
func NewerTag(tag string) bool {
	prefix, _, _ := strings.Cut(tag, "-")
	digits, versioned := strings.CutPrefix(prefix, "v")
	version, err := strconv.Atoi(digits)
	return versioned && err == nil && version > hashVersion
}

// HashTemplate returns the hash that instances of a template are tagged with. Spacing and the order of
// keys do not count. Running fleets carry these hashes, so the result for a given template is frozen.
func HashTemplate(template json.RawMessage) (string, error) {
	decoder := json.NewDecoder(bytes.NewReader(template))
	decoder.UseNumber()
	var fields map[string]any
	if err := decoder.Decode(&fields); err != nil {
		return "", fmt.Errorf("the template is not a JSON object: %w", err)
	}
	canonical, err := json.Marshal(fields)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(canonical)
	return fmt.Sprintf("v%d-%x", hashVersion, sum[:10]), nil
}
