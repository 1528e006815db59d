// Package access says who is calling a core, and what they may do.
package access

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// The sorts of refusal, for errors.Is.
var (
	// ErrUnauthorized is a token that is missing, wrong, expired or revoked.
	ErrUnauthorized = errors.New("unauthorized")
	// ErrForbidden is a good token that lacks the right.
	ErrForbidden = errors.New("forbidden")
)

// Role is a set of rights.
type Role string

// The roles. Each has the rights of those before it.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Admin    Role = "admin"
)

// Roles lists them, from the least.
var Roles = []Role{Viewer, Operator, Admin}

// Covers reports whether the role has the rights of another. Nobody has those of an unknown one.
func (r Role) Covers(needed Role) bool {
	rank := slices.Index(Roles, needed)
	return rank >= 0 && slices.Index(Roles, r) >= rank
}

// Grant is what a token allows.
type Grant struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Groups, unless empty, are the only groups and registry blocks that it reaches.
	Groups    []string  `json:"groups,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Limited reports a grant that reaches only some groups.
func (g Grant) Limited() bool { return len(g.Groups) > 0 }

// Sees reports whether the grant reaches a group. What belongs to no group has the empty name, and only
// a grant that is not limited reaches it.
func (g Grant) Sees(group string) bool { return !g.Limited() || slices.Contains(g.Groups, group) }

// Expired reports a grant whose time is over.
func (g Grant) Expired(now time.Time) bool { return !g.ExpiresAt.IsZero() && !now.Before(g.ExpiresAt) }

// Require refuses a grant that lacks a role.
func (g Grant) Require(needed Role) error {
	if g.Role.Covers(needed) {
		return nil
	}
	return fleet.Refuse(ErrForbidden, "this is forbidden to your token: it has the role %s, and this needs %s", g.Role, needed)
}

// RequireGroup refuses a grant that does not reach a group, alike whether or not there is one.
func (g Grant) RequireGroup(group string) error {
	if g.Sees(group) {
		return nil
	}
	return fleet.Refuse(ErrForbidden, "group %.80q is forbidden to the token %q, which is limited to %.200q", group, g.Name, g.Groups)
}

// Caller is whoever sent a request.
type Caller struct {
	Grant
	// token is the ID of the named token that the caller's rights come from, if any.
	token string
}

type callerKey struct{}

// WithCaller returns a context for the caller's request.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns who sent a request.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}
