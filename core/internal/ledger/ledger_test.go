package ledger_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/plan"
	"github.com/remuda/remuda/core/internal/plan/edit"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// store is an elector's ledger, and the term that writes it.
type store struct {
	entries map[string]json.RawMessage
	written []string
	failure error
	ended   error
	backups [][]byte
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
	l, err := ledger.Open(s, s, ledger.Options{Cluster: "demo", BackUp: s.backUp})
	require.NoError(t, err)
	return l
}

func (s *store) backUp(_ int, export []byte) error {
	s.backups = append(s.backups, export)
	return nil
}

func put(l *ledger.Ledger, groups ...*fleet.Group) error {
	return l.Update(func(*fleet.Notes) ([]*fleet.Group, error) { return groups, nil })
}

func write(l *ledger.Ledger, name string, mutation fleet.Mutation) error {
	return l.Writer(name).Write(func(*fleet.Snapshot, *fleet.Notes) fleet.Mutation { return mutation }, func() {})
}

func tombstone(name string, at time.Time) *fleet.Group {
	return edit.Tombstone(&fleet.Group{Definition: fleet.Definition{Name: name}}, at)
}

func empty() *store { return &store{entries: map[string]json.RawMessage{}} }

func read(t testing.TB, name string) []byte {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return text
}

func sample(t testing.TB, version int) *store {
	s := empty()
	require.NoError(t, json.Unmarshal(read(t, fmt.Sprintf("ledger-v%d.json", version)), &s.entries))
	return s
}

func frozen(t testing.TB) *store { return sample(t, 2) }

func asItIs(_, imported *fleet.Snapshot, _ *fleet.Notes) (*fleet.Snapshot, error) {
	return imported, nil
}

// The samples of a format hold the same groups. They are never regenerated.
func TestFormatTwoOpensWhole(t *testing.T) {
	export, err := frozen(t).open(t).Export()
	require.NoError(t, err)
	require.JSONEq(t, string(read(t, "export-v2.json")), string(export))

	s := empty()
	_, err = s.open(t).Import(read(t, "export-v2.json"), asItIs)
	require.NoError(t, err)
	require.JSONEq(t, string(read(t, "ledger-v2.json")), string(fleet.AsJSON(s.entries)))
}

func TestFormatOneIsSavedAndThenMigratedWhole(t *testing.T) {
	s := sample(t, 1)
	s.open(t)
	l := s.open(t)
	require.Len(t, s.backups, 1, "the second term finds it migrated")
	require.JSONEq(t, string(read(t, "export-v1.json")), string(s.backups[0]))

	db, web := l.Snapshot("db"), l.Snapshot("web")
	lab := func(id string) fleet.Ref { return fleet.Ref{Scope: "mock:/srv/cloud", ID: id} }
	require.Equal(t, "the ledger was lost", describe.Cause(db.Group, *db.Hold))
	require.Equal(t, "db-0 was not healthy", describe.Cause(db.Group, *db.Rollout.Halted))
	require.Equal(t, map[string]fleet.Member{"db-0": {Name: "db-0", Reason: fleet.Replace, Turn: db.Rollout.ID}}, db.Members)
	require.NotZero(t, db.Rollout.ID)
	require.Equal(t, fleet.Subject{ID: "m-7", Member: "db-0"}, db.Instances[lab("m-7")].Seen)
	require.Equal(t, fleet.Removed, l.Group("old").Life)
	require.Equal(t, []any{4, true, true, true, int64(7)}, []any{web.Size, web.Scaled, web.Paused, web.Rollout.Promoted, web.Generation})
	require.Equal(t, []bool{true, false}, []bool{web.Revision(1).Proven, web.Revision(2).Proven})
	require.True(t, web.Instances[lab("m-1")].Protected)
	require.Equal(t, fleet.InstanceRecord{Ref: lab("m-2"), Replace: true, Force: true, SkipDrain: true, Abandoned: true}, web.Instances[lab("m-2")])
	launch, removal := web.OpenIntents()[0], web.OpenIntents()[1]
	require.Equal(t, "a canary", describe.Cause(web.Group, launch.Cause))
	require.Equal(t, []string{"m-6"}, launch.Unseen)
	require.Equal(t, &fleet.Subject{ID: "m-3", Address: "10.0.0.3", Port: 80}, removal.Subject)

	imported := empty()
	_, err := imported.open(t).Import(read(t, "export-v1.json"), asItIs)
	require.NoError(t, err)
	require.Equal(t, s.entries, imported.entries, "an export of format 1 gives the same ledger, and no old key is left")
}

func TestALedgerIsNotMigratedUnlessItsExportIsSaved(t *testing.T) {
	s := sample(t, 1)
	_, err := ledger.Open(s, s, ledger.Options{Cluster: "demo", BackUp: func(int, []byte) error { return errors.New("the disk is full") }})
	require.ErrorContains(t, err, "the disk is full")
	require.Equal(t, sample(t, 1).entries, s.entries)
}

func TestTheOldestTombstonesAreForgotten(t *testing.T) {
	s := empty()
	l := s.open(t)
	for i := range ledger.MaxTombstones + 3 {
		require.NoError(t, put(l, tombstone(fmt.Sprint("g", i), time.Unix(int64(i+1), 0))))
	}
	require.NoError(t, l.Prune(func(name string) bool { return name == "g0" }))
	l = s.open(t)
	require.Len(t, l.Groups(), ledger.MaxTombstones+1)
	require.NotNil(t, l.Group("g0"))
	require.Nil(t, l.Group("g2"))
	require.NotNil(t, l.Group("g3"))
}

