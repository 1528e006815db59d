package ledger_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/plan"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// store is an elector's ledger, and the term that writes it.
type store struct {
	entries map[string]json.RawMessage
	written []string
	failure error
	ended   error
}

func (s *store) Read(context.Context, elector.Term) (entries []elector.Entry, _ error) {
	for _, key := range slices.Sorted(maps.Keys(s.entries)) {
		entries = append(entries, elector.Entry{Key: key, Value: s.entries[key]})
	}
	return entries, nil
}

func (s *store) Commit(_ context.Context, _ elector.Term, changes elector.Changes) error {
	if err := errors.Join(s.failure, changes.Validate()); err != nil {
		return err
	}
	s.written = slices.Clone(changes.Delete)
	for _, entry := range changes.Put {
		s.entries[entry.Key], s.written = entry.Value, append(s.written, entry.Key)
	}
	for _, key := range changes.Delete {
		delete(s.entries, key)
	}
	return nil
}

func (s *store) Number() elector.Term     { return 1 }
func (s *store) Context() context.Context { return context.Background() }
func (s *store) Check() error             { return s.ended }
func (s *store) Abdicate(reason error)    { s.ended = reason }

func (s *store) open(t testing.TB) *ledger.Ledger {
	l, err := ledger.Open(s, s, "demo")
	require.NoError(t, err)
	return l
}

func empty() *store { return &store{entries: map[string]json.RawMessage{}} }

func read(t testing.TB, name string) []byte {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return text
}

func frozen(t testing.TB) *store {
	s := empty()
	require.NoError(t, json.Unmarshal(read(t, "ledger-v1.json"), &s.entries))
	return s
}

func asItIs(_, imported *fleet.Group) (*fleet.Group, error) { return imported, nil }

// The samples hold the same groups, with every field set. They are never regenerated.
func TestFormatOneOpensWhole(t *testing.T) {
	export, err := frozen(t).open(t).Export(false)
	require.NoError(t, err)
	require.JSONEq(t, string(read(t, "export-v1.json")), string(export))

	s := empty()
	_, err = s.open(t).Import(read(t, "export-v1.json"), asItIs)
	require.NoError(t, err)
	stored, err := json.Marshal(s.entries)
	require.NoError(t, err)
	require.JSONEq(t, string(read(t, "ledger-v1.json")), string(stored))
}

func TestAnUnusableLedgerIsRefusedWithTheCause(t *testing.T) {
	for cause, spoil := range map[string]func(*store){
		"upgrade it":             func(s *store) { s.entries["format"] = []byte(`{"version":2}`) },
		"no format version":      func(s *store) { delete(s.entries, "format") },
		`cluster "other"`:        func(s *store) { s.entries["format"] = []byte(`{"version":1,"cluster":"other"}`) },
		`damaged at "group/web"`: func(s *store) { s.entries["group/web"] = []byte(`{"size":"three"}`) },
		"is missing":             func(s *store) { delete(s.entries, "group/web/revision/2") },
	} {
		s := frozen(t)
		spoil(s)
		_, err := ledger.Open(s, s, "demo")
		require.ErrorIs(t, err, ledger.ErrUnusable, cause)
		require.ErrorContains(t, err, cause)
	}
}

func TestAStepWritesOnlyWhatItChanges(t *testing.T) {
	s := frozen(t)
	l := s.open(t)
	old := l.Group("web")
	next := *old
	next.Intents = old.Intents[1:]
	require.NoError(t, l.Swap(old, &next))
	require.Equal(t, []string{"group/web/intent/" + old.Intents[0].ID}, s.written)
	require.ErrorIs(t, l.Swap(old, old), ledger.ErrMoved)
	require.Len(t, s.open(t).Group("web").Intents, len(next.Intents))
}

func TestAWriteOfUnknownOutcomeEndsTheTerm(t *testing.T) {
	s := frozen(t)
	l := s.open(t)
	old := l.Group("web")
	next := *old
	next.Size++

	s.failure = sdk.Errorf(sdk.Invalid, "too large")
	require.ErrorIs(t, l.Swap(old, &next), fleet.ErrInvalid)
	require.NoError(t, s.ended, "a refused write changed nothing")

	s.failure = errors.New("timed out")
	require.ErrorContains(t, l.Swap(old, &next), "may or may not")
	require.ErrorContains(t, s.ended, "timed out")
	require.Same(t, old, l.Group("web"))

	s.failure = nil
	require.ErrorIs(t, l.Swap(old, &next), fleet.ErrUnavailable)
}

func TestAHandedOffLedgerTakesOnlyAnImport(t *testing.T) {
	s := frozen(t)
	export, err := s.open(t).Export(true)
	require.NoError(t, err)
	l := s.open(t)
	require.ErrorIs(t, l.Swap(nil, plan.Forget("x")), fleet.ErrConflict)
	_, err = l.Import(export, plan.Admit)
	require.NoError(t, err)
	require.False(t, s.open(t).HandedOff())
	require.True(t, l.Group("web").Paused)
}

// Whatever is imported can be stored, read back and planned.
func FuzzImport(f *testing.F) {
	f.Add(read(f, "export-v1.json"))
	f.Add([]byte(`{"version":1,"cluster":"demo","groups":[{"name":"a","life":"removed","revisions":[null]}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		s := empty()
		if _, err := s.open(t).Import(text, plan.Admit); err != nil {
			require.Empty(t, s.entries)
			return
		}
		for _, group := range s.open(t).Groups() {
			if group.Life != fleet.Removed {
				views := map[string]plan.View{}
				for name, scope := range group.Scopes {
					views[name] = plan.View{Scope: scope, ListedAt: group.LastClosed.Add(1)}
				}
				group.Paused = false
				plan.Pass(plan.Input{Group: group, Views: views, Now: group.LastClosed.Add(1)})
			}
		}
	})
}
