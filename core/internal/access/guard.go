package access

import (
	"crypto/subtle"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Guard tells callers by their tokens.
type Guard struct {
	root, rootHash string
	signer         signer
}

// NewGuard returns the guard of a core that has the given token of its own.
func NewGuard(root, cluster string) (*Guard, error) {
	return &Guard{root: root, rootHash: hashOf(root), signer: newSigner(root, cluster)}, CheckSecret(root)
}

// Root returns the core's own token.
func (g *Guard) Root() string { return g.root }

// ErrUnknown is an ErrUnauthorized that a newer list of the named tokens might overturn.
var ErrUnknown = fleet.Refuse(ErrUnauthorized, "the token is missing, wrong or revoked; send the header `Authorization: Bearer TOKEN`")

// Identify returns who holds a secret. It calls named only if the answer depends on the named tokens.
// It compares hashes, so that its timing gives away neither a token nor its length.
func (g *Guard) Identify(secret string, named func() ([]Token, error)) (Caller, error) {
	hash := hashOf(secret)
	if subtle.ConstantTimeCompare([]byte(hash), []byte(g.rootHash)) == 1 {
		return Caller{Grant: Grant{Name: fleet.ActorRoot, Role: Admin}}, nil
	}
	pass, isPass := g.signer.verify(secret)
	caller := Caller{Grant: Grant{Name: pass.Name}}
	if !isPass || pass.Token != "" {
		if !isPass && !looksNamed(secret) {
			return Caller{}, ErrUnknown
		}
		tokens, err := named()
		if err != nil {
			return Caller{}, err
		}
		i := slices.IndexFunc(tokens, func(t Token) bool { return t.Hash == hash || isPass && t.Name == pass.Name && t.id() == pass.Token })
		if i < 0 {
			return Caller{}, ErrUnknown
		}
		caller = Caller{Grant: tokens[i].Grant, token: tokens[i].id()}
	}
	if isPass {
		caller.Role, caller.ExpiresAt = Viewer, time.UnixMilli(pass.Expires).UTC()
	}
	if caller.Expired(time.Now()) {
		return Caller{}, fleet.Refuse(ErrUnauthorized, "the token expired at %s", caller.ExpiresAt.Format(time.RFC3339))
	}
	return caller, nil
}

// Pass returns a viewer's token that reaches what the caller does, and does not outlast the caller's own.
func (g *Guard) Pass(caller Caller, life time.Duration) Issued {
	expires := time.Now().Add(life)
	if caller.Expired(expires) {
		expires = caller.ExpiresAt
	}
	grant := Grant{Name: caller.Name, Role: Viewer, Groups: caller.Groups, ExpiresAt: expires.Truncate(time.Millisecond).UTC()}
	return Issued{Grant: grant, Secret: g.signer.sign(claims{Name: caller.Name, Token: caller.token, Expires: expires.UnixMilli()})}
}

// CommandPass returns a viewer's token for a command that the core runs.
func (g *Guard) CommandPass(life time.Duration) string {
	return g.Pass(Caller{Grant: Grant{Name: commandName}}, life).Secret
}
