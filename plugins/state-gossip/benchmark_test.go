package gossip

import (
	"io"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk/state"
)

const benchmarkCores = 10

// BenchmarkUpdateReaches10Cores times one write until all have it, here and through memberlist's broadcast queue.
func BenchmarkUpdateReaches10Cores(b *testing.B) {
	b.Run("remuda", func(b *testing.B) {
		cores, arrivals := onLoopback(b, benchmarkCores), make(chan int, 1000)
		for _, c := range cores {
			go func() {
				_ = c.Watch(b.Context(), "", func(u state.Update) {
					for _, record := range u.Put {
						update, _ := strconv.Atoi(string(record.Value))
						arrivals <- update
					}
				})
			}()
		}
		measure(b, arrivals, func(update int) { cores[0].put("key", strconv.Itoa(update)) })
	})
	b.Run("broadcast-queue", func(b *testing.B) {
		arrivals := make(chan int, 1000)
		first := startQueued(b, arrivals)
		measure(b, arrivals, func(update int) { first.NotifyMsg([]byte(strconv.Itoa(update))) })
	})
}

// measure reports the median, and counts apart the updates that missed a core, as the queue's can.
func measure(b *testing.B, arrivals <-chan int, send func(update int)) {
	var times []time.Duration
	missed := 0
	for update := 0; b.Loop(); update++ {
		began, giveUp := time.Now(), time.After(5*time.Second)
		send(update)
		reached := 0
		for waiting := true; waiting && reached < benchmarkCores; {
			select {
			case arrived := <-arrivals:
				if arrived == update {
					reached++
				}
			case <-giveUp:
				waiting = false
			}
		}
		if reached == benchmarkCores {
			times = append(times, time.Since(began))
		} else {
			missed++
		}
	}
	require.NotEmpty(b, times)
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(float64(missed), "missed")
}

// queued is memberlist used as its documentation suggests: each node queues what it hears for the first time.
type queued struct {
	delegate // for the methods that do nothing
	queue    memberlist.TransmitLimitedQueue
	seen     sync.Map
	arrivals chan<- int
}

func (q *queued) GetBroadcasts(overhead, limit int) [][]byte {
	return q.queue.GetBroadcasts(overhead, limit)
}

func (q *queued) NotifyMsg(message []byte) {
	update, _ := strconv.Atoi(string(message))
	if _, known := q.seen.LoadOrStore(update, true); !known {
		q.queue.QueueBroadcast(&rumour{slices.Clone(message)})
		q.arrivals <- update
	}
}

type rumour struct{ message []byte }

func (r *rumour) Message() []byte                     { return r.message }
func (*rumour) Invalidates(memberlist.Broadcast) bool { return false }
func (*rumour) Finished()                             {}

func startQueued(b *testing.B, arrivals chan<- int) *queued {
	key, err := parseKey(oldKey)
	require.NoError(b, err)
	var last *queued
	var earlier []string
	for i := range benchmarkCores {
		config := memberlist.DefaultLANConfig()
		last = &queued{arrivals: arrivals}
		last.queue.NumNodes, last.queue.RetransmitMult = func() int { return benchmarkCores }, config.RetransmitMult
		config.Name, config.BindAddr, config.BindPort = strconv.Itoa(i), "127.0.0.1", 0
		config.Delegate, config.SecretKey, config.LogOutput = last, key, io.Discard
		members, err := memberlist.Create(config)
		require.NoError(b, err)
		b.Cleanup(func() { _ = members.Shutdown() })
		_, err = members.Join(earlier)
		require.NoError(b, err)
		earlier = append(earlier, members.LocalNode().Address())
	}
	return last
}
