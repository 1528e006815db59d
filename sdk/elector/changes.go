package elector

import (
	"unicode/utf8"

	"github.com/remuda/remuda/sdk"
)

// MaxKeyBytes is the length of the longest ledger key.
const MaxKeyBytes = 4096

// Keys returns every key that the changes put or delete.
func (c Changes) Keys() []string {
	keys := make([]string, 0, len(c.Put)+len(c.Delete))
	for _, entry := range c.Put {
		keys = append(keys, entry.Key)
	}
	return append(keys, c.Delete...)
}

// Validate returns an Invalid error if the changes break the rules of Entry or Changes.
func (c Changes) Validate() error {
	seen := map[string]bool{}
	for _, key := range c.Keys() {
		if key == "" || len(key) > MaxKeyBytes || !utf8.ValidString(key) {
			return sdk.Errorf(sdk.Invalid, "ledger key %.80q must be 1 to %d bytes of UTF-8", key, MaxKeyBytes)
		}
		if seen[key] {
			return sdk.Errorf(sdk.Invalid, "ledger key %q appears twice in one commit", key)
		}
		seen[key] = true
	}
	for _, entry := range c.Put {
		if len(entry.Value) == 0 {
			return sdk.Errorf(sdk.Invalid, "ledger key %q has an empty value; delete it instead", entry.Key)
		}
	}
	return nil
}
