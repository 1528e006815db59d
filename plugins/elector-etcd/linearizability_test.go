package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/sdk/elector"
)

// The ledger under test is a few registers. Each is a run of keys that are always written together,
// and the wide one needs a staged commit.
var registerWidths = [...]int{1, 2, 2*batchCells + 1}

// torn is what a register reads as when its keys disagree. No commit writes it.
const torn = -1

// unanswered is the end of a write whose outcome is unknown.
const unanswered = math.MaxInt64

type registers [len(registerWidths)]int

type ledgerState struct {
	term   elector.Term
	values registers
}

type (
	elected struct{ term elector.Term }
	didRead struct {
		term   elector.Term
		values registers
	}
	// didWrite leaves alone the registers for which it has zero.
	didWrite struct {
		term   elector.Term
		values registers
	}
)

// ledgerModel accepts reads and writes only from the latest term.
var ledgerModel = porcupine.Model{
	Init: func() any { return ledgerState{} },
	Step: func(before, operation, _ any) (bool, any) {
		state := before.(ledgerState)
		switch op := operation.(type) {
		case elected:
			return op.term > state.term, ledgerState{op.term, state.values}
		case didRead:
			return ledgerState(op) == state, state
		case didWrite:
			if op.term != state.term {
				return false, state
			}
			for i, value := range op.values {
				if value != 0 {
					state.values[i] = value
				}
			}
		}
		return true, state
	},
}

type history struct {
	clock, values, acknowledged, refused atomic.Int64

	mu         sync.Mutex
	operations []porcupine.Operation
}

func (h *history) add(call, end int64, operation any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, porcupine.Operation{Call: call, Return: end, Input: operation})
}

// settled returns the history without open-ended writes, each of which would double the checker's search.
// Values are unique, so one that was read had taken effect by the end of that read, and one that never was
// explains nothing.
func (h *history) settled() (operations []porcupine.Operation) {
	firstRead := map[int]int64{}
	for _, op := range h.operations {
		if read, ok := op.Input.(didRead); ok {
			for _, value := range read.values {
				if at, seen := firstRead[value]; !seen || op.Return < at {
					firstRead[value] = op.Return
				}
			}
		}
	}
	for _, op := range h.operations {
		if op.Return == unanswered {
			values := op.Input.(didWrite).values
			if op.Return = firstRead[slices.Max(values[:])]; op.Return < op.Call {
				continue
			}
		}
		operations = append(operations, op)
	}
	return operations
}

func (h *history) write(ctx context.Context, c core, term elector.Term, random *rand.Rand) error {
	op := didWrite{term: term}
	var changes elector.Changes
	value, chosen := int(h.values.Add(1)), 1+random.IntN(1<<len(op.values)-1)
	for register, width := range registerWidths {
		if chosen&(1<<register) != 0 {
			op.values[register] = value
			for i := range width {
				changes.Put = append(changes.Put, put(fmt.Sprintf("%d/%d", register, i), strconv.Itoa(value)).Put...)
			}
		}
	}
	call := h.clock.Add(1)
	err := c.Commit(ctx, term, changes)
	switch {
	case err == nil:
		h.add(call, h.clock.Add(1), op)
		h.acknowledged.Add(1)
	case errors.Is(err, elector.ErrDeposed):
		h.refused.Add(1) // It stays out of the history, so a read that shows it is illegal.
	default:
		h.add(call, unanswered, op)
	}
	return err
}

func (h *history) read(ctx context.Context, c core, term elector.Term) error {
	call := h.clock.Add(1)
	entries, err := c.Read(ctx, term)
	if err != nil {
		return err
	}
	var found [len(registerWidths)][]int
	for _, entry := range entries {
		value, _ := strconv.Atoi(string(entry.Value))
		found[entry.Key[0]-'0'] = append(found[entry.Key[0]-'0'], value)
	}
	op := didRead{term: term}
	for register, values := range found {
		if len(values) == registerWidths[register] && slices.Min(values) == slices.Max(values) {
			op.values[register] = values[0]
		} else if len(values) > 0 {
			op.values[register] = torn
		}
	}
	h.add(call, h.clock.Add(1), op)
	return nil
}

