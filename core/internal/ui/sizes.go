package ui

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	sampleInterval = 2 * time.Second
	// maxSizes bounds a group's history. Only changes are kept, so a quiet group's reaches far back.
	maxSizes = 500
)

// size is a group's size from one moment until the next size.
type size struct {
	// At is in Unix milliseconds.
	At      int64 `json:"at"`
	Desired int32 `json:"desired"`
	Healthy int32 `json:"healthy"`
}

// sizes is each group's recent history, oldest first.
type sizes struct {
	mu      sync.Mutex
	byGroup map[string][]size
}

// Run records the groups' sizes until ctx ends.
func (d *Dashboard) Run(ctx context.Context) {
	tick := time.NewTicker(sampleInterval)
	defer tick.Stop()
	var changed <-chan struct{}
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		if changed == nil || closed(changed) { // otherwise the sample would be the same
			changed = d.core.Changed()
			d.sizes.record(d.core.Status().Groups)
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// record forgets the groups that are not given.
func (s *sizes) record(groups []fleet.GroupStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, byGroup := time.Now().UnixMilli(), make(map[string][]size, len(groups))
	for _, group := range groups {
		history := s.byGroup[group.Name]
		// The counts of a group that is unknown, as under a new leader, would chart an outage that never was.
		if group.Phase != fleet.Unknown {
			history = extend(history, size{At: now, Desired: int32(group.Desired), Healthy: int32(group.Healthy)})
		}
		byGroup[group.Name] = history
	}
	s.byGroup = byGroup
}

func extend(history []size, next size) []size {
	if n := len(history); n > 0 && history[n-1].Desired == next.Desired && history[n-1].Healthy == next.Healthy {
		return history
	}
	if len(history) == maxSizes {
		history = slices.Delete(history, 0, 1)
	}
	return append(history, next)
}

// since returns the sizes recorded at or after a time, and the time from which to ask next.
func (s *sizes) since(at int64) (now int64, recent map[string][]size) {
	s.mu.Lock()
	defer s.mu.Unlock()
	recent = map[string][]size{}
	for name, history := range s.byGroup {
		first := len(history)
		for first > 0 && history[first-1].At >= at {
			first--
		}
		if first < len(history) {
			recent[name] = slices.Clone(history[first:])
		}
	}
	return time.Now().UnixMilli(), recent
}
