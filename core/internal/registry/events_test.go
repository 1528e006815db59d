package registry

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

func messages(events []fleet.Event) (texts []string) {
	for _, event := range events {
		texts = append(texts, event.Message)
	}
	return texts
}

func TestEventsKeepTheirOrderAcrossRestartAndFailover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		ahead := fmt.Sprintf("%016x-00000000", time.Now().Add(time.Hour).UnixMicro())
		plant(t, provider, kindEvent.key(ahead), fleet.Event{Message: "from a fast clock"})

		provider.setFault(down)
		a := start(provider, "a", hclog.NewNullLogger())
		a.Record(fleet.Event{Message: "before the first load"})
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, a.WaitLoaded(brief), context.DeadlineExceeded)
		provider.setFault(nil)
		require.NoError(t, a.WaitLoaded(t.Context()))
		b := open(t, provider, "b")
		a.Record(fleet.Event{Message: "just before closing"})
		a.Close()
		synctest.Wait()
		b.Record(fleet.Event{Message: "after failover"})
		pass(time.Second)

		events := open(t, provider, "a").Events("")
		want := []string{"from a fast clock", "before the first load", "just before closing", "after failover"}
		require.Equal(t, want, messages(events))
		assert.Equal(t, want[2:], messages(b.Events(events[1].ID)))
		assert.Empty(t, b.Events(events[3].ID))
		assert.True(t, IsEventID(events[3].ID))
	})
}

func TestEventsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		a, b := open(t, provider, "a"), open(t, provider, "b")
		for i := range 2 * MaxEvents {
			a.Record(fleet.Event{Message: fmt.Sprint(i)})
			time.Sleep(time.Millisecond)
		}
		pass(time.Second)
		assert.Equal(t, MaxEvents, len(provider.keys("event/")))
		assert.Equal(t, fmt.Sprint(MaxEvents), b.Events("")[0].Message)
		assert.Empty(t, b.events.expiredKeys())

		long := "start" + strings.Repeat("é", maxEventText) + "end"
		a.Record(fleet.Event{Message: long, Output: long})
		last := a.Events("")[MaxEvents-1]
		assert.True(t, strings.HasPrefix(last.Message, "start") && strings.HasSuffix(last.Output, "end"))
		assert.True(t, utf8.ValidString(last.Message) && utf8.ValidString(last.Output))
		assert.LessOrEqual(t, len(last.Message)+len(last.Output), 2*(maxEventText+len("…")))
	})
}

func TestCloseDoesNotWaitLongForAHungProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		provider.setFault(hang)
		r, began := start(provider, "a", hclog.NewNullLogger()), time.Now()
		r.Record(fleet.Event{Message: "lost"})
		r.Close()
		assert.Equal(t, closeTimeout, time.Since(began))
	})
}

func TestAReaderThatPollsMissesNoEventThatComesLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		r := open(t, provider, "a")
		var heard []fleet.Event
		after := ""
		for _, clock := range []int{10, 30, 20, 5, 40} {
			plant(t, provider, kindEvent.key(fmt.Sprintf("%016x-00000000", clock)), fleet.Event{Message: fmt.Sprint(clock)})
			synctest.Wait()
			heard = append(heard, r.Events(after)...)
			after = heard[len(heard)-1].ID
			assert.Empty(t, r.Events(after))
		}
		assert.Equal(t, []string{"10", "30", "20", "5", "40"}, messages(heard))
		assert.Equal(t, []string{"30", "40"}, messages(r.Events(fmt.Sprintf("%016x", 25))), "after an event that this core lacks")
	})
}
