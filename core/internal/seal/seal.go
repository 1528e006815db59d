// Package seal encrypts what the ledger stores, with age.
package seal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
	"github.com/samber/lo"
)

// Variable is the environment variable that holds a core's keys.
const Variable = "REMUDA_LEDGER_KEY"

// Key encrypts and decrypts. Its text is an age identity.
type Key struct {
	identity  *age.X25519Identity
	recipient *age.X25519Recipient
}

// NewKey returns the text of a new key, and its public half.
func NewKey() (secret, public string) {
	identity := lo.Must(age.GenerateX25519Identity()) // it fails only as crypto/rand does, which is never
	return identity.String(), identity.Recipient().String()
}

// Public names the key. It is no secret.
func (k *Key) Public() string { return k.recipient.String() }

// Seal returns the bytes as an age file.
func (k *Key) Seal(plain []byte) []byte {
	var sealed bytes.Buffer
	// A key that was parsed is valid, and a buffer takes every write.
	w := lo.Must(age.Encrypt(&sealed, k.recipient))
	lo.Must(w.Write(plain))
	lo.Must0(w.Close())
	return sealed.Bytes()
}

// Open undoes Seal.
func (k *Key) Open(sealed []byte) ([]byte, error) {
	plain, err := age.Decrypt(bytes.NewReader(sealed), k.identity)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plain)
}

// Keys are a core's keys. The first is the one that a ledger is moved to.
type Keys []*Key

// Parse reads keys that are separated by spaces, commas or lines. A line may end in a comment that starts with #.
// Its errors never quote the text.
func Parse(text string) (Keys, error) {
	var keys Keys
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		for _, word := range strings.Fields(strings.ReplaceAll(line, ",", " ")) {
			identity, err := age.ParseX25519Identity(word)
			switch {
			case strings.HasPrefix(word, "age1"):
				return nil, fmt.Errorf("key %d is only the public half of a key; the key itself starts with AGE-SECRET-KEY-1", len(keys)+1)
			case !strings.Contains(strings.ToUpper(word), "SECRET-KEY"):
				return nil, fmt.Errorf("key %d does not start with AGE-SECRET-KEY-1; if it is a file's name, give that to --ledger-key-file", len(keys)+1)
			case err != nil:
				return nil, fmt.Errorf("key %d is cut short, mistyped, or not one that `remuda ledger keygen` prints", len(keys)+1)
			}
			keys = append(keys, &Key{identity, identity.Recipient()})
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no key; `remuda ledger keygen` prints one")
	}
	return keys, nil
}

// First returns the first key, or nil if there is none.
func (keys Keys) First() *Key { return lo.FirstOrEmpty(keys) }

// Public returns the public half of each key.
func (keys Keys) Public() (public []string) {
	for _, key := range keys {
		public = append(public, key.Public())
	}
	return public
}

// Find returns the key that has the given public half, or an error that says what to do about its lack.
func (keys Keys) Find(public string) (*Key, error) {
	key, found := lo.Find(keys, func(key *Key) bool { return key.Public() == public })
	switch {
	case found:
		return key, nil
	case len(keys) == 0:
		return nil, fmt.Errorf("is encrypted, and this core has no key; give it the key whose public half is %.80s, in %s or --ledger-key-file", public, Variable)
	default:
		return nil, fmt.Errorf("is encrypted with another key than this core's; add the key whose public half is %.80s to %s or --ledger-key-file", public, Variable)
	}
}
