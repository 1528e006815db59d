package acceptance

import (
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/sdk/instance"
)

// verdict, like all in this file, reads only the clouds' record.
func (g group) verdict() harness.GroupVerdict {
	return g.journal().Judge(cluster, time.Time{}).Group(g.name)
}

func (g group) check(limits harness.Limits) harness.GroupVerdict {
	g.t.Helper()
	return g.journal().Judge(cluster, time.Time{}).Check(g.t, g.name, limits)
}

// expect checks the guarantees, and how many instances Remuda has ever created and destroyed.
func (g group) expect(limits harness.Limits, creates, destroys int) {
	g.t.Helper()
	verdict := g.check(limits)
	assert.Equal(g.t, creates, verdict.Creates, "creates in %s", g.name)
	assert.Equal(g.t, destroys, verdict.Destroys, "destroys in %s", g.name)
}

// expectOnly checks that the group was launched once, and left alone since.
func (g group) expectOnly(size int) {
	g.t.Helper()
	g.expect(harness.Limits{MaxLive: size}, size, 0)
}

// ids returns the live instances, oldest first.
func (g group) ids() []string { return g.verdict().IDs() }

func (g group) countBy(key func(harness.Machine) string) map[string]int {
	counts := map[string]int{}
	for _, m := range g.verdict().Live {
		counts[key(m)]++
	}
	return counts
}

func (g group) images() map[string]int {
	return g.countBy(func(m harness.Machine) string { return m.Template.Image })
}

func (g group) zones() map[string]int {
	return g.countBy(func(m harness.Machine) string { return m.Template.Zone })
}

// members returns the ID of each member's newest live instance.
func (g group) members() map[string]string {
	ids := map[string]string{}
	for _, m := range g.verdict().Live {
		ids[m.Member()] = m.ID
	}
	return ids
}

// steps tells a quorum's story: "+a" for a create, and "-a" for a destroy.
func (g group) steps() (steps []string) {
	memberOf := map[string]string{}
	for _, entry := range g.entries("create", "destroy") {
		if entry.Op == "create" {
			memberOf[entry.ID] = entry.Tags[instance.TagMember]
			steps = append(steps, "+"+memberOf[entry.ID])
		} else {
			steps = append(steps, "-"+memberOf[entry.ID])
		}
	}
	return steps
}

// peakOf returns the most instances of an image that were ever live together.
func (g group) peakOf(image string) (peak int) {
	live := map[string]bool{}
	for _, entry := range g.entries("create", "destroy", "kill") {
		if entry.Op != "create" {
			delete(live, entry.ID)
		} else if entry.Template.Image == image {
			live[entry.ID] = true
			peak = max(peak, len(live))
		}
	}
	return peak
}

func (g group) createsOf(image string) (n int) {
	for _, entry := range g.entries("create") {
		if entry.Template.Image == image {
			n++
		}
	}
	return n
}

// idsOf returns the live instances of an image, oldest first.
func (g group) idsOf(image string) (ids []string) {
	for _, m := range g.verdict().Live {
		if m.Template.Image == image {
			ids = append(ids, m.ID)
		}
	}
	return ids
}
