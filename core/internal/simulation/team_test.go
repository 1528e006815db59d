package simulation

import (
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"github.com/remuda/remuda/core/internal/engine"
	"github.com/remuda/remuda/core/internal/fleet"
)

// team is what several people need in order to share a cluster. Every seed has its deeds; the rest is for a share of them.
type team struct {
	*world
	habits
	keyring
	deeds     []*deed
	receivers []*receiver
	plans     []*savedPlan
	// begunAt is when the elector last took a write with nothing stored.
	begunAt moment
}

// habits are what a seed's team uses.
type habits struct{ keepsSecrets, encrypts, listens, savesPlans, prunes bool }

func newTeam(w *world) *team {
	t := &team{world: w}
	if !w.teamed {
		return t
	}
	d := w.dice("habits")
	t.habits = habits{keepsSecrets: true, encrypts: d.chance(0.5), listens: d.chance(0.6), savesPlans: d.chance(0.6), prunes: d.chance(0.6)}
	w.storm += 40 * time.Second // there must be something to prune, and time to restart every core
	if t.encrypts && d.chance(0.3) {
		t.keys = []string{newKey()}
	}
	if t.listens {
		t.receivers = newReceivers(w, d)
	}
	w.note("team: %+v, with %d keys", t.habits, len(t.keys))
	return t
}

var teamEpisodes = []episode{
	{45, func(g *group) bool { return g.team.encrypts && len(g.team.keys) == 0 }, (*user).turnOnEncryption},
	{20, func(g *group) bool { return len(g.team.keys) > 0 }, (*user).changeKey},
	{8, func(g *group) bool { return len(g.team.keys) > 0 }, (*user).backUp},
	{10, func(g *group) bool { return g.team.listens }, (*user).flood},
	{40, func(g *group) bool { return g.team.savesPlans }, (*user).planAndApplyLater},
	{15, func(g *group) bool { return g.team.prunes }, (*user).prune},
	{30, func(g *group) bool { return g.team.prunes }, (*user).pruneInMidRollout},
}

// equip gives a starting process the team's keys and receivers.
func (p *process) equip(parts *engine.Parts) {
	p.keys = p.team.keys
	parts.LedgerKeys, parts.Webhooks = parseKeys(p.keys), webhookLink{p}
	for _, r := range p.team.receivers {
		parts.Wiring.Receivers = append(parts.Wiring.Receivers, r.Receiver)
	}
}

// Each image has a password of its own, so that templates differ just when they would without.
func passwordOf(image int) string { return fmt.Sprintf("open-sesame-%d!", image) }

var anyPassword = regexp.MustCompile(`open-sesame-\d+!`)

func (g *group) withSecret(spec fleet.Spec) fleet.Spec {
	if !g.team.keepsSecrets {
		return spec
	}
	spec.Secrets = []string{passwordOf(g.file.image)}
	for i := range spec.Slots {
		slot := &spec.Slots[i]
		slot.Template = json.RawMessage(fmt.Sprintf(`{"password":%q,%s`, spec.Secrets[0], slot.Template[1:]))
		slot.Sensitive = [][]string{{"password"}}
	}
	return spec
}

// review follows settling, and checks what the team can read once all is over.
func (u *user) review() {
	if u.team.prunes {
		for _, g := range u.groups {
			u.pruneAll(g)
		}
	}
	for until := u.now() + patience; u.ctx.Err() == nil; u.pass(5 * time.Second) {
		trail, read := u.readTrail()
		waiting := "no leader shows the audit trail"
		u.locked(func() {
			if read {
				u.team.checkTrail(trail)
				u.team.checkPlans(trail)
				waiting = u.team.unheard(trail)
			}
			if waiting != "" && u.now() > until {
				u.violate("liveness", "%s after the faults stopped, %s", patience, waiting)
			}
		})
		if waiting == "" {
			return
		}
	}
}
