package engine

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Guard returns what tells this core's callers by their tokens.
func (e *Engine) Guard() *access.Guard { return e.parts.Guard }

// Tokens returns the named tokens, which the caller must not change.
func (e *Engine) Tokens() ([]access.Token, error) {
	l, err := e.mustLead()
	if err != nil {
		return nil, err
	}
	return l.ledger.Tokens(), nil
}

// CreateToken commits a named token.
func (e *Engine) CreateToken(ctx context.Context, request access.Request) (issued access.Issued, err error) {
	err = e.editTokens(ctx, "token-create", func(old []access.Token) (tokens []access.Token, _ string, err error) {
		tokens, issued, err = access.Add(old, request, fleet.AuthorOf(ctx).Actor, time.Now())
		detail := fmt.Sprintf("create the token %s, with the role %s", issued.Name, issued.Role)
		if issued.Limited() {
			detail += ", for " + strings.Join(issued.Groups, ", ")
		}
		if !issued.ExpiresAt.IsZero() {
			detail += ", until " + issued.ExpiresAt.Format(time.RFC3339)
		}
		return tokens, detail, err
	})
	return issued, err
}

// RevokeToken ends a named token, and the passes that were made with it.
func (e *Engine) RevokeToken(ctx context.Context, name string) error {
	return e.editTokens(ctx, "token-revoke", func(old []access.Token) ([]access.Token, string, error) {
		tokens, err := access.Revoke(old, name)
		return tokens, "revoke the token " + name, err
	})
}

func (e *Engine) editTokens(ctx context.Context, action string, change func([]access.Token) (_ []access.Token, detail string, _ error)) error {
	l, err := e.mustLead()
	if err != nil {
		return err
	}
	account := l.accountFor(ctx)
	err = l.ledger.EditTokens(func(old []access.Token, notes *fleet.Notes) ([]access.Token, error) {
		tokens, detail, err := change(old)
		if err == nil {
			account.note(notes, fleet.Event{Type: action, Message: detail})
		}
		return tokens, err
	})
	if err == nil {
		account.announce()
	}
	return err
}
