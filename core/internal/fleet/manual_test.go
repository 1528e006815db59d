package fleet

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/manual"
)

func TestManualHasEveryEvent(t *testing.T) {
	rows := [][]string{{"Type", "Meaning"}}
	for _, kind := range slices.Sorted(maps.Keys(EventTypes)) {
		require.NotEmpty(t, EventTypes[kind], kind)
		rows = append(rows, []string{manual.Code(kind), EventTypes[kind]})
	}
	manual.Check(t, "reference/events.md", "fleet.EventTypes", manual.Table(rows...))
}
