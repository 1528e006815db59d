package index

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/record"
)

const treeDegree = 32

// bucket holds the instances of one class, by age.
type bucket struct {
	Class
	*btree.BTreeG[*Instance]
}

func (x *Index) file(it *Instance, class Class) {
	b := x.byClass[class]
	if b == nil {
		b = &bucket{class, btree.NewWithFreeListG(treeDegree, func(a, b *Instance) bool { return OlderFirst(a, b) < 0 }, x.nodes)}
		x.byClass[class], x.buckets = b, append(x.buckets, b)
	}
	it.Class, it.bucket = class, b
	b.ReplaceOrInsert(it)
}

func (x *Index) unfile(it *Instance) {
	b := it.bucket
	if b == nil {
		return
	}
	b.Delete(it)
	if it.bucket = nil; b.Len() == 0 {
		delete(x.byClass, b.Class)
		x.buckets = slices.DeleteFunc(x.buckets, func(other *bucket) bool { return other == b })
	}
}

func (s Set) has(b *bucket) bool { return b.Section&s.sections != 0 }

// Classes yields each class that has instances, and how many.
func (s Set) Classes() iter.Seq2[Class, int] {
	return func(yield func(Class, int) bool) {
		for _, b := range s.index.buckets {
			if s.has(b) && !yield(b.Class, b.Len()) {
				return
			}
		}
	}
}

// Count returns how many instances match.
func (s Set) Count(match func(Class) bool) (count int) {
	for _, b := range s.index.buckets {
		if s.has(b) && match(b.Class) {
			count += b.Len()
		}
	}
	return count
}

// Any reports whether any instance matches.
func (s Set) Any(match func(Class) bool) bool { return s.Count(match) > 0 }

// Oldest returns the oldest instance that matches, or nil.
func (s Set) Oldest(match func(Class) bool) *Instance {
	return s.Queue(match, OlderFirst, false).Pop()
}

// All returns the instances that match, oldest first.
func (s Set) All(match func(Class) bool) []*Instance {
	all := s.byBucket(match)
	slices.SortFunc(all, OlderFirst)
	return all
}

func (s Set) byBucket(match func(Class) bool) []*Instance {
	all := make([]*Instance, 0, s.Count(match))
	for _, b := range s.index.buckets {
		if s.has(b) && match(b.Class) {
			b.Ascend(func(it *Instance) bool { all = append(all, it); return true })
		}
	}
	return all
}

// Queue hands out instances one at a time, so that taking a few from many costs little.
// The index must not change while it is in use.
type Queue struct {
	heads       []*Instance
	order       func(a, b *Instance) int
	newestFirst bool
}

// Queue returns the instances that match. Each class comes by age, and order chooses among the classes.
func (s Set) Queue(match func(Class) bool, order func(a, b *Instance) int, newestFirst bool) *Queue {
	q := &Queue{order: order, newestFirst: newestFirst}
	for _, b := range s.index.buckets {
		if s.has(b) && match(b.Class) {
			head, _ := b.Min()
			if newestFirst {
				head, _ = b.Max()
			}
			q.heads = append(q.heads, head)
		}
	}
	return q
}

// Pop returns the next instance, or nil.
func (q *Queue) Pop() *Instance {
	if len(q.heads) == 0 {
		return nil
	}
	it := slices.MinFunc(q.heads, q.order)
	q.Skip(it)
	walk := it.bucket.AscendGreaterOrEqual
	if q.newestFirst {
		walk = it.bucket.DescendLessOrEqual
	}
	walk(it, func(next *Instance) bool {
		if next != it {
			q.heads = append(q.heads, next)
		}
		return next == it
	})
	return it
}

// Skip drops the rest of an instance's class.
func (q *Queue) Skip(it *Instance) {
	q.heads = slices.DeleteFunc(q.heads, func(head *Instance) bool { return head.bucket == it.bucket })
}

// Unlisted returns how many instances an intent may have made or spared that no list shows.
// They count toward the group's size as if they were there.
func (x *Index) Unlisted(intent *record.Intent) (count int) {
	switch intent.Stage {
	case fleet.StageCreate:
		count = intent.Count
		for _, ref := range x.named[intent] {
			if count > 0 && x.Find(ref).Condition != Gone {
				count--
			}
		}
	case fleet.StageStart:
		for _, id := range intent.Unseen {
			if x.Named(intent, id) == nil {
				count++
			}
		}
	case fleet.StageTag, fleet.StageDestroy:
		for _, id := range intent.Instances {
			if x.Named(intent, id) == nil && !intent.Did(effect.Destroying, id) {
				count++
			}
		}
	}
	return count
}

// TrueFirst orders true before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// timeline holds instances by a time of theirs.
type timeline struct{ tree *btree.BTreeG[moment] }

type moment struct {
	at time.Time
	*Instance
}

func (x *Index) setTimes(it *Instance, to times) {
	if it.times == nil && to == (times{}) {
		return
	}
	if it.times == nil {
		it.times = &times{}
	}
	x.deadlines.move(it, &it.times.due, to.due)
	x.passes.move(it, &it.times.passedAt, to.passedAt)
}

func (it *Instance) due() time.Time { return cmp.Or(it.times, &times{}).due }

// move sets an instance's time, which it keeps in the given field. The zero time takes it out.
func (t *timeline) move(it *Instance, field *time.Time, to time.Time) {
	if field.Equal(to) {
		return
	}
	if t.tree == nil {
		t.tree = btree.NewG(treeDegree, func(a, b moment) bool {
			if order := a.at.Compare(b.at); order != 0 {
				return order < 0
			}
			return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Scope, b.Scope)) < 0
		})
	}
	t.tree.Delete(moment{*field, it})
	if *field = to; !to.IsZero() {
		t.tree.ReplaceOrInsert(moment{to, it})
	}
}

func (t *timeline) first() (moment, bool) {
	if t.tree == nil {
		return moment{}, false
	}
	return t.tree.Min()
}
