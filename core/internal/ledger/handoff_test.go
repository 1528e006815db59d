package ledger_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/plan/edit"
)

func scalerNamed(t testing.TB, name string) *fleet.Group {
	spec := fleet.Spec{Name: name, Policy: fleet.DefaultPolicy(fleet.Scaler), Slots: []fleet.Slot{{Provider: "mock.lab", Template: json.RawMessage(`{}`)}}}
	group, err := edit.Apply(nil, spec, false, time.Now())
	require.NoError(t, err)
	group.Scopes = map[string]string{"mock.lab": "mock:lab"}
	return group
}

func holding(t *testing.T, groups ...*fleet.Group) *ledger.Ledger {
	l := empty().open(t)
	require.NoError(t, put(l, groups...))
	return l
}

func TestGroupsComeBackFromAHandoffAsTheOtherCoresLeftThem(t *testing.T) {
	here := holding(t, scalerNamed(t, "launching"), scalerNamed(t, "destroyed"), scalerNamed(t, "unmentioned"))
	launch := fleet.Intent{ID: "abcd", Kind: fleet.Launch, Stage: fleet.StageCreate, Provider: "mock.lab", Revision: 1, Count: 1}
	require.NoError(t, write(here, "launching", fleet.Mutation{Intents: map[string]*fleet.Intent{launch.ID: &launch}}))
	_, err := here.HandOff(fleet.Notes{})
	require.NoError(t, err)

	export, err := holding(t, scalerNamed(t, "launching"), tombstone("destroyed", time.Now())).HandOff(fleet.Notes{})
	require.NoError(t, err)
	_, err = here.Import(export, admit)
	require.NoError(t, err, "a ledger that was handed off can neither finish an intent nor abandon it")

	require.False(t, here.HandedOff())
	require.Empty(t, here.Snapshot("launching").Intents)
	require.Equal(t, fleet.Removed, here.Group("destroyed").Life)
	require.True(t, here.Group("unmentioned").Paused)
}

func TestAGroupThatCouldNotBeReadBackIsNotStored(t *testing.T) {
	s, group := empty(), scalerNamed(t, "web")
	group.Stable = 7
	require.ErrorContains(t, put(s.open(t), group), "revision 1 or 7 is missing")
	require.Empty(t, s.entries)
}

func admit(present, imported *fleet.Snapshot, _ *fleet.Notes) (*fleet.Snapshot, error) {
	return edit.Admit(present, imported)
}

func TestAHandoffThatIsTakenBackIsInTheTrailOnceInAnyTimeZone(t *testing.T) {
	l := holding(t, scalerNamed(t, "web"))
	handoff := fleet.AuditEntry{Time: time.Now().In(time.FixedZone("east", 9*60*60)), Action: "handoff"}
	export, err := l.HandOff(fleet.Notes{Audit: []fleet.AuditEntry{handoff}})
	require.NoError(t, err)
	_, err = l.Import(export, admit)
	require.NoError(t, err)
	require.Len(t, l.Audit(), 1)
}
