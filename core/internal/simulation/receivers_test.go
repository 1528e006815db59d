package simulation

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/elector"
)

// receiver is a webhook, which has bad spells while the storm lasts.
type receiver struct {
	fleet.Receiver
	troubles spans
	// accepted holds each message that it has answered with success, once.
	accepted map[string]message
}

// message is a notification as the manual gives it.
type message struct {
	Time                        time.Time
	Type, Group, Actor, Message string
	Folded                      []struct {
		Type, Group string
		Count       int
	}
}

func newReceivers(w *world, d dice) (receivers []*receiver) {
	for i, events := range [][]string{slices.Sorted(maps.Keys(fleet.EventTypes)), {"rollout-reverted", "autoscale", "apply", "undo", "pause", "rekey"}} {
		name := fmt.Sprint("hook-", i)
		r := &receiver{Receiver: fleet.Receiver{Name: name, URL: "http://" + name + ".invalid", Events: events}, accepted: map[string]message{}}
		for at := d.upTo(w.storm); at < 2*w.storm; {
			to := at + d.upTo(time.Minute)
			r.troubles, at = append(r.troubles, span{at, to}), to+d.upTo(time.Minute)
		}
		receivers = append(receivers, r)
	}
	return receivers
}

// webhookLink is one process's way to the receivers.
type webhookLink struct{ *process }

func (l webhookLink) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	body, err := io.ReadAll(request.Body)
	if err = errors.Join(err, l.awaitThaw(ctx)); err != nil {
		return nil, err
	}
	r := l.team.receivers[slices.IndexFunc(l.team.receivers, func(r *receiver) bool { return r.URL == request.URL.String() })]
	status, takes := http.StatusOK, time.Duration(0)
	l.locked(func() {
		d := l.dice("answers of " + r.Name)
		if takes = d.upTo(maxLatency); r.troubles.cover(l.now()) && !l.stormOver {
			if status = pick(d, http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusBadRequest, http.StatusFound); d.chance(0.3) {
				takes = never
			}
		}
		var m message
		if err := json.Unmarshal(body, &m); err != nil || anyPassword.Match(body) {
			l.violate("secrets", "%s is sent %s", r.Name, body)
		}
		if status == http.StatusOK {
			r.accepted[string(body)] = m
		}
	})
	sleep(ctx, min(takes, patience))
	if err := l.awaitThaw(ctx); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(""))}, nil
}

// aimAtOwnChange strikes a core just as it has committed a revert or a resize, which chance alone seldom would.
func (p *process) aimAtOwnChange(changes elector.Changes) {
	if !p.team.listens || p.stormOver || slices.ContainsFunc(p.groups, func(g *group) bool { return g.pending != nil }) {
		return
	}
	audited := slices.ContainsFunc(changes.Keys(), func(key string) bool { return strings.HasPrefix(key, "audit/") || strings.HasPrefix(key, "autoscale/") })
	if audited && p.dice("aim").chance(0.4) {
		p.ambush = &ambush{steps: 1}
	}
}

// flood makes more events than a receiver is sent one by one.
func (u *user) flood(g *group) {
	for range pick(u.choice, 5, 15, 60) {
		u.pause(g)
		u.resume(g)
		u.pass(u.choice.upTo(50 * time.Millisecond))
	}
}

// unheard names a change of which a receiver has yet to hear. The trail has been checked, and lists the changes.
// What waited in a ledger that was thrown away is lost with it.
func (t *team) unheard(trail []fleet.AuditEntry) string {
	for _, r := range t.receivers {
		t.checkHeard(r, trail)
		summarised := map[[2]string]int{}
		for _, e := range slices.Backward(trail) {
			kind := [2]string{eventFor(e), e.Group}
			if e.Time.Sub(t.epoch) < t.begunAt || !slices.Contains(r.Events, kind[0]) {
				continue
			}
			heard, folded := r.heardOf(e)
			if !heard {
				summarised[kind]++
			}
			if !heard && summarised[kind] > folded {
				return fmt.Sprintf("%s has not heard of the %s at %.3f: %s", r.Name, e.Action, e.Time.Sub(t.epoch).Seconds(), e.Detail)
			}
		}
	}
	return ""
}

func eventFor(e fleet.AuditEntry) string {
	if e.Action == reverting.action {
		return "rollout-reverted"
	}
	return e.Action
}

func (m message) tellsOf(e fleet.AuditEntry) bool {
	return m.Type == eventFor(e) && m.Group == e.Group && m.Time.Equal(e.Time) && (m.Actor == e.Actor || e.Actor == reverting.Actor || e.Actor == resizing.Actor)
}

// heardOf also counts the like events that the summaries since then stand for.
func (r *receiver) heardOf(e fleet.AuditEntry) (heard bool, folded int) {
	for _, m := range r.accepted {
		heard = heard || m.tellsOf(e)
		for _, tally := range m.Folded {
			if tally.Type == eventFor(e) && (tally.Group == e.Group || tally.Group == "") && !m.Time.Before(e.Time) {
				folded += tally.Count
			}
		}
	}
	return heard, folded
}

// checkHeard makes sure that a receiver hears only what it asks for, and of no change that was not made.
func (t *team) checkHeard(r *receiver, trail []fleet.AuditEntry) {
	for body, m := range r.accepted {
		change := m.Actor != "" && m.Type != "export" || m.Type == "rollout-reverted" || m.Type == "autoscale"
		switch {
		case m.Folded == nil && !slices.Contains(r.Events, m.Type):
			t.violate("notify", "%s hears what it did not ask for: %s", r.Name, body)
		case change && m.Time.Sub(t.epoch) >= t.begunAt && !slices.ContainsFunc(trail, m.tellsOf):
			t.violate("notify", "%s hears of a change that was not made: %s", r.Name, body)
		}
	}
}
