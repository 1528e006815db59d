// Package idmap finds things by their IDs, among millions. A Go map of pointers takes twice the room, never
// shrinks, and has the garbage collector visit the things in random order, which doubles its work.
package idmap

import (
	"hash/maphash"
	"slices"
)

const minSlots = 8

var seed = maphash.MakeSeed()

// Item is a thing whose key stays the same while it is in a Map.
type Item interface{ Key() string }

// Map holds items by their keys. The zero Map is empty, and a nil one can be read.
type Map[T Item] struct {
	items []T
	// slots is a hash table with linear probing. Its length is a power of two, and it is at most 3/4 full.
	slots []slot
}

// slot has the place of an item, counted from 1, or zero if it is free.
type slot struct{ hash, place uint32 }

// Len returns the number of items.
func (m *Map[T]) Len() int { return len(m.items) }

// Get returns the item that has a key, or the zero T.
func (m *Map[T]) Get(key string) (item T) {
	if m == nil || len(m.items) == 0 {
		return item
	}
	if i, _ := m.find(key); m.slots[i].place != 0 {
		return m.items[m.slots[i].place-1]
	}
	return item
}

// Put adds an item, in place of any that has its key.
func (m *Map[T]) Put(item T) {
	if 4*len(m.items) >= 3*len(m.slots) {
		m.resize(max(2*len(m.slots), minSlots))
	}
	if i, hash := m.find(item.Key()); m.slots[i].place != 0 {
		m.items[m.slots[i].place-1] = item
	} else {
		m.items = append(m.items, item)
		m.slots[i] = slot{hash, uint32(len(m.items))}
	}
}

// Delete removes the item that has a key, if there is one.
func (m *Map[T]) Delete(key string) {
	if m == nil || len(m.items) == 0 {
		return
	}
	i, _ := m.find(key)
	place, last := m.slots[i].place, len(m.items)-1
	if place == 0 {
		return
	}
	moved, _ := m.find(m.items[last].Key())
	m.items[place-1], m.slots[moved].place = m.items[last], place
	m.items = slices.Delete(m.items, last, last+1)
	m.free(i)
	if len(m.slots) > minSlots && 8*len(m.items) < len(m.slots) {
		m.items = slices.Clone(m.items)
		m.resize(len(m.slots) / 2)
	}
}

func (m *Map[T]) mask() uint32 { return uint32(len(m.slots) - 1) }

// find returns the slot that has a key, or the free one where it belongs.
func (m *Map[T]) find(key string) (i, hash uint32) {
	hash = uint32(maphash.String(seed, key))
	for i = hash & m.mask(); ; i = (i + 1) & m.mask() {
		if s := m.slots[i]; s.place == 0 || s.hash == hash && m.items[s.place-1].Key() == key {
			return i, hash
		}
	}
}

// free empties a slot, and moves up the later ones that a search could not otherwise reach.
func (m *Map[T]) free(hole uint32) {
	for i := (hole + 1) & m.mask(); m.slots[i].place != 0; i = (i + 1) & m.mask() {
		if fromHome, fromHole := (i-m.slots[i].hash)&m.mask(), (i-hole)&m.mask(); fromHome >= fromHole {
			m.slots[hole], hole = m.slots[i], i
		}
	}
	m.slots[hole] = slot{}
}

func (m *Map[T]) resize(size int) {
	old := m.slots
	m.slots = make([]slot, size)
	for _, s := range old {
		if s.place == 0 {
			continue
		}
		i := s.hash & m.mask()
		for m.slots[i].place != 0 {
			i = (i + 1) & m.mask()
		}
		m.slots[i] = s
	}
}
