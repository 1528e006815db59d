package fleet_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Running instances carry these hashes. If one changes, an upgrade replaces every fleet.
func TestHashesAreFrozen(t *testing.T) {
	for template, want := range map[string]string{
		`{}`:                                 "v1-44136fa355b3678a1146",
		`{"image":"v1"}`:                     "v1-9c78e7407d286f4675a2",
		`{ "zone": "a",  "image": "v1" }`:    "v1-1b644bc921b7c15b2e14",
		`{"n":9007199254740993,"s":"a<é\n"}`: "v1-62bbfc80576a4548bba3",
		`{"command":["a","b"],"env":{"B":"2","A":"1"}}`: "v1-33eb073e630d6113508f",
	} {
		got, err := fleet.HashTemplate(json.RawMessage(template))
		require.NoError(t, err)
		require.Equal(t, want, got, template)
	}
}

func TestRevisionTags(t *testing.T) {
	slot := &fleet.Slot{Hash: "v1-aa"}
	first, restarted := &fleet.Revision{}, &fleet.Revision{Restart: 2}
	require.Equal(t, "v1-aa", first.Tag(slot))
	require.Equal(t, "v1-aa-r2", restarted.Tag(slot))
	require.True(t, first.Satisfies(slot, "v1-aa-r2"), "a lost ledger must not undo a restart by replacing again")
	require.False(t, restarted.Satisfies(slot, "v1-aa-r1"))
	require.False(t, first.Satisfies(slot, "v1-ab"))
	require.True(t, fleet.NewerTag("v2-aa"))
	require.False(t, fleet.NewerTag("v1-aa"))
	require.False(t, fleet.NewerTag("handmade"))
}
