package ledger_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/seal"
)

func notesBy(actor string, from, to int) (notes fleet.Notes) {
	for i := from; i < to; i++ {
		notes.Audit = append(notes.Audit, fleet.AuditEntry{Time: time.Unix(int64(i), 0), Author: fleet.Author{Actor: actor}, Detail: fmt.Sprint(i)})
	}
	return notes
}

func details(l *ledger.Ledger, actor string) []string {
	return lo.FilterMap(l.Audit(), func(e fleet.AuditEntry, _ int) (string, bool) { return e.Detail, e.Actor == actor })
}

func TestTheAuditTrailIsBoundedAndAutoscalingCrowdsNothingOut(t *testing.T) {
	s := empty()
	l := s.open(t)
	for i := 0; i < 10_500; i += 500 {
		require.NoError(t, l.Note(notesBy("ci", i, i+500)))
	}
	for i := 20_000; i < 35_000; i += 500 {
		require.NoError(t, l.Note(notesBy(fleet.ActorAutoscaler, i, i+500)))
	}
	require.NoError(t, s.open(t).Note(notesBy("ci", 40_000, 40_001)))

	l = s.open(t)
	kept := details(l, "ci")
	require.Len(t, kept, 10_000)
	assert.Equal(t, []string{"501", "40000"}, []string{kept[0], kept[9999]})
	assert.Len(t, details(l, fleet.ActorAutoscaler), 2000)
	assert.Len(t, s.entries, 12_001)
}

func TestAnEntryIsBounded(t *testing.T) {
	s, long := empty(), strings.Repeat("é", 100_000)
	difference := fleet.Difference{Path: long, Old: long, New: long, Slots: strings.Split(long, "")}
	require.NoError(t, s.open(t).Note(fleet.Notes{Audit: []fleet.AuditEntry{{Detail: long, Diff: lo.RepeatBy(500, func(int) fleet.Difference { return difference })}}}))
	kept := s.open(t).Audit()[0]
	require.NotEmpty(t, kept.Diff)
	assert.Contains(t, kept.Detail, fmt.Sprint(500-len(kept.Diff), " more differences"))
}

func TestAFullTrailLeavesMostOfAnImportsLimitToTheGroups(t *testing.T) {
	const importLimit = 256 << 20
	l := lo.Must(empty().openWith(newKey(t)))
	require.NoError(t, l.Rekey(fleet.Notes{}))
	script := strings.Repeat(`"a" && b > c; `, 100)
	difference := fleet.Difference{Path: "template.user_data", Old: script, New: script}
	entry := fleet.AuditEntry{Author: fleet.Author{Message: script[:fleet.MaxMessageBytes]}, Diff: slices.Repeat([]fleet.Difference{difference}, 100)}
	require.NoError(t, l.Note(fleet.Notes{Audit: slices.Repeat([]fleet.AuditEntry{entry}, ledger.MaxAuditEntries/1000)}))
	assert.Less(t, 1000*len(lo.Must(l.Export())), importLimit/2)
}

func TestNotesAreCommittedWithTheirChangeOrNotAtAll(t *testing.T) {
	s := empty()
	change := func(l *ledger.Ledger) error {
		return l.Update(func(notes *fleet.Notes) ([]*fleet.Group, error) {
			*notes = notesBy("ci", 0, 1)
			notes.Notifications = []fleet.Notification{{Receiver: "chat", Event: fleet.Event{ID: "1"}}}
			return []*fleet.Group{tombstone("web", time.Now())}, nil
		})
	}
	l := s.open(t)
	s.failure = errors.New("the disk is full")
	require.Error(t, change(l))
	assert.Empty(t, l.Audit())
	assert.Empty(t, l.Outbox())

	s.failure, s.ended = nil, nil
	require.NoError(t, change(s.open(t)))
	assert.Subset(t, s.written, []string{"group/web", "audit/000000000000", "outbox/chat/1"})
	assert.Len(t, s.open(t).Outbox(), 1)
}

func setTokens(t *testing.T, l *ledger.Ledger, names ...string) {
	require.NoError(t, l.EditTokens(func([]access.Token, *fleet.Notes) ([]access.Token, error) {
		return lo.Map(names, func(name string, _ int) access.Token { return access.Token{Grant: access.Grant{Name: name}} }), nil
	}))
}

func TestAnImportMergesTheTrailAndRevivesNoToken(t *testing.T) {
	source := empty().open(t)
	setTokens(t, source, "ci")
	require.NoError(t, source.Note(notesBy("ci", 0, 2)))
	export := lo.Must(source.Export())

	s := empty()
	l := s.open(t)
	require.NoError(t, l.Note(notesBy("ci", 5, 6)))
	lo.Must(l.Import(export, asItIs))
	assert.Len(t, s.open(t).Tokens(), 1)

	setTokens(t, l)
	lo.Must(s.open(t).Import(export, asItIs))
	assert.Empty(t, s.open(t).Tokens())
	assert.Equal(t, []string{"0", "1", "5"}, details(s.open(t), "ci"))
}

