package plan

import "github.com/remuda/remuda/core/internal/fleet"

// vetProvisional lets a group that a starting core committed go ahead, unless it would harm an instance
// that already exists. That is what a lost data folder and an old file look like.
func (p *pass) vetProvisional() {
	if !p.allSound() {
		return
	}
	p.group.Provisional = false
	for _, change := range p.outlook() {
		if change.Action == fleet.ActionReplace || change.Action == fleet.ActionDestroy {
			p.group.Hold = sentence("the ledger is new to this group, and the file would %s %s (%s); check `remuda plan`, then `remuda apply`",
				change.Action, plural(change.Count, "existing instance", "existing instances"), change.Why)
			return
		}
	}
}

// inheritSize starts a new autoscaled group at the size that it is found at.
func (p *pass) inheritSize() {
	if scale := p.group.Policy.Autoscale; scale != nil && len(p.in.Group.Scopes) == 0 {
		living := 0
		for _, it := range p.items {
			if !it.Dead() {
				living++
			}
		}
		p.group.Size = min(max(living, p.group.Size, scale.Min), scale.Max)
	}
}
