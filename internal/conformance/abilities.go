package conformance

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

func (l lab[Template]) checkWatch() {
	l.skipIf(!instance.AbilitiesOf(l.provider).Watch, "the provider is not a Watcher")
	changes := follow(l.trial, "Watch", func(emit func([]instance.Instance)) error {
		err := l.provider.(instance.Watcher).Watch(l.ctx, l.inGroup("web"), func(changed []instance.Instance) { emit(slices.Clone(changed)) })
		l.skipIf(errors.Is(err, errors.ErrUnsupported), "Watch returned errors.ErrUnsupported")
		return err
	})
	first := changes.first()
	l.require(len(first) == 0, "Watch began by emitting %q", idsOf(first))

	l.start("db", 1)
	id := l.start("web", 1)[0]
	awaitState := func(state instance.State) {
		changes.await("the instance as "+string(state), func(events [][]instance.Instance) bool {
			return slices.ContainsFunc(slices.Concat(events...), func(i instance.Instance) bool {
				l.require(i.ID == id, "Watch emitted %s, which its filter does not select", i.ID)
				return i.State == state
			})
		})
	}
	awaitState(instance.Running)
	l.destroy(id)
	awaitState(instance.Gone)
}

func (l lab[Template]) checkRetag() {
	l.skipIf(!instance.AbilitiesOf(l.provider).Tag, "the provider is not a Tagger")
	ids := l.start("web", 2)
	l.awaitRunning(ids)
	before := l.lookUp(ids)
	l.require(len(before) == 2, "List lost one of %q", ids)
	tagged, bystander := before[0].ID, before[1].ID
	want, untouched := maps.Clone(before[0].Tags), maps.Clone(before[1].Tags)

	// The short value must leave nothing of the long one, which may have taken several labels.
	for _, placement := range []string{longest("Zone", "_A", "1"), "b"} {
		change := map[string]string{instance.TagRevision: restartedRevision, instance.TagPlacement: placement}
		l.must("Tag", func() error { return l.provider.(instance.Tagger).Tag(l.ctx, tagged, change) })
		l.await("List to show the new tags", func() bool { return len(l.selected(instance.Filter{Tags: change, IDs: []string{tagged}})) == 1 })
		maps.Copy(want, change)
		l.requireTags("List", l.lookUp([]string{tagged}), want)
	}
	l.require(len(l.selected(instance.Filter{Tags: untouched, IDs: []string{bystander}})) == 1, "tagging %s changed the tags of %s", tagged, bystander)
}

func (l lab[Template]) checkFinish() {
	has := instance.AbilitiesOf(l.provider)
	l.skipIf(!has.Finish && !has.Drain, "the provider is neither a Finisher nor a Drainer")
	ids := l.start("web", 1)
	finish := func() {
		if has.Finish {
			l.must("Finish", func() error { return l.provider.(instance.Finisher[Template]).Finish(l.ctx, l.template, ids) })
		}
	}
	drain := func() {
		if has.Drain {
			l.must("Drain", func() error { return l.provider.(instance.Drainer[Template]).Drain(l.ctx, l.template, ids) })
		}
	}
	l.awaitRunning(ids)
	for _, step := range []func(){finish, finish, drain, drain, finish, drain} {
		step()
	}
	l.awaitRunning(ids)
	l.destroy(ids...)
	l.awaitGone(ids...)
	drain()
}

func (l lab[Template]) checkRetire() {
	l.skipIf(!instance.AbilitiesOf(l.provider).Retire, "the provider is not a Retirer")
	l.skipIfRefused(instance.Use{Member: "db-1"})
	join := func(name string) []string {
		ids := idsOf(l.create(l.launchMember("db", name)))
		l.awaitListed(ids)
		l.awaitRunning(ids)
		return ids
	}
	retire := func(name, whose string) {
		l.must("Retire of "+whose, func() error { return l.provider.(instance.Retirer).Retire(l.ctx, l.cluster, "db", name) })
	}
	leaving, staying := join("db-1"), join("db-10")
	l.destroy(leaving...)
	l.awaitGone(leaving...)
	retire("db-1", "a member whose instance is gone")
	retire("db-1", "a member that was retired before")
	retire("10.0.0.5", "a member that never had an instance")
	join("db-1")
	l.require(slices.ContainsFunc(l.lookUp(staying), alive), "retiring db-1 removed the instance of db-10")
}

func (l lab[Template]) checkLogs() {
	l.skipIf(!instance.AbilitiesOf(l.provider).Logs, "the provider is not a LogReader")
	read := func(id, whose string) (output []byte) {
		l.must("Logs of "+whose, func() (err error) {
			output, err = l.provider.(instance.LogReader).Logs(l.ctx, id)
			return err
		})
		return output
	}
	id := l.start("web", 1)[0]
	read(id, "a new instance")
	l.awaitRunning([]string{id})
	read(id, "a running instance")
	l.require(len(read(absentID, "an absent instance")) == 0, "Logs returned output for an instance that never existed")
	if l.stopIfAble(id) {
		read(id, "a stopped instance")
	}
	l.destroy(id)
	l.awaitGone(id)
	read(id, "a destroyed instance")
}

// checkNotices cannot provoke a notice, so it looks at every instance in the scope.
func (l lab[Template]) checkNotices() {
	l.start("web", 1)
	seen := map[string]instance.Notice{}
	for range 2 {
		for _, i := range l.list(instance.Filter{}) {
			notice, before := i.Notice, seen[i.ID]
			if notice.Kind == "" && notice.At.IsZero() {
				continue
			}
			l.require(slices.Contains([]instance.NoticeKind{instance.Termination, instance.Maintenance, instance.Advice}, notice.Kind),
				"the notice of %s is of the unknown kind %q", i.ID, notice.Kind)
			l.require(!notice.At.IsZero(), "the notice of %s has no time", i.ID)
			l.require(notice.Kind != before.Kind || notice.At.Equal(before.At), "the notice of %s moved from %s to %s between two lists", i.ID, before.At, notice.At)
			seen[i.ID] = notice
		}
		if len(seen) == 0 {
			return
		}
		l.sleep(time.Second) // A time that is taken from the clock may be rounded to one.
	}
}
