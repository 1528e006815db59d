package api_test

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/api/apitest"
	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
)

// allowed says, apart from the server's own table, who may use each route.
var allowed = func() map[string]string {
	const everyone, operators, admins = "viewer operator admin", "operator admin", "admin"
	rules := map[string]string{}
	add := func(who, prefix, ends string) {
		for _, end := range strings.Fields(ends) {
			rules[prefix+end] = who
		}
	}
	add(everyone, "GET /v1/", "status groups groups/{name} nodes cores events schemas wiring audit groups/{name}/history groups/{name}/history/{revision}")
	add(everyone, "POST /v1/", "observe passes")
	add(operators, "GET /v1/", "groups/{name}/logs")
	add(operators, "POST /v1/", "plan")
	add(operators, "POST /v1/groups/{name}/", "scale replace reboot protect unprotect pause resume promote undo restart enter-standby exit-standby")
	add(admins, "POST /v1/groups/{name}/", "adopt abandon prune destroy release")
	add(admins, "GET /v1/", "tokens")
	add(admins, "GET /cores/v1/", "tokens state")
	add(admins, "POST /cores/v1/", "state")
	add(admins, "POST /v1/", "apply step-down ledger/export ledger/import ledger/rekey tokens tokens/{token}/revoke")
	return rules
}()

func routeTo(pattern, group string) string {
	return strings.NewReplacer("{name}", group, "{revision}", "1", "{token}", "nobody").Replace(pattern)
}

// issue returns the Authorization header of a new token.
func issue(t *testing.T, core *apitest.Core, name string, role access.Role, groups ...string) string {
	t.Helper()
	issued, err := core.Client(t).CreateToken(t.Context(), access.Request{Name: name, Role: role, Groups: groups})
	require.NoError(t, err)
	return "Bearer " + issued.Secret
}

func passFor(t *testing.T, core *apitest.Core, authorization, life string) string {
	t.Helper()
	status, body := send(t, core, "POST /v1/passes", authorization, strings.NewReader(`{"expires":"`+life+`"}`))
	require.Equal(t, http.StatusOK, status, body)
	var pass access.Issued
	require.NoError(t, json.Unmarshal([]byte(body), &pass))
	return "Bearer " + pass.Secret
}

func statusWith(t *testing.T, core *apitest.Core, authorization string) int {
	t.Helper()
	status, _ := send(t, core, "GET /v1/status", authorization, nil)
	return status
}

func TestEveryRouteHasARuleAndKeepsToIt(t *testing.T) {
	require.ElementsMatch(t, slices.Collect(maps.Keys(allowed)), api.Patterns())
	state := oneGroup
	state.Ledger = []byte("{}")
	leader := apitest.Start(t, state)
	follower := followerOf(t, leader.Endpoint.Address)
	callers := map[string]string{passFor(t, leader, bearer, "1h"): "viewer", bearer: "admin"}
	for _, role := range access.Roles {
		callers[issue(t, leader, "a-"+string(role), role)] = string(role)
	}
	for _, core := range []*apitest.Core{leader, follower} {
		for pattern, who := range allowed {
			for authorization, role := range callers {
				calls := len(leader.State().Calls)
				status, body := send(t, core, routeTo(pattern, "web"), authorization, nil)
				if slices.Contains(strings.Fields(who), role) {
					assert.NotContains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, status, "%s as %s: %s", pattern, role, body)
					continue
				}
				assert.Equal(t, http.StatusForbidden, status, "%s as %s", pattern, role)
				assert.Contains(t, body, `"code":"forbidden"`)
				assert.Len(t, leader.State().Calls, calls, "%s as %s reached the backend", pattern, role)
			}
		}
	}
}

