package seal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKeysAreReadAsPeopleSaveThem(t *testing.T) {
	a, publicA := NewKey()
	b, publicB := NewKey()
	for _, text := range []string{a + "," + b, a + " " + b + "\n", "# public key: " + publicA + "\r\n" + a + "\r\n\r\n\t" + b + " # the old one"} {
		keys, err := Parse(text)
		require.NoError(t, err)
		assert.Equal(t, []string{publicA, publicB}, keys.Public())
	}
	for text, complaint := range map[string]string{"# none\n": "no key", publicA: "public half", a + "\n" + b[:40]: "key 2 is cut short", strings.ToLower(a): "mistyped"} {
		_, err := Parse(text)
		require.ErrorContains(t, err, complaint)
		assert.NotContains(t, strings.ToUpper(err.Error()), a[16:30])
	}
}
