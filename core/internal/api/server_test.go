package api_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/api/apitest"
	"github.com/remuda/remuda/core/internal/fleet"
)

const bearer = "Bearer " + apitest.Token

var oneGroup = apitest.State{Name: "a", Groups: []fleet.GroupStatus{{Name: "web", Generation: 4, Change: 3}}}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := api.Listen("127.0.0.1:0", "", "", hclog.NewNullLogger())
	require.NoError(t, err)
	return listener
}

// send makes a request as curl would, given such as "GET /v1/status".
func send(t *testing.T, core *apitest.Core, route, authorization string, body io.Reader) (int, string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, core.Endpoint.Address+path, body)
	require.NoError(t, err)
	request.Header.Set("Authorization", authorization)
	// Asking for the connection to be closed would have the server reset it while a refused body is still being sent.
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, strings.TrimSpace(string(text))
}

func TestOnlyHealthAndTheDashboardAreOpen(t *testing.T) {
	say := func(text string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
	}
	core := apitest.Serve(t, listen(t), oneGroup, api.Options{
		Protected: map[string]http.Handler{"GET /metrics": say("metrics"), "GET /v1/discovery/prometheus": say("targets")},
		Dashboard: say("dashboard"),
	})
	for _, pattern := range append(api.Patterns(), "GET /metrics", "GET /v1/discovery/prometheus", "GET /v1/unknown") {
		for _, authorization := range []string{"", "Bearer", "Bearer wrong", bearer + "x", "Basic " + apitest.Token, apitest.Token} {
			status, _ := send(t, core, strings.Replace(pattern, "{name}", "web", 1), authorization, nil)
			assert.Equal(t, http.StatusUnauthorized, status, "%s with %q", pattern, authorization)
		}
	}
	assert.Empty(t, core.State().Calls)

	for _, open := range [][3]string{{"GET /healthz", "", "ok"}, {"GET /app.js", "", "dashboard"}, {"GET /metrics", bearer, "metrics"}} {
		_, body := send(t, core, open[0], open[1], nil)
		assert.Equal(t, open[2], body)
	}
}

func TestEmptyListsAreNotNull(t *testing.T) {
	core := apitest.Start(t, oneGroup)
	for _, route := range []string{"GET /v1/nodes", "GET /v1/events", "GET /v1/cores", "GET /v1/groups/web/history"} {
		_, body := send(t, core, route, bearer, nil)
		assert.Equal(t, "[]", body, route)
	}
	_, body := send(t, core, "GET /v1/groups/web", bearer, nil)
	assert.Contains(t, body, `"intents":[],"instances":[]`)
}

func TestBadRequestsReachNoBackend(t *testing.T) {
	core := apitest.Start(t, oneGroup)
	huge := `{"instance":"` + strings.Repeat("x", 100<<10) + `"}`
	for name, test := range map[string]struct {
		route  string
		body   io.Reader
		status int
	}{
		"oversized":            {"POST /v1/groups/web/replace", strings.NewReader(huge), http.StatusRequestEntityTooLarge},
		"oversized, no length": {"POST /v1/groups/web/replace", io.MultiReader(strings.NewReader(huge)), http.StatusRequestEntityTooLarge},
		"misspelt field":       {"POST /v1/groups/web/destroy", strings.NewReader(`{"dryrun":true}`), http.StatusBadRequest},
		"two values":           {"POST /v1/groups/web/destroy", strings.NewReader(`{} {"dry_run":true}`), http.StatusBadRequest},
		"cut short":            {"POST /v1/apply", strings.NewReader(`{"prune":true,"groups":[`), http.StatusBadRequest},
		"too many groups":      {"POST /v1/plan", strings.NewReader(`{"groups":[` + strings.Repeat("{},", fleet.MaxGroups) + `{}]}`), http.StatusBadRequest},
		"empty slots":          {"POST /v1/apply", strings.NewReader(`{"groups":[` + strings.Repeat(`{"slots":[`+strings.Repeat("{},", 999)+`{}]},`, 300) + `{}]}`), http.StatusBadRequest},
		"limit of zero":        {"GET /v1/nodes?limit=0", nil, http.StatusBadRequest},
		"limit too large":      {"GET /v1/groups/web?limit=1001", nil, http.StatusBadRequest},
		"bad cursor":           {"GET /v1/nodes?after=i-1", nil, http.StatusBadRequest},
		"bad filter":           {"GET /v1/groups/web?exceptions=some", nil, http.StatusBadRequest},
		"bad time":             {"GET /v1/status?steady_since=noon", nil, http.StatusBadRequest},
		"unknown verb":         {"POST /v1/groups/web/explode", nil, http.StatusNotFound},
		"change by GET":        {"GET /v1/groups/web/destroy", nil, http.StatusNotFound},
		"bad parameter":        {"GET /v1/status?leader=maybe", nil, http.StatusBadRequest},
		"after no event":       {"GET /v1/events?after=garbage", nil, http.StatusBadRequest},
		"a forwarded stream":   {"GET /v1/events?follow=true&leader=true", nil, http.StatusBadRequest},
		"after a date":         {"GET /v1/events?after=2026-01-02&follow=true", nil, http.StatusBadRequest},
	} {
		status, body := send(t, core, test.route, bearer, test.body)
		assert.Equal(t, test.status, status, name)
		assert.Contains(t, body, `"error":`, name)
	}
	assert.Empty(t, core.State().Calls)
}

