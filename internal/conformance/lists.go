package conformance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func (l lab[Template]) checkInfo() {
	l.require(l.info.Scope != "", "Info has no Scope")
	l.require(l.info.ListLag >= 0 && l.info.MaxBatch >= 0, "Info has a negative number: %+v", l.info)
	l.mustReach("List", func() error {
		_, err := l.provider.List(l.ctx, l.inGroup("web"))
		return err
	})
	l.require(l.provider.Info() == l.info, "Info changed from %+v to %+v", l.info, l.provider.Info())
}

func (l lab[Template]) checkLag() { l.awaitRunning(l.start("web", 2)) }

// longest pads a name to the 63 characters that a core allows, with what a platform's labels most often cannot hold.
func longest(start, filling, end string) string {
	const length = 63
	return (start + strings.Repeat(filling, length))[:length-len(end)] + end
}

func (l lab[Template]) checkTags() {
	l = l.named(longest(l.cluster, "_K", "Z"))
	// The groups differ only at their ends. Parts of the names look like what a codec would write.
	quorum := l.launchMember(longest("Data_Store", "-Q_", "A"), longest("DB-0.x__2e", "N.", "9"))
	scaler := l.launch(longest("Data_Store", "-Q_", "B"), 1)
	scaler.Tags[instance.TagPlacement], scaler.Tags[instance.TagRevision] = longest("x__Zone", "_A", "__x"), restartedRevision
	var ids []string
	for _, launch := range []instance.Launch[Template]{quorum, scaler} {
		ids = append(ids, l.requireKept(launch, l.create(launch)))
	}
	l.expect(l.selected, l.inGroup(quorum.Tags[instance.TagGroup]), ids[0])

	overlong := l.launch("web", 1)
	overlong.Tags[instance.TagRevision] = "v2-" + randomHex(96)
	var created []instance.Instance
	err := l.retry(func() (err error) {
		created, err = l.tryCreate(l.ctx, overlong)
		return err
	})
	if sdk.ClassOf(err) != sdk.Invalid {
		l.require(err == nil && len(created) == 1, "Create neither kept a long tag nor refused it as Invalid: %v", err)
		l.requireKept(overlong, created)
	}
}

// requireKept returns the ID of a launch's one instance.
func (l lab[Template]) requireKept(launch instance.Launch[Template], created []instance.Instance) string {
	ids := idsOf(created)
	l.requireTags("Create", created, launch.Tags)
	l.expect(l.selected, instance.Filter{IDs: ids}, ids...)
	l.requireTags("List", l.lookUp(ids), launch.Tags)
	l.expect(l.selected, instance.Filter{Tags: launch.Tags}, ids...)
	return ids[0]
}

func (l lab[Template]) checkFilter() {
	web, other := l.start("web", 2), l.start("web-2", 1)
	expect := func(filter instance.Filter, want ...string) { l.expect(l.list, filter, want...) }
	expect(l.inGroup("web"), web...)
	expect(l.inGroup("web-2"), other...)
	expect(l.inGroup("WEB"))
	expect(l.inGroup("web*"))
	expect(l.inGroup(`web,"web" OR 'web'`))
	expect(instance.Filter{Tags: map[string]string{instance.TagCluster: l.cluster, instance.TagMember: ""}})
	expect(instance.Filter{Tags: map[string]string{instance.TagCluster: l.cluster, instance.TagMember: "db-0"}})
	expect(instance.Filter{IDs: []string{web[0]}}, web[0])
	expect(instance.Filter{Tags: l.inGroup("web").Tags, IDs: []string{web[0], other[0]}}, web[0])

	l.withinLag(func() error {
		if missing := lo.Without(slices.Concat(web, other), idsOf(l.list(instance.Filter{}))...); len(missing) > 0 {
			return fmt.Errorf("a List with the zero filter left out %q", missing)
		}
		return nil
	})
}

func (l lab[Template]) checkAbsent() {
	// None has a wildcard or a number, lest a careless provider should take it for somebody's instance.
	absent := []string{absentID, `no such "instance"/größe`, strings.Repeat(absentID, 10)}
	ids := l.start("web", 2)
	for _, id := range absent {
		l.expect(l.list, instance.Filter{IDs: []string{id}})
		l.expect(l.list, instance.Filter{IDs: []string{id, ids[0]}}, ids[0])
	}
	l.destroy(append(absent, ids[0])...)
	l.awaitGone(ids[0])
	l.settle()
	l.require(slices.ContainsFunc(l.lookUp(ids[1:]), alive), "destroying %s and unknown IDs also removed %s", ids[0], ids[1])
}

func (l lab[Template]) checkPages() {
	count := l.bounds.instances
	l.skipIf(count <= DefaultMaxInstances,
		fmt.Sprintf("%d instances fill no page: allow more than a page holds, with --instances or Suite.MaxInstances", count))
	ids := l.createMany("web", count)
	requireAll := func(filter instance.Filter, want []string) {
		l.withinLag(func() error {
			listed := lo.Filter(idsOf(l.list(filter)), func(id string, _ int) bool { return slices.Contains(want, id) })
			if !slices.Equal(listed, want) {
				return fmt.Errorf("a List with the tags %v and %d IDs showed %d of %d instances, in %d entries",
					filter.Tags, len(filter.IDs), len(lo.Uniq(listed)), len(want), len(listed))
			}
			return nil
		})
	}
	requireAll(l.inCluster(), ids)
	requireAll(instance.Filter{}, ids)
	batch := ids[:min(l.batch(), count)]
	requireAll(instance.Filter{IDs: batch}, batch)

	l.destroy(ids...)
	l.await("the destroyed instances to be gone", func() bool { return !slices.ContainsFunc(l.selected(l.inCluster()), exists) })
}
