//go:build chaos && linux

package chaos_test

import (
	"math/rand/v2"
	"syscall"

	"github.com/remuda/remuda/core/e2e/harness"
)

// saboteur breaks the site. Each of its faults returns what mends it.
type saboteur struct {
	*site
	dice *rand.Rand
}

func pick[T any](dice *rand.Rand, choices []T) T { return choices[dice.IntN(len(choices))] }

// strike deals one to three faults at once: to a core, mostly the leader, to the network and to the store.
func (s saboteur) strike() (mend func()) {
	victim, aimAtLeader := pick(s.dice, s.cores), s.dice.IntN(4) > 0
	if leader := s.claimant(); leader != nil && aimAtLeader {
		victim = leader
	}
	var mends []func()
	main := s.dice.IntN(5)
	for layer, faults := range [][]func(*core) func(){
		{s.killCore, s.freezeCore, s.loseHost, s.killPlugin, s.freezePlugin},
		{s.isolateCore, s.cutCoreFromStore, s.deafenCore, s.splitInTwo},
		{func(*core) func() { return s.store.fail(s.dice) }},
	} {
		if fault, also := pick(s.dice, faults), s.dice.IntN(5) == 0; also || layer == main/2 {
			mends = append(mends, fault(victim))
		}
	}
	return func() {
		s.note("mend")
		for _, mend := range mends {
			mend()
		}
	}
}

// survivor is a core whose processes are never killed, so that whatever they leak adds up over the whole run.
func (s *site) survivor() *core { return s.cores[0] }

func (s saboteur) killCore(c *core) func() {
	if c == s.survivor() {
		return s.freezeCore(c)
	}
	s.note("kill %s", c.Name)
	gossip := c.PluginPID("gossip")
	c.Kill()
	return func() {
		harness.Eventually(s.t, "the old plugin to free its port", func() bool { return !s.lab.Alive(gossip) })
		s.startCore(c)
	}
}

func (s saboteur) freezeCore(c *core) func() {
	s.note("freeze %s", c.Name)
	c.Freeze()
	return c.Thaw
}

func (s saboteur) loseHost(c *core) func() {
	heal, restart := s.isolateCore(c), s.killCore(c)
	return func() {
		heal()
		restart()
	}
}

func (s saboteur) killPlugin(c *core) func() {
	name := pick(s.dice, []string{s.elector, "gossip", "mock.lab"})
	if c == s.survivor() {
		name = "mock.lab" // which is not measured
	}
	s.note("kill the plugin %s of %s", name, c.Name)
	s.lab.Signal(c.PluginPID(name), syscall.SIGKILL)
	return func() {}
}

// freezePlugin leaves the mock alone: frozen with the journal's lock, it would stop the cloud for every core.
func (s saboteur) freezePlugin(c *core) func() {
	name := pick(s.dice, []string{s.elector, "gossip"})
	if c == s.survivor() {
		return s.freezeCore(c) // a core kills a plugin that stays frozen
	}
	s.note("freeze the plugin %s of %s", name, c.Name)
	pid := c.PluginPID(name)
	s.lab.Signal(pid, syscall.SIGSTOP)
	return func() {
		if s.lab.Alive(pid) {
			_ = syscall.Kill(pid, syscall.SIGCONT) // its core may have killed it since
		}
	}
}

func (s saboteur) isolateCore(c *core) func() {
	s.note("cut %s off from every host", c.Name)
	s.network.split([]host{c.host}, s.network.hosts)
	return s.network.heal
}

func (s saboteur) cutCoreFromStore(c *core) func() {
	s.note("cut %s off from %s", c.Name, s.elector)
	s.network.split([]host{c.host}, s.storeHosts)
	return s.network.heal
}

func (s saboteur) deafenCore(c *core) func() {
	s.note("lose the replies of %s to %s", s.elector, c.Name)
	for _, h := range s.storeHosts {
		s.network.drop(h, c.host)
	}
	return s.network.heal
}

func (s saboteur) splitInTwo(*core) func() {
	var sides [2][]host
	var names [2][]string
	for i, index := range s.dice.Perm(len(s.network.hosts)) {
		h := s.network.hosts[index]
		sides[i%2], names[i%2] = append(sides[i%2], h), append(names[i%2], h.name)
	}
	s.note("part %v from %v", names[0], names[1])
	s.network.split(sides[0], sides[1])
	return s.network.heal
}

// killInstance makes one of a group's instances vanish.
func (s *site) killInstance(dice *rand.Rand, group string) {
	live := s.cloud.Judge(cluster).Group(group).Live
	if len(live) > 0 {
		id := pick(dice, live).ID
		s.note("kill the instance %s of %s", id, group)
		s.cloud.Hand("kill", id)
	}
}
