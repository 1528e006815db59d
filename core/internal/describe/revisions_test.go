package describe

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestAnOldRevisionHidesWhatWasMarkedSensitiveLater(t *testing.T) {
	slots := func(image string) []fleet.Slot {
		return []fleet.Slot{{Template: json.RawMessage(`{"image":"` + image + `","user_data":"password=hush"}`)}}
	}
	g := *web
	g.Revisions = []*fleet.Revision{{Number: 1, Slots: slots("v1")}, {Number: 2, Slots: slots("v2"), Secrets: []string{"hush"}}}
	diff, found := RevisionDiff(&g, 1)
	require.True(t, found)
	require.Contains(t, diff.Diff, fleet.Difference{Path: "template.image", New: `"v1"`})
	require.Contains(t, diff.Diff, fleet.Difference{Path: "template.user_data", New: fleet.Redacted})
	require.Empty(t, g.Revisions[0].Secrets, "the ledger's own copy is not changed")
}
