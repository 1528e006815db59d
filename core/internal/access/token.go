package access

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Limits on named tokens.
const (
	MaxTokens      = 1000
	MaxTokenGroups = 100
)

// secretPrefix lets people, and scanners for leaked secrets, tell what they have found.
const secretPrefix = "remuda_"

// Token is a named token, without its secret.
type Token struct {
	Grant
	CreatedAt time.Time `json:"created_at"`
	CreatedBy string    `json:"created_by"`
	// Hash is the secret's SHA-256. A secret has 130 random bits, so it needs no salt.
	Hash string `json:"hash,omitempty"`
}

// id tells a token from an earlier one of the same name.
func (t Token) id() string { return t.Name + "@" + t.CreatedAt.UTC().Format(time.RFC3339Nano) }

// Request asks for a named token.
type Request struct {
	Name   string   `json:"name"`
	Role   Role     `json:"role"`
	Groups []string `json:"groups,omitempty"`
	// Expires is zero for never.
	Expires fleet.Duration `json:"expires,omitempty"`
}

// Issued is a new token or pass, with the secret that is never shown again.
type Issued struct {
	Grant
	Secret string `json:"secret"`
}

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func (r Request) check() error {
	invalid := func(format string, args ...any) error { return fleet.Refuse(fleet.ErrInvalid, format, args...) }
	if err := fleet.CheckMemberName(r.Name); err != nil {
		return invalid("the token's name is invalid: %v", err)
	}
	switch {
	case slices.Contains([]string{fleet.ActorRoot, fleet.ActorAutoscaler, fleet.ActorRevert}, strings.ToLower(r.Name)):
		return invalid("the audit trail uses the name %q already; choose another", r.Name)
	case !slices.Contains(Roles, r.Role):
		return invalid("the role must be viewer, operator or admin, not %.40q", r.Role)
	case r.Role == Admin && len(r.Groups) > 0:
		return invalid("an admin cannot be limited to groups, since an apply can run any command on the leader; use the role operator")
	case len(r.Groups) > MaxTokenGroups:
		return invalid("a token can be limited to at most %d groups", MaxTokenGroups)
	case r.Expires < 0 || r.Expires > fleet.MaxDuration:
		return invalid("a token must expire within ten years from now, or never")
	}
	for _, group := range r.Groups {
		if err := fleet.CheckName(group); err != nil {
			return invalid("the group's name is invalid: %v", err)
		}
	}
	return nil
}

// Add returns the tokens with a new one, in name order.
func Add(tokens []Token, request Request, creator string, now time.Time) ([]Token, Issued, error) {
	if err := request.check(); err != nil {
		return nil, Issued{}, err
	}
	switch {
	case slices.ContainsFunc(tokens, func(t Token) bool { return strings.EqualFold(t.Name, request.Name) }):
		return nil, Issued{}, fleet.Refuse(fleet.ErrConflict, "there is already a token %q; revoke it first, or choose another name", request.Name)
	case len(tokens) >= MaxTokens:
		return nil, Issued{}, fleet.Refuse(fleet.ErrConflict, "there are %d tokens, which is the limit; revoke some", MaxTokens)
	}
	issued := Issued{
		Grant:  Grant{Name: request.Name, Role: request.Role, Groups: slices.Compact(slices.Sorted(slices.Values(request.Groups)))},
		Secret: secretPrefix + rand.Text(),
	}
	if request.Expires > 0 {
		issued.ExpiresAt = now.Add(request.Expires.Std()).UTC()
	}
	tokens = append(slices.Clone(tokens), Token{Grant: issued.Grant, CreatedAt: now.UTC(), CreatedBy: creator, Hash: hashOf(issued.Secret)})
	slices.SortFunc(tokens, func(a, b Token) int { return strings.Compare(a.Name, b.Name) })
	return tokens, issued, nil
}

// Revoke returns the tokens without the named one.
func Revoke(tokens []Token, name string) ([]Token, error) {
	left := slices.DeleteFunc(slices.Clone(tokens), func(t Token) bool { return t.Name == name })
	switch {
	case name == fleet.ActorRoot:
		return nil, fleet.Refuse(fleet.ErrInvalid, "root is the cores' own token; to change it, restart them with another in %s", TokenVariable)
	case len(left) == len(tokens):
		return nil, fleet.Refuse(fleet.ErrNotFound, "there is no token %.80q; `remuda token list` shows them", name)
	}
	return left, nil
}

// FollowRenames returns the tokens with each group's new name in place of its old one, and reports whether any had one.
func FollowRenames(tokens []Token, renamed map[string]string) (_ []Token, changed bool) {
	tokens = slices.Clone(tokens)
	for i, token := range tokens {
		groups := lo.Map(token.Groups, func(name string, _ int) string { return cmp.Or(renamed[name], name) })
		if !slices.Equal(groups, token.Groups) {
			slices.Sort(groups)
			tokens[i].Groups, changed = slices.Compact(groups), true
		}
	}
	return tokens, changed
}

// IsIssued reports whether a secret looks like a named token's, or a pass that a person asked for.
func IsIssued(secret string) bool {
	return strings.HasPrefix(secret, secretPrefix) && !IsCommandPass(secret)
}

func looksNamed(secret string) bool {
	return strings.HasPrefix(secret, secretPrefix) && !strings.HasPrefix(secret, passPrefix)
}