func TestAnUnusableLedgerIsRefusedWithTheCause(t *testing.T) {
	for cause, spoil := range map[string]func(*store){
		"upgrade it":             func(s *store) { s.entries["format"] = []byte(`{"version":3}`) },
		"no format version":      func(s *store) { delete(s.entries, "format") },
		`cluster "other"`:        func(s *store) { s.entries["format"] = []byte(`{"version":1,"cluster":"other"}`) },
		`damaged at "group/web"`: func(s *store) { s.entries["group/web"] = []byte(`{"size":"three"}`) },
		"is missing":             func(s *store) { delete(s.entries, "group/web/revision/2") },
	} {
		for _, s := range []*store{sample(t, 1), sample(t, 2)} {
			spoil(s)
			_, err := ledger.Open(s, s, ledger.Options{Cluster: "demo", BackUp: s.backUp})
			require.ErrorIs(t, err, ledger.ErrUnusable, cause)
			require.ErrorContains(t, err, cause)
			require.Empty(t, s.written)
		}
	}
}

func TestAStepWritesOnlyWhatItChanges(t *testing.T) {
	s := frozen(t)
	l := s.open(t)
	old := l.Snapshot("web")
	next, first := *old.Group, old.OpenIntents()[0].ID
	next.LastClosed = time.Now()
	require.NoError(t, write(l, "web", fleet.Mutation{Group: &next, Intents: map[string]*fleet.Intent{first: nil}}))
	require.Equal(t, []string{"group/web/progress", "group/web/records/000000000001"}, s.written)
	require.JSONEq(t, `{"first":0,"number":1,"changes":[{"drop_intent":"`+first+`"}]}`, string(s.entries[s.written[1]]))
	require.Len(t, s.open(t).Snapshot("web").Intents, len(old.Intents)-1)
}

func TestAWriterIsGivenTheGroupOnlyAfterAnothersEdit(t *testing.T) {
	l := frozen(t).open(t)
	writer := l.Writer("web")
	step := func() (given bool) {
		require.NoError(t, writer.Write(func(edited *fleet.Snapshot, _ *fleet.Notes) fleet.Mutation {
			given = edited != nil
			return fleet.Mutation{Group: new(*l.Group("web"))}
		}, func() {}))
		return given
	}
	require.Equal(t, []bool{true, false}, []bool{step(), step()})
	require.NoError(t, put(l, new(*l.Group("web"))))
	require.Equal(t, []bool{true, false}, []bool{step(), step()})
}

func TestAStepThatWaitedForAReleaseDoesNotRun(t *testing.T) {
	l := frozen(t).open(t)
	stepped := make(chan error)
	require.NoError(t, l.Edit("web", func(old *fleet.Snapshot, _ *fleet.Notes) (*fleet.Snapshot, error) {
		go func() { stepped <- write(l, "web", fleet.Mutation{}) }()
		for range 1000 {
			runtime.Gosched() // so that it has found the group, and waits its turn
		}
		return fleet.NewSnapshot(edit.Tombstone(old.Group, time.Now())), nil
	}))
	require.ErrorIs(t, <-stepped, fleet.ErrNotFound)
}

func TestAWriteOfUnknownOutcomeEndsTheTerm(t *testing.T) {
	s := frozen(t)
	l := s.open(t)
	old := l.Group("web")
	next := *old
	next.Size++

	s.failure = sdk.Errorf(sdk.Invalid, "too large")
	require.ErrorIs(t, put(l, &next), fleet.ErrInvalid)
	require.NoError(t, s.ended, "a refused write changed nothing")

	s.failure = errors.New("timed out")
	require.ErrorContains(t, put(l, &next), "may or may not")
	require.ErrorContains(t, s.ended, "timed out")
	require.Same(t, old, l.Group("web"))

	s.failure = nil
	require.ErrorIs(t, put(l, &next), fleet.ErrUnavailable)
}

func TestAHandedOffLedgerTakesOnlyAnImport(t *testing.T) {
	s := frozen(t)
	export, err := s.open(t).HandOff(fleet.Notes{})
	require.NoError(t, err)
	l := s.open(t)
	require.ErrorIs(t, put(l, tombstone("x", time.Now())), fleet.ErrConflict)
	_, err = l.Import(export, admit)
	require.NoError(t, err)
	require.False(t, s.open(t).HandedOff())
	require.True(t, l.Group("web").Paused)
}

// Whatever is imported can be stored, read back and planned.
func FuzzImport(f *testing.F) {
	f.Add(read(f, "export-v1.json"))
	f.Add(read(f, "export-v2.json"))
	f.Add([]byte(`{"version":1,"cluster":"demo","groups":[{"name":"a","life":"removed","revisions":[null]}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		s := empty()
		if _, err := s.open(t).Import(text, admit); err != nil {
			require.Empty(t, s.entries)
			return
		}
		l := s.open(t)
		for _, group := range l.Groups() {
			if group.Life != fleet.Removed {
				reports := map[string]fleet.Report{}
				for name, scope := range group.Scopes {
					reports[name] = fleet.Report{View: fleet.View{Scope: scope, Lists: 1, ListedAt: group.LastClosed.Add(1)}, Whole: true}
				}
				group.Paused = false
				plan.New(plan.Config{}).Step(group.LastClosed.Add(1), plan.Changes{Stored: l.Snapshot(group.Name), Reports: reports})
			}
		}
	})
}
