package elector_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

var smallLimits = elector.StoreLimits{Keys: 3, Bytes: 6000, ValueBytes: 1500}

// smallStore refuses what exceeds smallLimits. It asks fault about each write, before and after applying it.
type smallStore struct {
	mu    sync.Mutex
	data  map[string]string
	fault func(changes elector.Changes, applied bool) error
}

func newSmallStore(data map[string]string) *smallStore {
	return &smallStore{data: maps.Clone(data), fault: func(elector.Changes, bool) error { return nil }}
}

func (s *smallStore) Get(_ context.Context, scans ...elector.Scan) (found []elector.Entry, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, scan := range scans {
		for key, value := range s.data {
			if scan.KeysOnly {
				value = ""
			}
			if strings.HasPrefix(key, scan.Prefix) {
				found = append(found, elector.Entry{Key: key, Value: []byte(value)})
			}
		}
	}
	return found, nil
}

func (s *smallStore) Write(_ context.Context, changes elector.Changes) error {
	size, longest := len(strings.Join(changes.Keys(), "")), 0
	for _, entry := range changes.Put {
		size, longest = size+len(entry.Value), max(longest, len(entry.Value))
	}
	if len(changes.Keys()) > smallLimits.Keys || size > smallLimits.Bytes || longest > smallLimits.ValueBytes {
		return sdk.Errorf(sdk.Invalid, "the transaction is too large")
	}
	if err := s.fault(changes, false); err != nil {
		return err
	}
	s.mu.Lock()
	for _, entry := range changes.Put {
		s.data[entry.Key] = string(entry.Value)
	}
	for _, key := range changes.Delete {
		delete(s.data, key)
	}
	s.mu.Unlock()
	return s.fault(changes, true)
}

// failAt gives err at one step, counting two for each write, and reports whether that step came.
func (s *smallStore) failAt(step int, err error) (came *bool) {
	came = new(bool)
	s.fault = func(elector.Changes, bool) error {
		if step--; step != -1 {
			return nil
		}
		*came = true
		return err
	}
	return came
}

func putting(values map[string]string) (changes elector.Changes) {
	for key, value := range values {
		changes.Put = append(changes.Put, elector.Entry{Key: key, Value: []byte(value)})
	}
	return changes
}

func contents(t *testing.T, ledger *elector.StagedLedger) map[string]string {
	entries, err := ledger.Read(t.Context())
	require.NoError(t, err)
	values := map[string]string{}
	for _, entry := range entries {
		values[entry.Key] = string(entry.Value)
	}
	return values
}

// largeCommit returns what a store holds, and a commit that takes its ledger from before to after.
func largeCommit(t *testing.T) (stored map[string]string, changes elector.Changes, before, after map[string]string) {
	long := strings.Repeat("0123456", 600)
	before = map[string]string{"shrinks": long, "grows": "1", "goes": long}
	after = map[string]string{"shrinks": "2", "grows": long, strings.Repeat("k", elector.MaxKeyBytes): long}
	store := newSmallStore(map[string]string{})
	require.NoError(t, elector.NewStagedLedger(store, smallLimits).Commit(t.Context(), putting(before)))
	changes = putting(after)
	changes.Delete = []string{"goes"}
	return store.data, changes, before, after
}

func TestAStagedCommitSurvivesACrashAtAnyStepAndAnotherInRecovery(t *testing.T) {
	stored, changes, before, after := largeCommit(t)
	lost, outcomes := errors.New("no answer"), map[bool]int{}
	for step, crashed := 0, new(true); *crashed; step++ {
		first := newSmallStore(stored)
		crashed = first.failAt(step, lost)
		ledger := elector.NewStagedLedger(first, smallLimits)
		err := ledger.Commit(t.Context(), changes)
		require.Equal(t, *crashed, errors.Is(ledger.Err(), elector.ErrDeposed), "step %d", step)

		found := contents(t, elector.NewStagedLedger(newSmallStore(first.data), smallLimits))
		committed := maps.Equal(found, after)
		require.True(t, committed || err != nil && maps.Equal(found, before), "step %d: %v", step, err)
		outcomes[committed]++

		for again, interrupted := 0, new(true); *interrupted; again++ {
			second := newSmallStore(first.data)
			interrupted = second.failAt(again, lost)
			_ = elector.NewStagedLedger(second, smallLimits).Commit(t.Context(), elector.Changes{}) // waits for recovery

			third := newSmallStore(second.data)
			ledger := elector.NewStagedLedger(third, smallLimits)
			require.True(t, maps.Equal(found, contents(t, ledger)), "steps %d and %d", step, again)
			require.NoError(t, ledger.Commit(t.Context(), elector.Changes{Delete: changes.Keys()}))
			require.Zero(t, len(third.data), "steps %d and %d leave litter", step, again)
		}
	}
	assert.Positive(t, outcomes[false])
	assert.Greater(t, outcomes[true], 1)
}

func TestARefusedWriteChangesNothingAndKeepsTheTerm(t *testing.T) {
	stored, changes, _, after := largeCommit(t)
	store := newSmallStore(stored)
	store.failAt(4, sdk.Errorf(sdk.Throttled, "later"))
	ledger := elector.NewStagedLedger(store, smallLimits)
	assert.Equal(t, sdk.Throttled, sdk.ClassOf(ledger.Commit(t.Context(), changes)))
	assert.True(t, maps.Equal(stored, store.data))

	require.NoError(t, ledger.Commit(t.Context(), changes))
	assert.True(t, maps.Equal(after, contents(t, ledger)))
}

func TestCommitsOnDifferentKeysRunTogether(t *testing.T) {
	store := newSmallStore(map[string]string{})
	stuck, release := make(chan struct{}), make(chan struct{})
	store.fault = func(changes elector.Changes, applied bool) error {
		if !applied && string(changes.Put[0].Value) == "slow" {
			close(stuck)
			<-release
		}
		return nil
	}
	ledger := elector.NewStagedLedger(store, smallLimits)
	var commits sync.WaitGroup
	commits.Go(func() { assert.NoError(t, ledger.Commit(t.Context(), putting(map[string]string{"a": "slow"}))) })
	<-stuck
	commits.Go(func() { assert.NoError(t, ledger.Commit(t.Context(), putting(map[string]string{"a": "later"}))) })
	require.NoError(t, ledger.Commit(t.Context(), putting(map[string]string{"b": "quick"})))
	close(release)
	commits.Wait()
	assert.Equal(t, map[string]string{"a": "later", "b": "quick"}, contents(t, ledger))
}

func TestLimitsThatCannotBeKeptAreRefused(t *testing.T) {
	for _, limits := range []elector.StoreLimits{{}, {Bytes: 9000, ValueBytes: 1}, {Keys: 1, Bytes: 9000, ValueBytes: 9000}} {
		assert.Panics(t, func() { elector.NewStagedLedger(newSmallStore(nil), limits) }, fmt.Sprint(limits))
	}
}
