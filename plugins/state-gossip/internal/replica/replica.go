// Package replica is a replicated map in which each key's latest write wins. It does no I/O and is told the time.
//
// Besides its entries, a replica keeps a vector of the writes that it has seen, with no gaps. The vector
// is the digest that tells a peer what to send. It is also what makes tombstones safe to drop: a write
// that was seen and is no longer held must have been superseded, so it is never taken back.
package replica

import (
	"maps"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk/state"
)

// Entry is a write. One without a value is a tombstone.
type Entry struct {
	Key   string
	Value []byte
	Stamp Stamp
}

// Changes brings a replica that has seen Base to having seen Seen.
type Changes struct {
	Base, Seen Vector
	Entries    []Entry
	// Complete says that Entries is all that the sender holds. Only then is Collected set.
	Complete  bool
	Collected Vector
}

// Digest is what a peer needs to know to bring a replica up to date.
type Digest struct {
	Seen Vector
	// Checksum covers the entries that have values.
	Checksum uint64
}

type held struct {
	value []byte
	stamp Stamp
}

// Replica is one copy of the map. It is not safe for concurrent use.
type Replica struct {
	origin  Origin
	clock   uint64
	entries map[string]held
	// byStamp finds what a peer lacks at the cost of that alone.
	byStamp stampIndex
	seen    Vector
	// collected covers every tombstone that has been dropped.
	collected Vector
	// ripe covers the tombstones that the next Collect drops.
	ripe     Vector
	checksum uint64
	version  uint64
}

// New returns an empty replica. The origin must not be zero, and must never have been used.
func New(origin Origin) *Replica {
	return &Replica{origin: origin, entries: map[string]held{}, byStamp: newStampIndex(), seen: Vector{}, collected: Vector{}}
}

// Write applies local writes, of which those without a value are deletions.
// It returns what to send to peers and what to tell watchers.
func (r *Replica) Write(now time.Time, records []state.Record) (Changes, state.Update) {
	delta := Changes{Base: Vector{r.origin: r.seen.at(r.origin)}}
	before := map[string][]byte{}
	r.clock = max(r.clock, uint64(max(now.UnixNano(), 0)))
	for _, record := range records {
		if record.Value == nil && r.entries[record.Key].value == nil {
			continue
		}
		r.clock++
		entry := Entry{record.Key, record.Value, Stamp{r.clock, r.origin}}
		r.set(entry, before)
		r.seen[r.origin] = r.clock
		delta.Entries = append(delta.Entries, entry)
	}
	delta.Seen = Vector{r.origin: r.seen.at(r.origin)}
	return delta, r.update(before)
}

// Merge applies a peer's changes. If they build on writes that it has not seen, it does nothing and reports false.
func (r *Replica) Merge(c Changes) (update state.Update, ok bool) {
	if !r.seen.includes(c.Base) {
		return state.Update{}, false
	}
	before := map[string][]byte{}
	if c.Complete {
		r.dropSuperseded(c, before)
		r.collected.join(c.Collected)
		r.collected.compact()
	}
	for _, entry := range c.Entries {
		if !r.seen.Covers(entry.Stamp) && entry.Stamp.after(r.entries[entry.Key].stamp) {
			r.set(entry, before)
		}
	}
	r.seen.join(c.Seen)
	r.seen.compact()
	for _, time := range c.Seen {
		r.clock = max(r.clock, time)
	}
	return r.update(before), true
}

// dropSuperseded removes the entries that the sender of a complete copy has seen but no longer holds.
func (r *Replica) dropSuperseded(c Changes, before map[string][]byte) {
	theirs := make(map[Stamp]bool, len(c.Entries))
	for _, entry := range c.Entries {
		theirs[entry.Stamp] = true
	}
	for key, mine := range r.entries {
		if c.Seen.Covers(mine.stamp) && !theirs[mine.stamp] {
			r.set(Entry{Key: key}, before)
			r.drop(key)
		}
	}
}

// set stores an entry, and notes in before what its key held first.
func (r *Replica) set(entry Entry, before map[string][]byte) {
	old := r.entries[entry.Key]
	if _, noted := before[entry.Key]; !noted {
		before[entry.Key] = old.value
	}
	if old.value != nil {
		r.checksum -= old.stamp.hash()
	}
	if entry.Value != nil {
		r.checksum += entry.Stamp.hash()
	}
	r.entries[entry.Key] = held{entry.Value, entry.Stamp}
	r.byStamp.Delete(stamped{old.stamp, entry.Key})
	r.byStamp.ReplaceOrInsert(stamped{entry.Stamp, entry.Key})
}

func (r *Replica) drop(key string) {
	r.byStamp.Delete(stamped{r.entries[key].stamp, key})
	delete(r.entries, key)
}

// update describes how the keys differ from before. Its version is zero if they do not.
func (r *Replica) update(before map[string][]byte) state.Update {
	var update state.Update
	for key, old := range before {
		switch value := r.entries[key].value; {
		case string(value) == string(old):
		case value == nil:
			update.Deleted = append(update.Deleted, key)
		default:
			update.Put = append(update.Put, state.Record{Key: key, Value: value})
		}
	}
	if len(update.Put)+len(update.Deleted) > 0 {
		r.version++
		update.Version = r.version
	}
	return update
}

// Digest sums up the replica for a peer's Missing.
func (r *Replica) Digest() Digest { return Digest{Seen: maps.Clone(r.seen), Checksum: r.checksum} }

// Missing returns what the replica with this digest lacks.
func (r *Replica) Missing(d Digest) Changes {
	switch {
	case !d.Seen.includes(r.collected):
		return r.allFor(d) // it missed deletions that only an absence can now convey
	case !d.Seen.includes(r.seen):
		c := Changes{Base: d.Seen, Seen: maps.Clone(r.seen)}
		for _, unseen := range r.byStamp.outside(d.Seen) {
			c.Entries = append(c.Entries, Entry{unseen.key, r.entries[unseen.key].value, unseen.Stamp})
		}
		return c.namingOrigins()
	case r.seen.includes(d.Seen) && d.Checksum != r.checksum:
		return r.allFor(d) // a late write lost to a tombstone on one side that the other had already dropped
	default:
		return Changes{}
	}
}

// All returns a complete copy.
func (r *Replica) All() Changes {
	c := Changes{Seen: maps.Clone(r.seen), Complete: true, Collected: maps.Clone(r.collected)}
	c.Entries = make([]Entry, 0, len(r.entries))
	for key, mine := range r.entries {
		c.Entries = append(c.Entries, Entry{key, mine.value, mine.stamp})
	}
	return c.namingOrigins()
}

// Collect drops the tombstones that were already here at the call before.
func (r *Replica) Collect() {
	for key, mine := range r.entries {
		if mine.value == nil && r.ripe.Covers(mine.stamp) {
			r.drop(key)
			r.collected.raise(mine.stamp.Origin, mine.stamp.Time)
		}
	}
	r.collected.compact()
	r.ripe = maps.Clone(r.seen)
}

// Len counts entries, tombstones included.
func (r *Replica) Len() int { return len(r.entries) }

// Records returns the version, and the records under prefix in no order.
func (r *Replica) Records(prefix string) (version uint64, records []state.Record) {
	for key, mine := range r.entries {
		if mine.value != nil && strings.HasPrefix(key, prefix) {
			records = append(records, state.Record{Key: key, Value: mine.value})
		}
	}
	return r.version, records
}
