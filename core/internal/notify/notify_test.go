package notify_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/notify"
)

type message struct {
	host   string
	header http.Header
	body   string
}

// world is an outbox and the receivers, on fake time.
type world struct {
	*notify.Notifier
	receivers []fleet.Receiver
	stop      func()
	posted    int

	mu      sync.Mutex
	waiting map[string]fleet.Notification
	// answer returns a status, or zero to hang.
	answer   func(message) int
	tries    int
	accepted []message
}

func (w *world) Outbox() (all []fleet.Notification) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(w.waiting)) {
		all = append(all, w.waiting[key])
	}
	return all
}

func (w *world) ChangeOutbox(add, drop []fleet.Notification) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range drop {
		delete(w.waiting, n.Receiver+n.Event.ID)
	}
	for _, n := range add {
		w.waiting[n.Receiver+n.Event.ID] = n
	}
	return nil
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	m := message{r.URL.Host, r.Header, string(lo.Must(io.ReadAll(r.Body)))}
	w.mu.Lock()
	status := w.answer(m)
	if w.tries++; status == http.StatusOK {
		w.accepted = append(w.accepted, m)
	}
	w.mu.Unlock()
	if status == 0 {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader("the receiver's own words"))}, nil
}

func (w *world) answers(answer func(message) int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answer = answer
}

func always(status int) func(message) int { return func(message) int { return status } }

func (w *world) lead(t *testing.T) {
	w.Notifier = notify.New(notify.Config{Cluster: "shop", Receivers: w.receivers, Transport: w, Changed: func() {}, Log: hclog.NewNullLogger()})
	ctx, cancel := context.WithCancel(t.Context())
	go w.Run(ctx, w)
	w.stop = func() { cancel(); synctest.Wait() }
}

func (w *world) post(events ...fleet.Event) {
	for i := range events {
		w.posted++
		events[i].ID, events[i].Time = fmt.Sprintf("%09d", w.posted), time.Now().UTC()
	}
	w.Post(w.Address(events))
	synctest.Wait()
}

func (w *world) after(d time.Duration) []message {
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.accepted)
}

func with(t *testing.T, receivers []fleet.Receiver, play func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{receivers: receivers, waiting: map[string]fleet.Notification{}, answer: always(http.StatusOK)}
		w.lead(t)
		play(t, w)
	})
}

var chat = []fleet.Receiver{{Name: "chat", URL: "http://chat/hush"}}

func warning(kind, group, text string) fleet.Event {
	return fleet.Event{Level: fleet.Warning, Type: kind, Group: group, Message: text}
}

// counted returns how many events of each type the messages tell of.
func counted(t *testing.T, messages []message) map[string]int {
	counts := map[string]int{}
	for _, m := range messages {
		var body struct {
			Type   string
			Folded []fleet.EventTally
		}
		require.NoError(t, json.Unmarshal([]byte(m.body), &body))
		if body.Type != "summary" {
			counts[body.Type]++
		}
		for _, tally := range body.Folded {
			counts[tally.Type] += tally.Count
		}
	}
	return counts
}

func TestEachReceiverGetsWhatItWantsInItsFormat(t *testing.T) {
	with(t, []fleet.Receiver{
		{Name: "a", URL: "http://json", Secret: "signing secret", Events: []string{"apply"}},
		{Name: "b", URL: "http://slack", Slack: true},
	}, func(t *testing.T, w *world) {
		w.post(fleet.Event{Level: fleet.Info, Type: "apply", Group: "web", Message: "update web"}, warning("hook-failed", "web", `<!channel> & <http://x|"y">`))
		heard := lo.KeyBy(w.after(0), func(m message) string { return m.host })
		require.Len(t, w.after(time.Hour), 2)
		assert.Equal(t, `{"id":"000000001","time":"2000-01-01T00:00:00Z","level":"info","type":"apply","group":"web","message":"update web"}`, heard["json"].body)
		// As from: openssl dgst -sha256 -hmac "signing secret"
		assert.Equal(t, "sha256=4d4a13d23f8edd994c651eac9e266c9f2d578bea7c096c627452f42ea49415e8", heard["json"].header.Get("Remuda-Signature"))
		assert.Empty(t, heard["slack"].header.Get("Remuda-Signature"))
		w.post(fleet.Event{Level: fleet.Warning, Type: "handoff", Message: "done", Actor: "ops", Comment: "ticket 7"})
		assert.Contains(t, w.after(0)[2].body, `[shop] handoff by ops: done\nticket 7`)
		assert.JSONEq(t, `{"text": "[shop/web] hook-failed: &lt;!channel&gt; &amp; &lt;http://x|\"y\"&gt;", "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}`, heard["slack"].body)
	})
}

