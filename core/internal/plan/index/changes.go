package index

// changes is what a reader of the instances has yet to be told. A rebuilt index starts without a reader.
type changes struct {
	read bool
	// instances is in the order of their first change, so one that was forgotten comes before its successor.
	instances []*Instance
}

func (c *changes) note(it *Instance) {
	if c.read && !it.changed {
		it.changed, c.instances = true, append(c.instances, it)
	}
}

// Changes returns the instances that have been looked at or forgotten since it was last called.
// At the first call after a build, or if asked, it returns all that there are, and reports whole.
func (x *Index) Changes(all bool) (_ []*Instance, whole bool) {
	since := x.changes
	x.changes = changes{read: true}
	for _, it := range since.instances {
		it.changed = false
	}
	if all || !since.read {
		return x.In(Anywhere).byBucket(anyClass), true
	}
	return since.instances, false
}

// Forgotten reports an instance that the index no longer has.
func (it *Instance) Forgotten() bool { return it.bucket == nil }