func TestALimitedTokenSeesNoOtherGroup(t *testing.T) {
	core := apitest.Start(t, apitest.State{
		Groups:  []fleet.GroupStatus{{Name: "hidden"}, {Name: "web"}},
		Nodes:   []fleet.Node{{ID: "i-1", Group: "hidden"}, {ID: "i-2", Group: "web"}},
		Events:  []fleet.Event{{ID: "1", Group: "hidden"}, {ID: "2", Message: "about hidden, in no group"}, {ID: "3", Group: "web"}},
		Audit:   []fleet.AuditEntry{{Group: "hidden"}, {Detail: "a token for hidden"}, {Group: "web"}},
		Preview: fleet.Preview{Kept: []string{"hidden", "web"}},
		Wiring:  map[string]string{"registry.hidden": "1:a", "registry.web": "1:b", "instance.mock.lab": "1:c"},
	})
	token := issue(t, core, "web-team", access.Operator, "web")
	for _, authorization := range []string{token, passFor(t, core, token, "1h")} {
		for pattern := range allowed {
			_, body := send(t, core, routeTo(pattern, "web"), authorization, nil)
			assert.NotContains(t, body, "hidden", pattern)
			if strings.Contains(pattern, "{name}") {
				for _, group := range []string{"hidden", "absent"} {
					status, _ := send(t, core, routeTo(pattern, group), authorization, nil)
					assert.Equal(t, http.StatusForbidden, status, "%s of %s", pattern, group)
				}
			}
		}
		for _, route := range []string{"GET /v1/status", "GET /v1/nodes?limit=1", "GET /v1/events", "GET /v1/audit", "POST /v1/observe"} {
			_, body := send(t, core, route, authorization, nil)
			assert.Contains(t, body, `"web"`, route)
		}
		_, body := send(t, core, "GET /v1/wiring", authorization, nil)
		assert.JSONEq(t, `{"registry.web": "1:b", "instance.mock.lab": "1:c"}`, body)
	}
	for route, body := range map[string]string{
		"GET /v1/nodes?group=hidden": "", "GET /v1/events?group=web&group=hidden": "", "POST /v1/observe": `{"group":"hidden"}`,
		"POST /v1/plan": `{"groups":[{"name":"hidden"}]}`, "POST /v1/plan?": `{"prune":true}`,
	} {
		status, _ := send(t, core, route, token, strings.NewReader(body))
		assert.Equal(t, http.StatusForbidden, status, route)
	}
}

func TestALimitedTokenIsNotToldOfACycleThroughAnotherGroup(t *testing.T) {
	core := apitest.Start(t, oneGroup)
	limited, wide := issue(t, core, "web-team", access.Operator, "web"), issue(t, core, "wide", access.Operator, "web", "hidden")
	cycle := describe.Refusal(fleet.ErrInvalid, &fleet.Group{}, cause.Cause{Code: cause.DependsOnItself, Groups: []string{"hidden"}})
	core.Update(func(s *apitest.State) { s.Err = cycle })
	status, body := send(t, core, "POST /v1/plan", limited, nil)
	assert.Equal(t, http.StatusForbidden, status)
	assert.NotContains(t, body, "hidden")
	_, body = send(t, core, "POST /v1/plan", wide, nil)
	assert.Contains(t, body, "through hidden")
}

func TestAFollowerPassesOnWhoAskedAndWhatTheySaid(t *testing.T) {
	leader := apitest.Start(t, oneGroup)
	follower := followerOf(t, leader.Endpoint.Address)
	token := issue(t, follower, "on-call", access.Operator)
	status, _ := send(t, follower, "POST /v1/groups/web/pause?message=ticket+42%3A+%26%0Amore", token, nil)
	require.Equal(t, http.StatusOK, status)
	status, _ = send(t, follower, "POST /v1/groups/web/pause?message="+strings.Repeat("x", 1001), token, nil)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Equal(t, []fleet.Author{{Actor: "on-call", Message: "ticket 42: &\nmore"}}, leader.State().Authors)

	require.NoError(t, leader.Client(t).RevokeToken(t.Context(), "on-call"))
	status, _ = send(t, follower, "POST /v1/groups/web/pause", token, nil)
	assert.Equal(t, http.StatusUnauthorized, status, "a change is refused at once, whatever the follower knows")
}

// lateBody runs a function when it is first read.
type lateBody struct {
	io.Reader
	first func()
}

func (b lateBody) Read(p []byte) (int, error) {
	b.first()
	return b.Reader.Read(p)
}