func TestADeadReceiverShowsDelaysNoOtherAndHearsFromTheNextLeader(t *testing.T) {
	with(t, append([]fleet.Receiver{{Name: "other", URL: "http://other"}}, chat...), func(t *testing.T, w *world) {
		w.answers(func(m message) int { return lo.Ternary(m.host == "chat", 0, http.StatusOK) })
		w.post(warning("lost", "web", "one"))
		w.post(warning("lost", "web", "two"))
		require.Len(t, w.after(0), 2)
		w.after(time.Hour)
		assert.Equal(t, []string{`notify "chat" has been failing since 2000-01-01 00:00:10 UTC, so its messages wait: it did not answer within 10s`}, w.Warnings())
		assert.InDelta(t, 95, w.tries, 5, "a try of 10 s, and then a rest of 30 s")

		w.stop()
		w.answers(always(http.StatusOK))
		w.lead(t)
		heard := w.after(0)[2:]
		require.Len(t, heard, 2)
		assert.Contains(t, heard[0].body, "one")
		assert.Empty(t, w.Warnings())
		assert.Empty(t, w.Outbox())
	})
}

func TestAFloodIsFoldedAndNothingInItIsLost(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusBadGateway} {
		with(t, chat, func(t *testing.T, w *world) {
			w.answers(always(status))
			for i := range 600 {
				w.post(slices.Repeat([]fleet.Event{warning("hook-failed", fmt.Sprint("group-", i), "again")}, 1+i%2*8)...)
				if i == 300 {
					w.post(warning("rollout-reverted", "web", "the needle"))
				}
				time.Sleep(100 * time.Millisecond)
			}
			w.after(time.Minute)
			assert.LessOrEqual(t, len(w.Outbox()), 100)
			w.answers(always(http.StatusOK))
			heard := w.after(time.Minute)
			assert.Equal(t, map[string]int{"hook-failed": 3000, "rollout-reverted": 1}, counted(t, heard))
			assert.LessOrEqual(t, len(heard), 20+13)
			assert.True(t, slices.ContainsFunc(heard, func(m message) bool { return strings.Contains(m.body, "the needle") }))
			assert.False(t, slices.ContainsFunc(heard, func(m message) bool { return len(m.body) > 16<<10 }))
		})
	}
}

func TestAMessageThatIsRefusedHoldsUpNoOther(t *testing.T) {
	with(t, chat, func(t *testing.T, w *world) {
		w.answers(func(m message) int {
			return lo.Ternary(len(m.body) > 2000, http.StatusRequestEntityTooLarge, http.StatusOK)
		})
		w.post(warning("hook-failed", "web", strings.Repeat("long ", 1000)), warning("lost", "web", "short"))
		require.Len(t, w.Warnings(), 1)
		assert.NotRegexp(t, "hush|own words", w.Warnings()[0])
		assert.Equal(t, map[string]int{"hook-failed": 1, "lost": 1}, counted(t, w.after(time.Minute)))
	})
}

func TestWhatWaitsForAReceiverThatIsGoneIsDroppedAfterADay(t *testing.T) {
	with(t, chat, func(t *testing.T, w *world) {
		w.answers(always(http.StatusNotFound))
		w.post(warning("lost", "web", "one"))
		w.receivers = nil
		for _, left := range []int{1, 0} {
			w.stop()
			time.Sleep(13 * time.Hour)
			w.lead(t)
			w.after(0)
			assert.Len(t, w.Outbox(), left)
		}
	})
}

type unreachable struct{}

func (unreachable) RoundTrip(r *http.Request) (*http.Response, error) {
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: &net.DNSError{Name: r.URL.Hostname(), Err: "no such host"}}
}

// Some services put the secret part of a webhook's URL in its host.
func TestAFailureNeverShowsTheHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		w := &world{waiting: map[string]fleet.Notification{}, Notifier: notify.New(notify.Config{
			Receivers: []fleet.Receiver{{Name: "chat", URL: "https://hush.hooks.example:8443/"}},
			Transport: unreachable{}, Changed: func() {}, Log: hclog.New(&hclog.LoggerOptions{Output: &log}),
		})}
		go w.Run(t.Context(), w)
		w.post(warning("lost", "web", "one"))
		require.Len(t, w.Warnings(), 1)
		for _, text := range []string{w.Warnings()[0], log.String()} {
			assert.Contains(t, text, "no such host")
			assert.NotContains(t, text, "hush")
		}
	})
}
