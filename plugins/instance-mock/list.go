package mock

import (
	"slices"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

// goneListedFor is how long lists show an instance as gone.
const goneListedFor = 5 * time.Second

// tag is a key of the cloud's index. The zero tag stands for every machine.
type tag struct {
	key, value string
	set        bool
}

// index files a machine under each tag that it has for the first time. It stays under those that it
// loses, since a lagging list still shows them.
func (c *cloud) index(m *machine) {
	if m.prior == nil {
		c.byTag[tag{}] = append(c.byTag[tag{}], m)
	}
	for key, value := range m.tags {
		if t := (tag{key, value, true}); !m.prior.everHad(t) {
			c.byTag[t] = append(c.byTag[t], m)
		}
	}
}

func (c *condition) everHad(t tag) bool {
	for ; c != nil; c = c.prior {
		if value, ok := c.tags[t.key]; ok && value == t.value {
			return true
		}
	}
	return false
}

// list returns the selected instances as they were lag ago. A cloud is always asked with the same lag.
func (c *cloud) list(filter instance.Filter, lag time.Duration) []instance.Instance {
	then := c.now.Add(-lag)
	horizon := then.Add(-goneListedFor)
	forgotten := func(m *machine) bool { return m == nil || m.goneBy(horizon) }

	var candidates []*machine
	if len(filter.IDs) > 0 {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(filter.IDs))) {
			candidates = append(candidates, c.machines[id])
		}
		candidates = slices.DeleteFunc(candidates, forgotten)
	} else if rarest := c.rarest(filter.Tags); len(c.byTag[rarest]) > 0 {
		// Pruning the index here keeps the cost of a list apart from the length of the cloud's history.
		candidates = slices.DeleteFunc(c.byTag[rarest], forgotten)
		c.byTag[rarest] = candidates
	}

	byTags := instance.Filter{Tags: filter.Tags}
	found := make([]instance.Instance, 0, len(candidates))
	for _, m := range candidates {
		if view, listed := m.listedAt(then); listed && byTags.Matches(view) {
			found = append(found, view)
		}
	}
	return found
}

func (c *cloud) rarest(tags map[string]string) tag {
	var rarest tag
	for key, value := range tags {
		if t := (tag{key, value, true}); len(c.byTag[t]) < len(c.byTag[rarest]) {
			rarest = t
		}
	}
	return rarest
}