func TestARequestWhoseBodyArrivesAfterARevocationIsRefused(t *testing.T) {
	core := apitest.Start(t, oneGroup)
	// With Expect, the client sends the body only when the core, having let the request in, asks for it.
	transport := &http.Transport{ExpectContinueTimeout: time.Minute}
	defer transport.CloseIdleConnections()
	for path, body := range map[string]string{
		"/v1/tokens": `{"name":"heir","role":"admin"}`, "/v1/ledger/export": "{}", "/v1/ledger/import": "{}", "/v1/plan": "{}", "/v1/passes": `{"expires":"1h"}`,
	} {
		token, admin := issue(t, core, "leaver", access.Admin), core.Client(t)
		revoke := sync.OnceFunc(func() { assert.NoError(t, admin.RevokeToken(t.Context(), "leaver")) })
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, core.Endpoint.Address+path, lateBody{strings.NewReader(body), revoke})
		require.NoError(t, err)
		request.ContentLength, request.Header = int64(len(body)), http.Header{"Authorization": {token}, "Expect": {"100-continue"}}
		response, err := transport.RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, http.StatusUnauthorized, response.StatusCode, path)
	}
	assert.Empty(t, core.State().Tokens)
}

func TestARevocationEndsStreamsAndPassesOnEveryCore(t *testing.T) {
	leader := apitest.Start(t, oneGroup)
	follower := followerOf(t, leader.Endpoint.Address)
	token := issue(t, leader, "screen", access.Viewer)
	pass := passFor(t, follower, token, "1h")
	var streams []io.Reader
	for core, authorization := range map[*apitest.Core]string{leader: pass, follower: token} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, core.Endpoint.Address+"/v1/events?follow=true", nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", authorization)
		response, err := (&http.Client{Timeout: time.Minute}).Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		stream := bufio.NewReader(response.Body)
		line, _ := stream.ReadString('\n')
		require.Equal(t, "\n", line)
		streams = append(streams, stream)
	}

	require.NoError(t, leader.Client(t).RevokeToken(t.Context(), "screen"))
	issue(t, leader, "screen", access.Viewer) // the name coming back revives nothing
	for _, stream := range streams {
		_, err := io.ReadAll(stream)
		require.NoError(t, err, "the stream ends before the client's patience does")
	}
	for _, core := range []*apitest.Core{leader, follower} {
		assert.Equal(t, http.StatusUnauthorized, statusWith(t, core, token))
		assert.Equal(t, http.StatusUnauthorized, statusWith(t, core, pass))
	}
}

func TestReadersAreLetInWithNoLeaderEvenAfterARestart(t *testing.T) {
	leader, dir := apitest.Start(t, oneGroup), t.TempDir()
	token, revoked := issue(t, leader, "scraper", access.Viewer), issue(t, leader, "gone", access.Viewer)
	follow := func(state apitest.State) *apitest.Core {
		return apitest.Serve(t, listen(t), state, api.Options{DataDir: dir})
	}
	follower := follow(apitest.State{Leader: leader.Endpoint.Address})
	require.Equal(t, http.StatusOK, statusWith(t, follower, revoked))
	follower.Stop()

	require.NoError(t, leader.Client(t).RevokeToken(t.Context(), "gone"))
	follower = follow(apitest.State{Leader: leader.Endpoint.Address})
	assert.Equal(t, http.StatusUnauthorized, statusWith(t, follower, revoked), "it was revoked while this core was down")
	follower.Stop()

	leader.Stop()
	follower = follow(apitest.State{LeaderErr: fleet.Refuse(fleet.ErrUnavailable, "the elector is down")})
	assert.Equal(t, http.StatusOK, statusWith(t, follower, token))
	assert.Equal(t, http.StatusOK, statusWith(t, follower, passFor(t, follower, token, "1h")))
	assert.Equal(t, http.StatusUnauthorized, statusWith(t, follower, revoked))

	kept, err := os.ReadFile(filepath.Join(dir, "tokens.json"))
	require.NoError(t, err)
	assert.NotContains(t, string(kept), strings.TrimPrefix(token, "Bearer "))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tokens.json"), []byte(`{"version":2,"tokens":{}}`), 0o600))
	_, err = api.NewServer(follower.Backend, api.Options{Guard: apitest.Guard(t, "t"), DataDir: dir})
	assert.ErrorContains(t, err, "newer")
}
