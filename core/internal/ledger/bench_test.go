package ledger_test

import (
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/seal"
)

// measure also reports processor time, which a busy machine does not stretch. It leaves out prepare.
func measure(b *testing.B, name string, prepare func() (work func() error)) {
	used := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		var total time.Duration
		for b.Loop() {
			b.StopTimer()
			work, before := prepare(), used()
			b.StartTimer()
			require.NoError(b, work())
			total += used() - before
		}
		b.ReportMetric(total.Seconds()*1000/float64(b.N), "cpu-ms/op")
	})
}

// BenchmarkLedger uses a store in memory, so it shows the core's own share of an apply and of a failover.
func BenchmarkLedger(b *testing.B) {
	for _, keys := range [][]*seal.Key{nil, {newKey(b)}} {
		fresh := func() (*store, *ledger.Ledger) {
			s := empty()
			l := lo.Must(s.openWith(keys...))
			if keys != nil {
				require.NoError(b, l.Rekey(fleet.Notes{}))
			}
			return s, l
		}
		open := func(s *store) func() error {
			return func() error { return lo.T2(s.openWith(keys...)).B }
		}
		for _, count := range []int{1000, fleet.MaxGroups} {
			groups := lo.Times(count, func(i int) *fleet.Group { return scalerNamed(b, fmt.Sprint("web-", i)) })
			name := fmt.Sprintf("encrypted=%t/groups=%d/", keys != nil, count)
			applied := sync.OnceValue(func() *store {
				s, l := fresh()
				lo.Must0(applyAll(l, groups))
				return s
			})
			measure(b, name+"apply", func() func() error {
				_, l := fresh()
				return func() error { return applyAll(l, groups) }
			})
			measure(b, name+"open", func() func() error { return open(applied()) })
			measure(b, name+"first-audit", func() func() error {
				l := lo.Must(applied().openWith(keys...))
				return func() error { return lo.Validate(len(l.Audit()) == count, "entries are missing") }
			})
		}
		measure(b, fmt.Sprintf("encrypted=%t/full-trail/open", keys != nil), func() func() error {
			s, l := fresh()
			lo.Must0(l.Note(notesBy("ci", 0, ledger.MaxAuditEntries)))
			lo.Must0(l.Note(notesBy(fleet.ActorAutoscaler, 0, ledger.MaxAutoscaleEntries)))
			return open(s)
		})
	}
}

func applyAll(l *ledger.Ledger, groups []*fleet.Group) error {
	return l.Update(func(notes *fleet.Notes) ([]*fleet.Group, error) {
		for _, group := range groups {
			notes.Audit = append(notes.Audit, fleet.AuditEntry{Time: time.Now(), Action: "apply", Group: group.Name, Diff: describe.Changes(nil, group)})
		}
		return groups, nil
	})
}