// work leads as a careless core would: it goes on reading and writing until it is refused.
func (h *history) work(ctx context.Context, c core, seed uint64) {
	for ; ctx.Err() == nil; sleep(ctx, 20*time.Millisecond) {
		call := h.clock.Add(1)
		term, err := c.Campaign(ctx, elector.Candidate{Name: c.name})
		if err != nil {
			continue
		}
		h.add(call, h.clock.Add(1), elected{term})
		var workers sync.WaitGroup
		for worker := range uint64(3) {
			random := rand.New(rand.NewPCG(seed, worker))
			workers.Go(func() {
				for err := error(nil); !errors.Is(err, elector.ErrDeposed) && sleep(ctx, 2*time.Millisecond); {
					if worker == 0 {
						err = h.read(ctx, c, term)
					} else {
						err = h.write(ctx, c, term, random)
					}
				}
			})
		}
		workers.Wait()
	}
}

func TestTheLedgerIsLinearizableAcrossFailovers(t *testing.T) {
	server := start(t)
	admin := server.Client()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var h history
	var cores sync.WaitGroup
	proxies := map[string]*etcdtest.Proxy{}
	for seed, name := range []string{"a", "b", "c"} {
		proxies[name] = server.Proxy()
		c := open(t, name, settingsFor(proxies[name].Endpoint))
		cores.Go(func() { h.work(ctx, c, uint64(seed)) })
	}
	// progress waits for commits. A term that has ended keeps its hour's lease, so a stall ends that too.
	progress := func() {
		target := h.acknowledged.Load() + 8
		for range 60 {
			for range 200 {
				if h.acknowledged.Load() >= target {
					return
				}
				sleep(ctx, 5*time.Millisecond)
			}
			do(t, admin, clientv3.OpDelete(leaderKey))
		}
		require.FailNow(t, "no commit succeeds")
	}

	for round := range 13 {
		progress()
		held := do(t, admin, clientv3.OpGet(leaderKey)).Get().Kvs
		if len(held) == 0 {
			continue
		}
		leader, err := decodeRecord(leaderKey, held[0].Value)
		require.NoError(t, err)
		proxy := proxies[leader.Name]
		switch round % 4 {
		case 0: // Its key is deleted under it.
			do(t, admin, clientv3.OpDelete(leaderKey))
		case 1: // It is cut off past its lease, and its writes arrive in the next term.
			proxy.Cut()
			_, err := admin.Revoke(ctx, clientv3.LeaseID(held[0].Lease))
			require.NoError(t, err)
			progress()
			proxy.Heal()
		case 2: // Its requests and replies are lost.
			proxy.Disconnect()
		case 3:
			server.Restart()
		}
	}
	progress()
	stop()
	cores.Wait()

	require.Positive(t, h.refused.Load(), "writes from old terms")
	assert.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(ledgerModel, h.settled(), patience))

	// The check must be able to fail: here the first term writes just after the second has begun. To refute a
	// history the checker tries every order of what comes before the fault, so a late one would take too long.
	elections := slices.DeleteFunc(slices.Clone(h.operations), func(op porcupine.Operation) bool {
		_, ok := op.Input.(elected)
		return !ok
	})
	slices.SortFunc(elections, func(a, b porcupine.Operation) int { return cmp.Compare(a.Input.(elected).term, b.Input.(elected).term) })
	late := elections[1].Return + 1
	h.add(late, late, didWrite{term: elections[0].Input.(elected).term})
	assert.Equal(t, porcupine.Illegal, porcupine.CheckOperationsTimeout(ledgerModel, h.settled(), patience))
}
