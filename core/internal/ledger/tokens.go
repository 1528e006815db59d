package ledger

import (
	"slices"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Tokens returns the named tokens, which the caller must not change. It is nil if there has never been one.
func (l *Ledger) Tokens() []access.Token {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tokens
}

// EditTokens commits what change makes of the named tokens. It does so even after a handoff, since the
// cores still serve reads, and a token must always be revocable.
func (l *Ledger) EditTokens(change func(old []access.Token, notes *fleet.Notes) ([]access.Token, error)) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	var notes fleet.Notes
	tokens, err := change(l.Tokens(), &notes)
	if err != nil {
		return err
	}
	c := l.newCommit(nil, notes)
	c.setTokens(tokens)
	return c.send()
}

// importTokens takes an export's tokens only where that brings back none that this ledger has revoked: all of them if
// it has never had any, and after a handoff those that it still has or that were made since.
// It reports whether it took any.
func (c *commit) importTokens(imported []access.Token) bool {
	own, h := c.ledger.Tokens(), c.ledger.header
	switch {
	case imported == nil || own != nil && !h.HandedOff:
		return false
	case own == nil:
		c.setTokens(imported)
	default:
		c.setTokens(slices.DeleteFunc(imported, func(t access.Token) bool {
			return !t.CreatedAt.After(h.HandedOffAt) && !slices.ContainsFunc(own, func(kept access.Token) bool { return kept.Hash == t.Hash })
		}))
	}
	return true
}

// moveTokens has the tokens follow the groups that the writes rename, so that none loses its group, or reaches
// the next to take the name. It needs Ledger.writing to itself.
func (c *commit) moveTokens(writes []write) {
	owners, renamed := map[string]string{}, map[string]string{}
	for _, w := range writes {
		if g := w.mutation.Group; g != nil && g.Life != fleet.Removed {
			owners[g.Tag()] = g.Name
		}
	}
	for _, w := range writes {
		if old := c.ledger.Group(w.name); old != nil && old.MovedTo == "" && w.mutation.Group != nil && w.mutation.Group.MovedTo != "" {
			renamed[old.Name] = owners[old.Tag()]
		}
	}
	if tokens, changed := access.FollowRenames(c.ledger.Tokens(), renamed); changed {
		c.setTokens(tokens)
	}
}

func (c *commit) setTokens(tokens []access.Token) {
	tokens = append([]access.Token{}, tokens...)
	c.put(entry(tokensKey, tokens), func() { c.ledger.tokens = tokens })
}
