package config

import (
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
)

var movedSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "from", Required: true}, {Name: "to", Required: true}}}

// move is a moved block.
type move struct {
	fleet.Move
	header, to hcl.Range
	// label is that of the block that To belongs to, which is To itself unless it has a key.
	label string
}

func (c *Config) declareMove(block *hcl.Block) hcl.Diagnostics {
	content, diags := block.Body.Content(movedSchema)
	if diags.HasErrors() {
		return diags
	}
	from, fromDiags := groupAddress(content.Attributes["from"])
	to, toDiags := groupAddress(content.Attributes["to"])
	if diags = fromDiags.Extend(toDiags); !diags.HasErrors() {
		c.moves = append(c.moves, move{
			Move:   fleet.Move{From: strings.Join(from, "-"), To: strings.Join(to, "-")},
			header: block.DefRange, to: content.Attributes["to"].Expr.Range(), label: to[0],
		})
	}
	return diags
}

// groupAddress returns a group's label, and its key if it has one. It is not evaluated, since the group may be gone.
func groupAddress(attribute *hcl.Attribute) ([]string, hcl.Diagnostics) {
	if reference, diags := hcl.AbsTraversalForExpr(attribute.Expr); !diags.HasErrors() {
		steps := stepNames(reference)
		_, keyed := reference[len(reference)-1].(hcl.TraverseIndex)
		if steps[0] == "group" && len(steps) == len(reference) && (len(steps) == 2 || len(steps) == 3 && keyed) {
			return steps[1:], nil
		}
	}
	return nil, errorAt(attribute.Expr.Range(), "Invalid "+attribute.Name, `Name a group as group.NAME, or one of a for_each as group.NAME["KEY"].`)
}

// Propose returns what the files ask for, given what Groups has made of them.
func (c *Config) Propose(groups []fleet.Spec) (fleet.Proposal, error) {
	proposal := fleet.Proposal{Groups: groups}
	err := c.run(nil, func(e *evaluation) {
		if source := c.blocks["cluster"][""]; source != nil {
			// Anything else in the block is wiring, and for the core to check.
			proposal.Cluster = e.peek(source, e.newOrigins(source), nil, clusterSchema).clusterName()
		}
		proposal.Moves = e.checkedMoves(groups)
	})
	return proposal, err
}

func (e *evaluation) checkedMoves(groups []fleet.Spec) (moves []fleet.Move) {
	for _, m := range e.moves {
		moves = append(moves, m.Move)
	}
	former, err := fleet.FormerNames(groups, moves)
	if wrong, ok := errors.AsType[fleet.MoveError](err); ok {
		e.fail(e.moves[wrong.Index].header, "Invalid move", "%s.", strings.ToUpper(wrong.Message[:1])+wrong.Message[1:])
		return nil
	}
	declared := lo.SliceToMap(groups, func(spec fleet.Spec) (string, bool) { return spec.Name, true })
	for _, m := range e.moves {
		switch source := e.blocks["group"][strings.ToLower(m.label)]; {
		case former[m.To] == nil || declared[m.To] || len(e.diags) > maxDiagnostics:
		case source == nil || source.Labels[0] != m.label:
			labels := lo.Map(e.sorted("group"), func(source *hcl.Block, _ int) string { return source.Labels[0] })
			e.fail(m.to, "Unknown group", "There is no group block named %q.%s", m.label, didYouMean(m.label, labels))
		case m.To == m.label:
			e.fail(m.to, "Missing key", `Group %q has for_each. Move each of its groups by itself, to group.%[1]s["KEY"].`, m.label)
		case declared[m.label]:
			e.fail(m.to, "Unexpected key", "Group %q has no for_each.", m.label)
		}
		// A key that for_each lacks is no mistake: another environment may have it.
	}
	return moves
}
