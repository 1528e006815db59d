package simulation

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/remuda/remuda/core/internal/fleet"
)

// unreviewed is the image that an alias names whenever the user is not looking.
const unreviewed = -1

// aliasing is a group that asks for its image by an alias, which has the group's name.
type aliasing struct {
	aliased bool
	// named is the image that the alias names now.
	named int
}

func (g *group) addAlias(slot *fleet.Slot) {
	if g.aliased {
		slot.Template = fleet.Fields{"image": json.RawMessage("null"), "family": fleet.AsJSON(g.name)}.Over(slot.Template)
	}
}

func (l cloudLink) HasAlias(_ context.Context, template json.RawMessage) (bool, error) {
	return fleet.FieldsOf(template)["family"] != nil, nil
}

func (l cloudLink) Resolve(_ context.Context, template json.RawMessage) (_ json.RawMessage, err error) {
	var fields map[string]any
	if err := json.Unmarshal(template, &fields); err != nil {
		return nil, err
	}
	l.locked(func() { fields["image"] = json.Number(strconv.Itoa(l.group(fields["family"].(string)).named)) })
	delete(fields, "family")
	return json.Marshal(fields)
}

// pointAliases has the alias of each of a proposal's groups name its file's image, until moveAliases.
func (u *user) pointAliases(proposal fleet.Proposal) (found bool) {
	u.locked(func() {
		for _, spec := range proposal.Groups {
			if g := u.labelled(spec.Name); g.aliased {
				g.named, found = g.file.image, true
			}
		}
	})
	return found
}

func (u *user) moveAliases(proposal fleet.Proposal) {
	u.locked(func() {
		for _, spec := range proposal.Groups {
			u.labelled(spec.Name).named = unreviewed
		}
	})
}

// submit applies a proposal. One with aliases is planned first, and they may move on before the apply.
func (u *user) submit(p *process, proposal fleet.Proposal) ([]fleet.Receipt, error) {
	if u.pointAliases(proposal) {
		defer u.moveAliases(proposal)
		preview, err := p.engine.Preview(u.ctx, proposal)
		if u.choice.chance(0.2) {
			u.moveAliases(proposal)
		}
		if err != nil {
			return nil, fleet.Refuse(fleet.ErrConflict, "there is no plan: %v", err)
		}
		proposal.Basis = preview.Basis
	}
	return p.engine.Apply(u.ctx, proposal)
}

// checkPinned holds a launch to an image that a plan has shown.
func (l *launch) checkPinned() {
	if g := l.group; g.aliased && l.template.Image <= 0 {
		g.violate("alias", "%s is launched from image %d, which no plan has shown", g.name, l.template.Image)
	}
}
