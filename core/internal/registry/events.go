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

	"github.com/samber/lo"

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

// Stamp gives events their ID and, where missing, their Time and Level, and cuts their text to size.
func (r *Registry) Stamp(events []fleet.Event) {
	l, now := r.events, time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range events {
		l.stamp(&events[i], now)
	}
}

// Record adds events, stamping those that have no ID. This core's reads show them at once; they are stored
// in the background.
func (r *Registry) Record(events ...fleet.Event) {
	if len(events) == 0 {
		return
	}
	r.events.add(events, time.Now())
	r.changed.fire()
	r.eventsDue.ring()
}

// Events returns the kept events that this core learnt of after the one with the given ID, in that order, so that
// a reader misses none that comes late. If it has no such event, it goes by the IDs.
func (r *Registry) Events(after string) []fleet.Event {
	l := r.events
	l.mu.Lock()
	defer l.mu.Unlock()
	at, found := l.find(after)
	var later []*keptEvent
	for i, event := range l.kept {
		if found && event.arrival > l.kept[at].arrival || !found && i >= at {
			later = append(later, event)
		}
	}
	slices.SortFunc(later, func(a, b *keptEvent) int { return cmp.Compare(a.arrival, b.arrival) })
	return lo.Map(later, func(event *keptEvent, _ int) fleet.Event { return event.Event })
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
	kept     []*keptEvent
	arrivals int
	// clock starts each ID. It is the time in microseconds, but always above any ID seen, so order
	// survives a clock that is set back and a successor whose clock is behind.
	clock int64
	// unstored holds the IDs of kept events that the state lacks.
	unstored map[string]bool
	// expired holds the keys of events that the state has but that are no longer kept.
	expired map[string]bool
}

type keptEvent struct {
	fleet.Event
	// arrival orders events by when this core learnt of them.
	arrival int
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
	for _, event := range events[max(len(events)-MaxEvents, 0):] {
		if event.ID == "" {
			l.stamp(&event, now)
		}
		l.insert(event)
		l.unstored[event.ID] = true
	}
	l.trim()
}

func (l *eventLog) stamp(event *fleet.Event, now time.Time) {
	l.clock = max(l.clock, now.UnixMicro())
	event.ID, event.Level = l.nextID(), cmp.Or(event.Level, fleet.Info)
	if event.Time.IsZero() {
		event.Time = now.UTC()
	}
	event.Message = fleet.Clip(event.Message, maxEventText)
	if excess := len(event.Output) - maxEventText; excess > 0 {
		event.Output = "…" + strings.ToValidUTF8(event.Output[excess:], "")
	}
}

func (l *eventLog) nextID() string {
	l.clock++
	return fmt.Sprintf("%016x-%s", l.clock, l.suffix)
}

// apply reports whether the update brought an event that is news here.
func (l *eventLog) apply(u update) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	slices.SortFunc(u.events, func(a, b fleet.Event) int { return cmp.Compare(a.ID, b.ID) })
	var early []*keptEvent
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
		event.ID = l.nextID()
		l.insert(event.Event)
		l.unstored[event.ID] = true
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
		l.arrivals++
		l.kept = slices.Insert(l.kept, at, &keptEvent{event, l.arrivals})
	}
	return !found
}

func (l *eventLog) find(id string) (int, bool) {
	return slices.BinarySearchFunc(l.kept, id, func(e *keptEvent, id string) int { return cmp.Compare(e.ID, id) })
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
			events = append(events, event.Event)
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
