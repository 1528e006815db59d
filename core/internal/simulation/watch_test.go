package simulation

import (
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

func (w *world) lookSoon() {
	select {
	case w.news <- struct{}{}:
	default:
	}
}

// watchStatus reads the leader's status after each commit, and every core's now and then.
func (w *world) watchStatus() {
	poll := time.NewTicker(2 * time.Second)
	defer poll.Stop()
	for {
		select {
		case <-w.news:
			time.Sleep(time.Nanosecond) // time passes only once every core has done all that it can
			w.look(false)
		case <-poll.C:
			w.look(!w.stateHangs)
		case <-w.ctx.Done():
			return
		}
	}
}

func (w *world) look(everywhere bool) {
	for _, c := range w.cores {
		var p *process
		latest := false
		w.locked(func() { p = c.process; latest = p != nil && p.term == w.election.term })
		if p == nil || !latest && !everywhere {
			continue
		}
		leading := latest && p.leading()
		statuses := p.engine.Status().Groups
		instances := p.instances(leading)
		leading = leading && p.leading() // its term may have ended in this same instant
		w.locked(func() {
			if w.election.holder == p && !p.frozen() {
				w.learnInstances(instances)
			}
			for _, g := range w.groups {
				status := g.statusIn(statuses, leading && w.election.holder == p)
				if leading && !w.moves.cover(w.now()) {
					g.learn(status, p.term)
				}
				if status.Name != "" && !p.frozen() {
					g.hear(p, status, leading && w.election.holder == p)
				}
			}
		})
	}
}

// instances returns what a leader says of each instance, in the groups whose checks need that.
func (p *process) instances(leading bool) (instances []fleet.InstanceStatus) {
	for _, g := range p.groups {
		if leading && (g.drainTime > 0 || p.upkept) {
			for _, label := range g.labels() {
				status, _ := p.engine.Group(label) // a group that is gone has none
				instances = append(instances, status.Instances...)
			}
		}
	}
	return instances
}

func (g *group) hear(p *process, status fleet.GroupStatus, firstHand bool) {
	if status.Phase != fleet.Steady && status.Reason == "" {
		g.violate("G8", "%s calls %s %s, and gives no reason", p.name, g.name, status.Phase)
	}
	if firstHand && observed(status) || status.Phase == fleet.Steady {
		g.claims = append(g.claims, claim{g.now(), p.name, firstHand, status.Phase, status.Generation})
	}
}
