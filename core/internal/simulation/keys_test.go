package simulation

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"filippo.io/age"
	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/seal"
	"github.com/remuda/remuda/sdk/elector"
)

// keyring is what the team has done about encryption.
type keyring struct {
	// keys are given to each core that starts.
	keys       []string
	keyChanges int
	// sealed reports that a core with a key has written to the present ledger.
	sealed bool
}

func newKey() string { return lo.Must(age.GenerateX25519Identity()).String() }

func parseKeys(keys []string) seal.Keys {
	if len(keys) == 0 {
		return nil
	}
	return lo.Must(seal.Parse(strings.Join(keys, ",")))
}

// decrypt returns nil unless the value is an age file that the key opens.
func decrypt(value []byte, key string) []byte {
	plain, err := age.Decrypt(bytes.NewReader(value), lo.Must(age.ParseX25519Identity(key)))
	if err != nil {
		return nil
	}
	return lo.Must(io.ReadAll(plain))
}

// handOut restarts each core with the keys, while work goes on.
func (u *user) handOut(g *group, keys ...string) {
	u.locked(func() {
		u.note("user: gives the cores %d keys", len(keys))
		u.team.keys = keys
	})
	for _, i := range u.choice.Perm(len(u.cores)) {
		u.locked(func() {
			if u.cores[i].restart(); u.choice.chance(0.3) {
				u.upsetNextCommits()
			}
		})
		if u.linger(8); u.choice.chance(0.2) {
			u.applyImage(g, "")
		}
	}
}

func (u *user) upsetNextCommits() {
	if u.choice.chance(0.5) {
		u.ambush = &ambush{steps: u.choice.IntN(2)}
	} else {
		upsetCommits(u.world, u.choice)
	}
}

func (u *user) turnOnEncryption(g *group) { u.handOut(g, newKey()) }

// changeKey follows the manual: both keys, rekey, and then the new key alone.
func (u *user) changeKey(g *group) {
	old, next := u.team.keys[0], newKey()
	if !u.await(patience, func() bool { return u.team.sealed }) {
		u.locked(func() { u.violate("liveness", "no core with a key writes to the ledger") })
	}
	u.handOut(g, next, old)
	tries := 0
	u.insist("change the key", func(p *process) error {
		if tries++; tries == 1 && u.choice.chance(0.6) {
			u.locked(u.upsetNextCommits)
		}
		_, err := p.engine.Rekey(u.ctx)
		return err
	})
	u.locked(func() {
		u.team.keyChanges++
		for key, value := range u.election.entries {
			if decrypt(value, old) != nil {
				u.violate("secrets", "the old key still opens %s", key)
			}
		}
	})
	if u.choice.chance(0.5) {
		u.handOut(g, next)
	}
}

func (u *user) backUp(*group) {
	p := u.leader()
	if p == nil {
		return
	}
	export, _ := p.engine.Export(u.ctx, false) // one that fails holds nothing
	if secret := anyPassword.Find(export); secret != nil {
		u.locked(func() { u.violate("secrets", "an export by %s, which has a key, holds %s", p.name, secret) })
	}
}

// checkSent covers commits that never arrive too.
func (p *process) checkSent(changes elector.Changes) {
	i := slices.IndexFunc(changes.Put, func(e elector.Entry) bool { return len(p.keys) > 0 && anyPassword.Match(e.Value) })
	if i >= 0 {
		p.violate("secrets", "%s has a key, and sends a secret in %s", p.name, changes.Put[i].Key)
	}
}

// noteStored follows each write. The first by a core with a key must leave no secret in clear, and none may return.
func (t *team) noteStored(wasEmpty bool) {
	if wasEmpty {
		t.begunAt, t.sealed = t.now(), false
	}
	if t.sealed = t.sealed || len(t.election.holder.keys) > 0; !t.sealed {
		return
	}
	for key, value := range t.election.entries {
		if anyPassword.Match(value) {
			t.violate("secrets", "the ledger is encrypted, and %s holds a secret", key)
		}
	}
}

// storedPasswords returns those that a holder of the keys can read in the group's part of the elector.
func (g *group) storedPasswords() (passwords []string) {
	for name, value := range g.election.entries {
		if !slices.Contains(strings.Split(name, "/"), g.label) {
			continue
		}
		texts := [][]byte{value}
		for _, key := range g.team.keys {
			texts = append(texts, decrypt(value, key))
		}
		passwords = append(passwords, anyPassword.FindAllString(string(slices.Concat(texts...)), -1)...)
	}
	return passwords
}
