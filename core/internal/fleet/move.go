package fleet

import (
	"cmp"
	"fmt"
	"slices"
)

// MaxMoves bounds the moves of a proposal.
const MaxMoves = MaxGroups

// Move is a moved block: the group that was called From is now called To.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Label is the block that From belongs to, if the move is one key's part in that of a whole for_each.
	Label string `json:"label,omitempty"`
}

// Tag is the value of its instances' group tag. A group keeps it for life, since providers file members' data
// under it. No two groups have the same one, unless one of them is removed.
func (d *Definition) Tag() string { return cmp.Or(d.OtherTag, d.Name) }

// GroupTag is as Definition.Tag. The field Tag is empty where it is the name.
func (s GroupStatus) GroupTag() string { return cmp.Or(s.Tag, s.Name) }

// Identify sets a group's name and tag.
func (d *Definition) Identify(name, tag string) {
	if d.Name, d.OtherTag = name, tag; name == tag {
		d.OtherTag = ""
	}
}

// Names has the groups' present names, by tag.
type Names map[string]string

// NamesOf returns the names of the groups in a status.
func NamesOf(groups []GroupStatus) Names {
	names := make(Names, len(groups))
	for _, g := range groups {
		names[g.GroupTag()] = g.Name
	}
	return names
}

// Now returns what a group that had a name and a tag is called now. One that has gone keeps the name that it had.
func (n Names) Now(name, tag string) string { return cmp.Or(n[cmp.Or(tag, name)], name) }

// MoveError is a move that is wrong whatever the ledger holds.
type MoveError struct {
	// Index is its place among the moves.
	Index   int
	Message string
}

func (e MoveError) Error() string { return e.Message }
func (e MoveError) Unwrap() error { return ErrInvalid }

// FormerNames follows the moves, and returns by name the earlier names of each group, the latest first.
// No move may start at one of the groups, which is what makes it safe to apply them again.
func FormerNames(groups []Spec, moves []Move) (map[string][]string, error) {
	if len(moves) > MaxMoves {
		return nil, MoveError{MaxMoves, fmt.Sprintf("the moved blocks rename more than %d groups, which is the limit; delete those that have been applied", MaxMoves)}
	}
	declared, from, into := map[string]bool{}, map[string]bool{}, map[string][]string{}
	for _, group := range groups {
		declared[group.Name] = true
	}
	for i, move := range moves {
		switch err := cmp.Or(CheckName(move.From), CheckName(move.To)); {
		case err != nil:
			return nil, MoveError{i, err.Error()}
		case declared[move.From]:
			return nil, MoveError{i, fmt.Sprintf("group %q is moved to %q, but is still declared; to use its name again, apply the move first and then delete the moved block", move.From, move.To)}
		case from[move.From]:
			return nil, MoveError{i, fmt.Sprintf("group %q is moved twice, and can have only one new name", move.From)}
		}
		from[move.From], into[move.To] = true, append(into[move.To], move.From)
	}
	former := map[string][]string{}
	for _, move := range moves {
		if from[move.To] || former[move.To] != nil {
			continue
		}
		names := slices.Clone(into[move.To])
		for i := 0; i < len(names); i++ {
			names = append(names, into[names[i]]...)
		}
		former[move.To] = names
	}
	// What leads to no last name goes round.
	for _, names := range former {
		for _, name := range names {
			delete(from, name)
		}
	}
	if i := slices.IndexFunc(moves, func(move Move) bool { return from[move.From] }); i >= 0 {
		return nil, MoveError{i, fmt.Sprintf("the moves from group %q go round in a circle; keep only the latest", moves[i].From)}
	}
	return former, nil
}
