package registry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
	"github.com/remuda/remuda/sdk/state"
)

const (
	// MaxEvents is how many events are kept. The oldest go first.
	MaxEvents = 2000
	// maxEventText bounds an event's message, which keeps its start, and its output, which keeps its end.
	maxEventText = 8 << 10
	// eventsPerPut keeps a call to a few megabytes at worst.
	eventsPerPut = 200
	// eventGap lets a burst of events share a write.
	eventGap = 50 * time.Millisecond
)

// Record adds events, setting their ID and, where missing, their Time and Level. This core's reads show
// them at once; they are stored in the background.
func (r *Registry) Record(events ...fleet.Event) {
	if len(events) == 0 {
		return
	}
	r.events.add(events, time.Now())
	r.changed.fire()
	r.eventsDue.ring()
}

// Events returns the kept events whose ID is after the given one, oldest first.
func (r *Registry) Events(after string) []fleet.Event {
	l := r.events
	l.mu.Lock()
	defer l.mu.Unlock()
	start, found := l.find(after)
	if found {
		start++
	}
	return append([]fleet.Event{}, l.kept[start:]...)
}

// IsEventID reports whether text has a place in the order of events, whether or not such an event is kept.
func IsEventID(text string) bool {
	_, ok := clockOf(text)
	return ok
}

// clockOf returns the reading of the clock that starts an event's ID.
func clockOf(id string) (int64, bool) {
	digits, _, _ := strings.Cut(id, "-")
	clock, err := strconv.ParseUint(digits, 16, 62)
	return int64(clock), err == nil && digits == fmt.Sprintf("%016x", clock)
}

// storeEvents writes recorded events until ctx ends.
func (r *Registry) storeEvents(ctx context.Context) {
	if r.WaitLoaded(ctx) != nil { // until then, IDs may change
		return
	}
	retry := r.retrier("storing events")
	for r.eventsDue.wait(ctx) {
		err := r.flushEvents(ctx)
		if err != nil {
			r.eventsDue.ring()
		}
		retry.after(ctx, err)
		pause.For(ctx, eventGap)
	}
}

func (r *Registry) flushEvents(ctx context.Context) error {
	unstored := r.events.backlog()
	if len(unstored) == 0 {
		return nil // whoever adds events deletes the old ones, so that cores do not all repeat it
	}
	for events := range slices.Chunk(unstored, eventsPerPut) {
		records := make([]state.Record, 0, len(events))
		for _, event := range events {
			if value, err := encode(event); err != nil {
				r.warnOnce(unencodable, kindEvent.key(event.ID), err)
			} else {
				records = append(records, state.Record{Key: kindEvent.key(event.ID), Value: value})
			}
		}
		if _, err := r.put(ctx, records); err != nil {
			return err
		}
		r.events.markStored(events)
	}
	expired := r.events.expiredKeys()
	if err := r.delete(ctx, expired); err != nil {
		return err
	}
	r.events.markDeleted(expired)
	return nil
}

// eventLog is the newest events, whether recorded here or read from the state.
type eventLog struct {
	// suffix ends the IDs made here, to tell them from another core's.
	suffix string

	mu sync.Mutex
	// kept is in ID order.
	kept []fleet.Event
	// clock starts each ID. It is the time in microseconds, but always above any ID seen, so order
	// survives a clock that is set back and a successor whose clock is behind.
	clock int64
	// unstored holds the IDs of kept events that the state lacks.
	unstored map[string]bool
	// expired holds the keys of events that the state has but that are no longer kept.
	expired map[string]bool
}

func newEventLog(core string) *eventLog {
	return &eventLog{
		suffix:   fmt.Sprintf("%08x", uint32(digest([]byte(core)))),
		unstored: map[string]bool{},
		expired:  map[string]bool{},
	}
}

func (l *eventLog) add(events []fleet.Event, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clock = max(l.clock, now.UnixMicro())
	for _, event := range events[max(len(events)-MaxEvents, 0):] {
		if event.Time.IsZero() {
			event.Time = now.UTC()
		}
		event.Level = cmp.Or(event.Level, fleet.Info)
		if len(event.Message) > maxEventText {
			event.Message = strings.ToValidUTF8(event.Message[:maxEventText], "") + "…"
		}
		if excess := len(event.Output) - maxEventText; excess > 0 {
			event.Output = "…" + strings.ToValidUTF8(event.Output[excess:], "")
		}
		l.append(event)
	}
	l.trim()
}

func (l *eventLog) append(event fleet.Event) {
	l.clock++
	event.ID = fmt.Sprintf("%016x-%s", l.clock, l.suffix)
	l.kept = append(l.kept, event)
	l.unstored[event.ID] = true
}

// apply reports whether the update brought an event that is news here.
func (l *eventLog) apply(u update) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	slices.SortFunc(u.events, func(a, b fleet.Event) int { return cmp.Compare(a.ID, b.ID) })
	var early []fleet.Event
	if u.first && len(l.kept) > 0 && len(u.events) > 0 && l.kept[0].ID <= u.events[len(u.events)-1].ID {
		// These were recorded before the stored IDs were known, by a clock that is behind them.
		early, l.kept = l.kept, nil
		clear(l.unstored)
	}
	if u.complete {
		clear(l.expired)
		for _, event := range l.kept {
			l.unstored[event.ID] = true
		}
	}
	for _, event := range u.events {
		changed = l.insert(event) || changed
	}
	for _, event := range early {
		l.append(event)
	}
	for _, key := range u.deleted {
		if k, id := parseKey(key); k == kindEvent {
			delete(l.expired, key)
			if at, found := l.find(id); found {
				l.kept = slices.Delete(l.kept, at, at+1)
				delete(l.unstored, id)
			}
		}
	}
	l.trim()
	return changed
}

func (l *eventLog) insert(event fleet.Event) bool {
	clock, ok := clockOf(event.ID)
	if !ok {
		l.expired[kindEvent.key(event.ID)] = true // it has no place in the order
		return false
	}
	l.clock = max(l.clock, clock)
	delete(l.unstored, event.ID)
	at, found := l.find(event.ID)
	if !found {
		l.kept = slices.Insert(l.kept, at, event)
	}
	return !found
}

func (l *eventLog) find(id string) (int, bool) {
	return slices.BinarySearchFunc(l.kept, id, func(e fleet.Event, id string) int { return cmp.Compare(e.ID, id) })
}

func (l *eventLog) trim() {
	excess := max(len(l.kept)-MaxEvents, 0)
	for _, event := range l.kept[:excess] {
		if !l.unstored[event.ID] {
			l.expired[kindEvent.key(event.ID)] = true
		}
		delete(l.unstored, event.ID)
	}
	clear(l.kept[:excess])
	l.kept = l.kept[excess:]
}

func (l *eventLog) backlog() []fleet.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	events := make([]fleet.Event, 0, len(l.unstored))
	for _, event := range l.kept {
		if l.unstored[event.ID] {
			events = append(events, event)
		}
	}
	return events
}

func (l *eventLog) markStored(events []fleet.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range events {
		delete(l.unstored, event.ID)
	}
}

func (l *eventLog) expiredKeys() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.expired))
}

func (l *eventLog) markDeleted(keys []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		delete(l.expired, key)
	}
}
