package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/sdk"
)

func (s *store) pages() []string {
	return lo.Filter(lo.Keys(s.entries), func(key string, _ int) bool { return strings.HasPrefix(key, "group/web/records/") })
}

// seeing stores the records of so many instances.
func seeing(count int) fleet.Mutation {
	m := fleet.Mutation{Instances: map[fleet.Ref]*fleet.InstanceRecord{}}
	for i := range count {
		ref := fleet.Ref{Scope: "mock:/srv/cloud", ID: fmt.Sprint("i-", i)}
		m.Instances[ref] = &fleet.InstanceRecord{Ref: ref, Seen: fleet.Subject{ID: ref.ID, Address: fmt.Sprint("10.0.", i>>8, ".", i&255)}}
	}
	return m
}

func TestAnyTermReadsTheRecordsAsTheLastWriteLeftThem(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), frozen(t)
	l := s.open(t)
	want, intent := l.Snapshot("web"), l.Snapshot("web").OpenIntents()[0]
	for step := range 600 {
		m := fleet.Mutation{Intents: map[string]*fleet.Intent{}, Members: map[string]*fleet.Member{}, Instances: map[fleet.Ref]*fleet.InstanceRecord{}}
		for range 1 + random.IntN(2)*random.IntN(30) {
			ref := fleet.Ref{Scope: "mock:/srv/cloud", ID: fmt.Sprint(random.IntN(40))}
			intent.ID, intent.Count = ref.ID, step
			switch keep := random.IntN(2) == 0; random.IntN(3) {
			case 0:
				m.Intents[ref.ID] = lo.Ternary(keep, new(intent), nil)
			case 1:
				m.Members[ref.ID] = lo.Ternary(keep, &fleet.Member{Name: ref.ID, Turn: int64(step)}, nil)
			default:
				m.Instances[ref] = lo.Ternary(keep, &fleet.InstanceRecord{Ref: ref, Adopted: fmt.Sprint(step)}, nil)
			}
		}
		if s.failure = nil; step%7 == 0 {
			s.failure = sdk.Errorf(sdk.Invalid, "refused")
			require.Error(t, write(l, "web", m))
		} else {
			require.NoError(t, write(l, "web", m))
			want.Apply(m)
		}
		if step%10 == 0 {
			l = s.open(t)
			require.Equal(t, want.Records, l.Snapshot("web").Records)
		}
		require.Less(t, len(s.pages()), 100)
	}
	s.failure = nil
	require.NoError(t, write(l, "web", want.Until(fleet.NewSnapshot(want.Group))))
	require.Empty(t, s.pages())
}

func TestManyRecordsTakeFewKeysAndLittleRoom(t *testing.T) {
	const count = 10_000
	s := frozen(t)
	before := len(s.open(t).Snapshot("web").Instances)
	require.NoError(t, write(s.open(t), "web", seeing(count)))
	require.Len(t, s.written, 3)
	require.Less(t, lo.SumBy(s.written, func(key string) int { return len(s.entries[key]) }), 20*count)
	require.Len(t, s.open(t).Snapshot("web").Instances, before+count)
}

func TestADamagedLogIsRefused(t *testing.T) {
	const first, second = "group/web/records/000000000000", "group/web/records/000000000001"
	for name, spoil := range map[string]func(*store){
		"no first page":  func(s *store) { delete(s.entries, first) },
		"a gap":          func(s *store) { delete(s.entries, second) },
		"no changes":     func(s *store) { s.entries[second] = []byte(`{"number":1}`) },
		"unknown change": func(s *store) { s.entries[second] = []byte(`{"number":1,"changes":[{"other":1}]}`) },
		"cut short": func(s *store) {
			s.entries[second] = append(s.entries[second][:len(`{"first":0,"number":1,"gzip":"`)+40], `"}`...)
		},
	} {
		s := frozen(t)
		for range 2 {
			require.NoError(t, write(s.open(t), "web", seeing(100)))
		}
		spoil(s)
		_, err := ledger.Open(s, s, ledger.Options{Cluster: "demo", BackUp: s.backUp})
		require.ErrorIs(t, err, ledger.ErrUnusable, name)
		require.ErrorContains(t, err, "group/web/records/", name)
	}
}
