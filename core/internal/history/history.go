// Package history remembers how large and how healthy each group has been over the last day, and when that was
// not known. Each core keeps its own. Nothing depends on it, so no fault of its file stops a core.
package history

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	sampleInterval = 2 * time.Second
	saveInterval   = 30 * time.Second
	// maxSilence is the longest time between samples that is not a gap, as when the machine has slept.
	maxSilence = 5 * sampleInterval
	retention  = 24 * time.Hour

	// The groups share allSizes, and each has between minSizes and maxSizes.
	allSizes = 200_000
	minSizes = 16
	maxSizes = 1000
	// maxSeries leaves room for as many groups that have gone as there can be present ones.
	maxSeries = 2 * fleet.MaxGroups
)

// Core is what is sampled.
type Core interface {
	// Changed returns a channel that is closed when the status next changes.
	Changed() <-chan struct{}
	Status() fleet.ClusterStatus
	// AwaitState fails on a core whose status would pass for that of an empty fleet.
	AwaitState(ctx context.Context) error
}

// History is the past of every group, whether or not it still exists.
type History struct {
	log hclog.Logger
	// path is empty if the file must be left alone.
	path string

	mu sync.Mutex
	// byTag is by the groups' tags, which outlast a rename.
	byTag map[string]*series
	// through is the time of the last sample, in Unix milliseconds.
	through int64
	problem string
}

// Follow samples a core until ctx ends, and then saves once more.
func (h *History) Follow(ctx context.Context, core Core) {
	samples, saves := time.NewTicker(sampleInterval), time.NewTicker(saveInterval)
	defer samples.Stop()
	defer saves.Stop()
	var changed <-chan struct{}
	for {
		select {
		case <-samples.C:
			if resumed := h.advance(time.Now().UnixMilli()); resumed || changed == nil || closed(changed) {
				changed = core.Changed()
				informed := core.AwaitState(ctx) == nil
				status := core.Status()
				h.record(status.Groups, informed && status.Leader != "")
			}
		case <-saves.C:
			h.save()
			changed = nil // a follower's status also turns unknown by age alone
		case <-ctx.Done():
			h.save()
			return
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

// advance moves the history on to the time of a sample, and reports whether it was broken off before.
func (h *History) advance(now int64) (resumed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if resumed = now < h.through || now-h.through > maxSilence.Milliseconds(); resumed {
		h.interrupt(now)
	}
	h.through = now
	return resumed
}

// interrupt begins a gap just after the last sample, so that a change which that saw is kept.
func (h *History) interrupt(now int64) {
	h.through = min(h.through+1, now)
	h.breakOff()
}

// breakOff begins a gap for every group, and drops what lies after it, as when the clock has been set back.
func (h *History) breakOff() {
	for _, s := range h.byTag {
		if s.Sizes = slices.DeleteFunc(s.Sizes, func(size Size) bool { return size.At > h.through }); !s.Gone {
			s.add(Size{At: h.through, Unknown: true})
		}
	}
}

// record takes a sample. Unless it is trusted, it says nothing about any group, not even that one has gone.
func (h *History) record(groups []fleet.GroupStatus, trusted bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !trusted {
		h.breakOff()
		return
	}
	present := make(map[string]bool, len(groups))
	for _, group := range groups {
		tag := group.GroupTag()
		if present[tag] = true; h.byTag[tag] == nil {
			h.byTag[tag] = &series{}
		}
		size := Size{At: h.through, Desired: group.Desired, Healthy: group.Healthy}
		// Under a new leader, the counts would chart an outage that never was.
		if group.Phase == fleet.Unknown || !group.Counted() || group.Unprobed > 0 {
			size = Size{At: h.through, Unknown: true}
		}
		s := h.byTag[tag]
		s.Name, s.Gone = group.Name, false
		s.add(size)
	}
	for tag, s := range h.byTag {
		if !present[tag] {
			s.Gone = true
			s.add(Size{At: h.through})
		}
	}
	h.trim()
}

func (h *History) trim() {
	limit := min(max(allSizes/max(len(h.byTag), 1), minSizes), maxSizes)
	horizon := h.through - retention.Milliseconds()
	for tag, s := range h.byTag {
		if s.Sizes = thin(s.Sizes[inForce(s.Sizes, horizon):], limit); s.Gone && s.changedAt() <= horizon {
			delete(h.byTag, tag)
		}
	}
	if surplus := len(h.byTag) - maxSeries; surplus > 0 {
		for _, tag := range slices.SortedFunc(maps.Keys(h.byTag), func(a, b string) int { return byRelevance(h.byTag[a], h.byTag[b]) })[:surplus] {
			delete(h.byTag, tag)
		}
	}
}

// Of returns a group's sizes from the one in force at a time, which is in Unix milliseconds.
func (h *History) Of(name string, since int64) []Size {
	h.mu.Lock()
	defer h.mu.Unlock()
	var found *series
	for _, s := range h.byTag {
		if s.Name == name && (found == nil || byRelevance(found, s) < 0) {
			found = s
		}
	}
	if found == nil {
		return nil
	}
	return slices.Clone(found.Sizes[inForce(found.Sizes, since):])
}

// Total is as Of for the sum of the groups that are picked by name. It is unknown while any of them is.
func (h *History) Total(picks func(name string) bool, since int64) []Size {
	var parts [][]Size
	h.mu.Lock()
	for _, s := range h.byTag {
		if picks(s.Name) {
			parts = append(parts, slices.Clone(s.Sizes[inForce(s.Sizes, since):]))
		}
	}
	h.mu.Unlock()
	return thin(sum(parts, since), 2*maxSizes)
}

// Problem says why some of the past is missing or will not outlast a restart, if that is so.
func (h *History) Problem() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.problem
}
