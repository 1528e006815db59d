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

// planAliases plans a proposal while the alias names the file's image, and returns the plan's basis. The alias may
// move on before the apply. The caller moves it afterwards.
func (u *user) planAliases(g *group, p *process, proposal fleet.Proposal) (string, error) {
	u.locked(func() { g.named = g.file.image })
	preview, err := p.engine.Preview(u.ctx, proposal)
	if u.choice.chance(0.2) {
		u.locked(func() { g.named = unreviewed })
	}
	return preview.Basis, err
}

// checkPinned holds a launch to an image that a plan has shown.
func (l *launch) checkPinned() {
	if g := l.group; g.aliased && l.template.Image <= 0 {
		g.violate("alias", "%s is launched from image %d, which no plan has shown", g.name, l.template.Image)
	}
}
