package access

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
)

// A pass is a viewer's token that expires. It is signed and not stored, so any core can make or check one
// without the ledger. Its prefix is its version.
const (
	passPrefix = "remuda_pass1."
	// commandName is the name in the passes of hooks, checks and gates. No token can have it.
	commandName = "core:command"
	// MaxPassLife bounds the passes that callers ask for.
	MaxPassLife = 30 * 24 * time.Hour
	// keyRounds makes a pass a poor means of guessing the root token, which a person may have chosen.
	keyRounds = 100_000
)

type claims struct {
	Name string `json:"n"`
	// Token is the ID of the named token that asked for the pass. The pass has its groups, and ends with it.
	Token   string `json:"t,omitempty"`
	Expires int64  `json:"e"`
}

// signer makes and reads passes.
type signer struct{ key func() []byte }

func newSigner(root, cluster string) signer {
	return signer{sync.OnceValue(func() []byte {
		return lo.Must(pbkdf2.Key(sha256.New, root, []byte(passPrefix+cluster), keyRounds, sha256.Size))
	})}
}

func (s signer) seal(body string) string {
	mac := hmac.New(sha256.New, s.key())
	mac.Write([]byte(body))
	return passPrefix + body + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (s signer) sign(c claims) string {
	return s.seal(base64.RawURLEncoding.EncodeToString(fleet.AsJSON(c)))
}

func (s signer) verify(pass string) (claims, bool) {
	c, body, ok := readPass(pass)
	return c, ok && hmac.Equal([]byte(pass), []byte(s.seal(body)))
}

func readPass(pass string) (c claims, body string, ok bool) {
	rest, ok := strings.CutPrefix(pass, passPrefix)
	body, _, _ = strings.Cut(rest, ".")
	text, err := base64.RawURLEncoding.DecodeString(body)
	return c, body, ok && err == nil && json.Unmarshal(text, &c) == nil
}

// IsCommandPass reports whether a token looks like one that a core gives to the commands that it runs.
func IsCommandPass(token string) bool {
	c, _, ok := readPass(token)
	return ok && c.Name == commandName
}