func TestErrorsKeepTheirSortAndText(t *testing.T) {
	core := apitest.Start(t, oneGroup)
	client := core.Client(t)
	apply := func(cause error) error {
		core.Update(func(s *apitest.State) { s.Err = cause })
		_, err := client.Apply(t.Context(), fleet.Proposal{})
		return err
	}
	for _, sort := range []error{fleet.ErrInvalid, fleet.ErrNotFound, fleet.ErrConflict, api.ErrOutcomeUnknown} {
		err := apply(fleet.Refuse(sort, "100%% wrong"))
		assert.ErrorIs(t, err, sort)
		assert.EqualError(t, err, "100% wrong")
	}
	assert.EqualError(t, apply(errors.New("disk full")), "disk full")
	problems := fleet.Problems{{Group: "web", Slot: "a", Field: "env.X", Message: "too long"}}
	assert.Equal(t, problems, apply(fmt.Errorf("checking: %w", problems)))
	assert.Equal(t, 6, core.Count("Apply"), "none of these may be repeated")
}

func TestAGroupsNameStaysOnePartOfThePath(t *testing.T) {
	client := apitest.Start(t, oneGroup).Client(t)
	for _, name := range []string{"..", ".", "web/history", "../status", "web?x=1", "web#", "%77eb"} {
		_, _, err := client.Group(t.Context(), name, api.Read{})
		assert.EqualError(t, err, fmt.Sprintf("there is no group %q", name))
	}
}

func TestALongPollAnswersWithTheChange(t *testing.T) {
	core := apitest.Start(t, oneGroup)
	client := core.Client(t)
	_, first, err := client.Status(t.Context(), api.Read{})
	require.NoError(t, err)

	impatient, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, _, err = client.Status(impatient, api.Read{ChangedSince: first})
	require.ErrorIs(t, err, context.DeadlineExceeded, "nothing has changed")

	core.Update(func(s *apitest.State) { s.Name = "renamed" })
	status, second, err := client.Status(t.Context(), api.Read{ChangedSince: first})
	require.NoError(t, err)
	assert.Equal(t, "renamed", status.Core)
	assert.NotEqual(t, first, second)
	assert.True(t, first.SameCore(second))

	_, elsewhere, err := apitest.Start(t, oneGroup).Client(t).Status(t.Context(), api.Read{ChangedSince: second})
	require.NoError(t, err)
	assert.False(t, elsewhere.SameCore(second))
}

func eventID(clock int) string { return fmt.Sprintf("%016x-00000000", clock) }

func TestAStalledEventReaderDelaysNobody(t *testing.T) {
	var state apitest.State
	for i := range 200 { // more than the sockets between server and reader can hold
		state.Events = append(state.Events, fleet.Event{ID: eventID(i), Group: "noisy", Output: strings.Repeat("x", 100<<10)})
	}
	core := apitest.Start(t, state)
	client := core.Client(t)

	stalled, released := make(chan struct{}), make(chan struct{})
	defer close(released)
	go func() {
		_ = client.FollowEvents(t.Context(), "", "", func(fleet.Event) error {
			close(stalled)
			<-released
			return io.EOF
		})
	}()
	<-stalled

	publish := func(clock int) {
		core.Update(func(s *apitest.State) { s.Events = append(s.Events, fleet.Event{ID: eventID(clock), Group: "web"}) })
	}
	publish(300)
	publish(301)
	var got []string
	err := client.FollowEvents(t.Context(), "web", eventID(300), func(event fleet.Event) error {
		if got = append(got, event.ID); len(got) == 3 {
			return io.EOF
		}
		publish(301 + len(got))
		return nil
	})
	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, []string{eventID(301), eventID(302), eventID(303)}, got)
}

func TestAStreamDeliversAnEventThatArrivesLate(t *testing.T) {
	first, second, third := fleet.Event{ID: eventID(1)}, fleet.Event{ID: eventID(2)}, fleet.Event{ID: eventID(3)}
	core := apitest.Start(t, apitest.State{Events: []fleet.Event{second}})
	var got []string
	err := core.Client(t).FollowEvents(t.Context(), "", "", func(event fleet.Event) error {
		if got = append(got, event.ID); event.ID == third.ID {
			return io.EOF
		}
		core.Update(func(s *apitest.State) { s.Events = []fleet.Event{first, second, third} })
		return nil
	})
	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, []string{second.ID, first.ID, third.ID}, got)
}

func TestHangingUpDoesNotCancelAChange(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	core := apitest.Start(t, apitest.State{BeforeChange: func() { hangUp(); <-hungUp }})

	_, err := core.Client(t).Apply(ctx, fleet.Proposal{})
	close(hungUp)
	require.ErrorIs(t, err, api.ErrOutcomeUnknown)
	core.Stop()
	assert.Len(t, core.State().Proposals, 1)
}

func TestSomethingElseOnThePort(t *testing.T) {
	other := httptest.NewServer(http.RedirectHandler("/login", http.StatusFound))
	defer other.Close()
	client, err := api.NewClient(api.Endpoint{Address: other.URL, Token: "t"})
	require.NoError(t, err)
	_, err = client.Nodes(t.Context())
	assert.ErrorContains(t, err, "does not answer like a Remuda core: 302")
}
