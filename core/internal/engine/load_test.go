package engine

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/sdk/instance"
)

// objector has sixty objections to any template.
type objector struct{ Templates }

func (objector) Declared() instance.Abilities { return instance.Abilities{} }

func (objector) ValidateTemplate(context.Context, json.RawMessage, instance.Use) ([]pluginhost.Problem, error) {
	return make([]pluginhost.Problem, 60), nil
}

func TestARefusalListsOnlyTheFirstProblems(t *testing.T) {
	spec := fleet.Spec{Slots: slices.Repeat([]fleet.Slot{{Provider: "fake.lab"}}, 50)}
	var problems fleet.Problems
	require.ErrorAs(t, checkTemplates(t.Context(), map[string]Templates{"fake.lab": objector{}}, []fleet.Spec{spec}), &problems)
	assert.Len(t, problems, 100)
}