func TestATokenRevokedAfterAHandoffDoesNotComeBackWithTheGroups(t *testing.T) {
	s, earlier := empty(), time.Now().Add(-time.Hour)
	token := func(name string, at time.Time) access.Token {
		return access.Token{Grant: access.Grant{Name: name}, CreatedAt: at, Hash: name}
	}
	set := func(l *ledger.Ledger, tokens ...access.Token) {
		require.NoError(t, l.EditTokens(func([]access.Token, *fleet.Notes) ([]access.Token, error) { return tokens, nil }))
	}
	kept, revokedHere, revokedThere := token("kept", earlier), token("revoked-here", earlier), token("revoked-there", earlier)
	set(s.open(t), kept, revokedHere, revokedThere)
	lo.Must(s.open(t).HandOff(fleet.Notes{}))
	set(s.open(t), kept, revokedThere)
	there := empty().open(t)
	set(there, kept, token("made-there", time.Now().Add(time.Second)), revokedHere)

	lo.Must(s.open(t).Import(lo.Must(there.Export()), asItIs))
	assert.Equal(t, []string{"kept", "made-there"}, lo.Map(s.open(t).Tokens(), func(t access.Token, _ int) string { return t.Name }))
}

func TestAnEntryThatComesBackFromAHandoffIsNotRepeated(t *testing.T) {
	l := empty().open(t)
	export := lo.Must(l.HandOff(fleet.Notes{Audit: []fleet.AuditEntry{{Time: time.Now().In(time.FixedZone("", 3600)), Action: "handoff"}}}))
	lo.Must(l.Import(export, asItIs))
	assert.Len(t, l.Audit(), 1)
}

func newKey(t testing.TB) *seal.Key {
	secret, _ := seal.NewKey()
	keys, err := seal.Parse(secret)
	require.NoError(t, err)
	return keys[0]
}

func (s *store) openWith(keys ...*seal.Key) (*ledger.Ledger, error) {
	return ledger.Open(s, s, ledger.Options{Cluster: "demo", Keys: keys, BackUp: s.backUp})
}

// plainly returns what an export holds, by way of a ledger that is not encrypted.
func plainly(t *testing.T, export []byte, key *seal.Key) string {
	l := lo.Must(empty().openWith(key))
	lo.Must(l.Import(export, asItIs))
	return string(lo.Must(l.Export()))
}

func TestAnEncryptedLedgerHoldsTheSameAndShowsNothing(t *testing.T) {
	s, first, second := frozen(t), newKey(t), newKey(t)
	l := lo.Must(s.openWith(first))
	setTokens(t, l, "ci")
	require.NoError(t, l.Note(notesBy("ci", 0, 3)))
	want := string(lo.Must(l.Export()))

	for _, keys := range [][]*seal.Key{{first}, {second, first}} {
		require.NoError(t, lo.Must(s.openWith(keys...)).Rekey(fleet.Notes{}))
		for key, value := range s.entries {
			assert.Equal(t, key == "format", json.Valid(value), key)
		}
		export := lo.Must(lo.Must(s.openWith(keys[0])).Export())
		assert.NotContains(t, string(export), "groups")
		assert.JSONEq(t, want, plainly(t, export, keys[0]))
	}
}

func TestAMissingOrWrongKeyChangesNothing(t *testing.T) {
	s, key, other := frozen(t), newKey(t), newKey(t)
	l := lo.Must(s.openWith(key))
	require.NoError(t, l.Rekey(fleet.Notes{}))
	export, stored := lo.Must(l.Export()), maps.Clone(s.entries)
	for complaint, keys := range map[string][]*seal.Key{"has no key": nil, "another key": {other}} {
		_, err := s.openWith(keys...)
		require.ErrorIs(t, err, ledger.ErrUnusable)
		assert.ErrorContains(t, err, complaint)
		assert.ErrorContains(t, err, key.Public())

		target := empty()
		_, err = lo.Must(target.openWith(keys...)).Import(export, asItIs)
		assert.ErrorContains(t, err, complaint)
		assert.Empty(t, target.entries)
	}
	_, err := lo.Must(empty().openWith(key)).Import(bytes.Replace(export, []byte(`"encrypted":"YWdl`), []byte(`"encrypted":"AAAA`), 1), asItIs)
	assert.ErrorContains(t, err, "damaged")

	s.failure = errors.New("the store is down")
	require.Error(t, lo.Must(s.openWith(other, key)).Rekey(fleet.Notes{}))
	assert.Equal(t, stored, s.entries)
}

func TestTheExportBeforeAMigrationIsEncryptedIfThereIsAKey(t *testing.T) {
	s, key := sample(t, 1), newKey(t)
	want := string(lo.Must(lo.Must(s.openWith(key)).Export()))
	require.Len(t, s.backups, 1)
	assert.NotContains(t, string(s.backups[0]), "groups")
	assert.JSONEq(t, want, plainly(t, s.backups[0], key))
}
