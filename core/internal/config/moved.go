package config

import (
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
)

var movedSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "from", Required: true}, {Name: "to", Required: true}}}

// address is a group's label, and its key if it has one.
type address []string

func (a address) name() string { return strings.Join(a, "-") }
func (a address) keyed() bool  { return len(a) > 1 }

// move is a moved block, or one key's part in a block that moves a whole for_each.
type move struct {
	from, to     address
	part         bool
	header, toAt hcl.Range
}

func (c *Config) declareMove(block *hcl.Block) hcl.Diagnostics {
	content, diags := block.Body.Content(movedSchema)
	if diags.HasErrors() {
		return diags
	}
	from, fromDiags := groupAddress(content.Attributes["from"])
	to, toDiags := groupAddress(content.Attributes["to"])
	if diags = fromDiags.Extend(toDiags); !diags.HasErrors() {
		c.moves = append(c.moves, move{from: from, to: to, header: block.DefRange, toAt: content.Attributes["to"].Expr.Range()})
	}
	return diags
}

// groupAddress does not evaluate the address, since the group may be gone.
func groupAddress(attribute *hcl.Attribute) (address, hcl.Diagnostics) {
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
	expanded := e.movesByKey()
	for _, m := range expanded {
		moves = append(moves, fleet.Move{From: m.from.name(), To: m.to.name(), Label: lo.Ternary(m.part, m.from[0], "")})
	}
	former, err := fleet.FormerNames(groups, moves)
	if wrong, ok := errors.AsType[fleet.MoveError](err); ok {
		e.fail(expanded[wrong.Index].header, "Invalid move", "%s.", strings.ToUpper(wrong.Message[:1])+wrong.Message[1:])
		return nil
	}
	declared := lo.SliceToMap(groups, func(spec fleet.Spec) (string, bool) { return spec.Name, true })
	for _, m := range expanded {
		switch label := m.to[0]; {
		case former[m.to.name()] == nil || declared[m.to.name()] || len(e.diags) > maxDiagnostics:
		case e.groupBlock(label) == nil:
			e.fail(m.toAt, "Unknown group", "There is no group block named %q.%s", label, e.groupHint(label))
		case !m.to.keyed():
			e.fail(m.toAt, "Missing key", `Group %q has for_each. Move one group to group.%[1]s["KEY"].`, label)
		case declared[label]:
			e.fail(m.toAt, "Unexpected key", "Group %q has no for_each.", label)
		}
		// A key that for_each lacks is no mistake: another environment may have it.
	}
	return moves
}

// movesByKey returns the moves, with one for each key in place of a block that moves a whole for_each.
// It stops soon after the limit.
func (e *evaluation) movesByKey() (moves []move) {
	// wholeInto has by label the moves that have no key. keysFrom has the keys that have a move of their own,
	// and single the names that were one group's until they were given a key.
	wholeInto, keysFrom, single := map[string][]int{}, map[string][]string{}, map[string]bool{}
	for i, m := range e.moves {
		switch {
		case m.from.keyed():
			keysFrom[m.from[0]] = append(keysFrom[m.from[0]], m.from[1])
		case m.to.keyed():
			single[m.from[0]] = true
		default:
			wholeInto[m.to[0]] = append(wholeInto[m.to[0]], i)
		}
	}
	whole, work := map[int]bool{}, 0
	var expand func(label string, keys []string)
	expand = func(label string, keys []string) {
		for _, i := range wholeInto[label] {
			m := e.moves[i]
			if whole[i] || work > 2*fleet.MaxMoves {
				continue
			}
			work += len(keys)
			if whole[i] = true; e.groupBlock(m.from[0]) != nil {
				e.fail(m.header, "Invalid move", "Group %q is moved to %q, but is still declared. To move only some of its groups, give each its key.", m.from[0], label)
				continue
			}
			for _, key := range lo.Without(keys, keysFrom[m.from[0]]...) {
				if from := (address{m.from[0], key}); fleet.CheckName(from.name()) == nil { // or else there never was such a group
					moves = append(moves, move{from: from, to: address{label, key}, part: true, header: m.header, toAt: m.toAt})
				}
			}
			if !single[m.from[0]] {
				expand(m.from[0], lo.Union(keys, keysFrom[m.from[0]]))
			}
		}
	}
	for _, source := range e.sorted("group") {
		if label := source.Labels[0]; wholeInto[label] != nil {
			e.used = usage{}
			f, diags := e.family(source, source.DefRange)
			if e.report(diags); f.repeats {
				expand(label, lo.Union(f.keys(), keysFrom[label]))
			}
		}
	}
	return append(moves, lo.Reject(e.moves, func(_ move, i int) bool { return whole[i] })...)
}
