package conformance

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

func (l lab[Template]) powerOff(ids ...string) {
	l.inBatches("PowerOff", l.provider.(instance.Switcher).PowerOff, ids)
}

func (l lab[Template]) powerOn(ids ...string) {
	l.inBatches("PowerOn", l.provider.(instance.Switcher).PowerOn, ids)
}

func (l lab[Template]) checkPower() {
	l.skipIf(!instance.AbilitiesOf(l.provider).PowerOff, "the provider is not a Switcher")
	l.skipIfRefused(instance.Use{PowerOff: true})
	l.checkWarmPool(l.powerOff)
}

func (l lab[Template]) checkSuspend() {
	l.skipIf(!instance.AbilitiesOf(l.provider).Suspend, "the provider is not a Suspender")
	l.skipIfRefused(instance.Use{Suspend: true})
	l.checkWarmPool(func(ids ...string) { l.inBatches("Suspend", l.provider.(instance.Suspender).Suspend, ids) })
}

// checkWarmPool takes an instance through all that a warm pool does to one, and repeats each call.
func (l lab[Template]) checkWarmPool(stop func(ids ...string)) {
	id, tags := l.startWarming()
	bystander, itsTags := l.startWarming()
	l.awaitRunning([]string{id, bystander})
	l.settle()

	stop(absentID, id)
	stop(id)
	l.awaitState(id, instance.Stopped)
	stop(id, absentID)
	l.requireStill(id, instance.Stopped, tags)
	l.requireStill(bystander, instance.Running, itsTags)

	l.powerOn(absentID, id)
	l.powerOn(id)
	l.awaitState(id, instance.Running)
	l.powerOn(id, absentID)
	delete(tags, instance.TagWarming)
	l.requireStill(id, instance.Running, tags)
	l.requireStill(bystander, instance.Running, itsTags)

	// A start that comes while it is still stopping must be turned away as Busy, and not be lost.
	stop(id, bystander)
	l.awaitState(id, instance.Stopping, instance.Stopped)
	l.powerOn(id)
	l.settle()
	l.awaitState(id, instance.Running)

	l.awaitState(bystander, instance.Stopped)
	l.destroy(bystander)
	l.awaitGone(bystander)
	stop(bystander)
	l.powerOn(bystander)
	l.requireStillGone(bystander)
}

func (l lab[Template]) startWarming() (id string, tags map[string]string) {
	launch := l.launch("web", 1)
	launch.Tags[instance.TagWarming] = "true"
	ids := idsOf(l.create(launch))
	l.awaitListed(ids)
	return ids[0], launch.Tags
}

// find returns an instance that was listed before, as the core would see it.
func (l lab[Template]) find(id string) instance.Instance {
	listed := l.selected(l.inCluster())
	at := slices.IndexFunc(listed, func(i instance.Instance) bool { return i.ID == id })
	l.require(at >= 0 && exists(listed[at]), "the instance %s is gone, or has lost its ID or tags, though it was not destroyed", id)
	return listed[at]
}

func (l lab[Template]) awaitState(id string, states ...instance.State) {
	l.await(fmt.Sprintf("%s to be %s", id, states[len(states)-1]), func() bool { return slices.Contains(states, l.find(id).State) })
}

// requireStill gives lists time to show a change that should not have happened.
func (l lab[Template]) requireStill(id string, state instance.State, tags map[string]string) {
	l.settle()
	l.withinLag(func() error {
		switch i := l.find(id); {
		case i.State != state:
			return fmt.Errorf("the instance %s is %s, but should have stayed %s", id, i.State, state)
		case !instance.Filter{Tags: tags}.Matches(i) || i.Tags[instance.TagWarming] != tags[instance.TagWarming]:
			return fmt.Errorf("the %s instance %s has the tags %v, but should have %v", state, id, i.Tags, tags)
		}
		return nil
	})
}

func (l lab[Template]) requireStillGone(id string) {
	l.settle()
	l.withinLag(func() error {
		if slices.ContainsFunc(l.lookUp([]string{id}), exists) {
			return fmt.Errorf("the destroyed instance %s came back", id)
		}
		return nil
	})
}

// stopIfAble powers an instance off, and reports whether the provider and template allow that.
func (l lab[Template]) stopIfAble(id string) bool {
	if !instance.AbilitiesOf(l.provider).PowerOff || l.refusal(l.template, instance.Use{PowerOff: true}) != "" {
		return false
	}
	l.powerOff(id)
	l.awaitState(id, instance.Stopped)
	l.settle()
	return true
}

func (l lab[Template]) checkReboot() {
	l.skipIf(!instance.AbilitiesOf(l.provider).Reboot, "the provider is not a Rebooter")
	l.skipIfRefused(instance.Use{Reboot: true})
	reboot := func(ids ...string) { l.inBatches("Reboot", l.provider.(instance.Rebooter).Reboot, ids) }
	id := l.start("web", 1)[0]
	l.awaitRunning([]string{id})
	l.settle()
	tags := maps.Clone(l.find(id).Tags)

	reboot(absentID, id)
	shown := time.Now().Add(l.info.ListLag)
	l.await("the rebooted instance to be running", func() bool {
		late := !time.Now().Before(shown)
		i := l.find(id)
		l.require(alive(i), "the instance %s was listed as %s during its reboot", id, i.State)
		return late && i.State == instance.Running
	})
	l.requireTags("List", []instance.Instance{l.find(id)}, tags)

	if l.stopIfAble(id) {
		reboot(id)
		l.requireStill(id, instance.Stopped, tags)
	}
	l.destroy(id)
	l.awaitGone(id)
	reboot(id)
	l.requireStillGone(id)
}
