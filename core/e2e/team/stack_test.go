package team_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

const stackWiring = `
cluster "demo" {}

instance "mock" "lab" {
  dir           = "cloud"
  poll_interval = "500ms"
}
`

func tier(name, image string, settings ...string) string {
	return fmt.Sprintf("group %q {\nprovider = instance.mock.lab\nsize = 2\n%s\ntemplate { image = %q }\n}\n", name, strings.Join(settings, "\n"), image)
}

func applyStack(lab *harness.Lab, core *harness.Core, groups ...string) {
	lab.Write("main.hcl", stackWiring+strings.Join(groups, ""))
	core.Must("apply", "--yes")
}

func TestALimitedTokenFollowsItsGroupAndNotItsName(t *testing.T) {
	t.Parallel()
	lab, core := startLone(t, stackWiring+tier("web", "first")+tier("billing", "other"))
	team := newToken(core, "team", "--role", "operator", "--group", "web")
	as(lab, core, team, "scale", "web", "3", "--wait", "--message", "for the sale").Must()
	stream := open(t, core, team, http.MethodGet, "/v1/events?follow=true", "")
	defer stream.Body.Close()

	applyStack(lab, core, "moved {\nfrom = group.web\nto = group.front\n}\n", tier("front", "first"), tier("billing", "other"))
	_, err := io.Copy(io.Discard, stream.Body)
	require.NoError(t, err, "a stream that was let in under the old name ends")
	assert.Contains(t, as(lab, core, team, "plan", "--target", "front").Must(), "No changes")

	applyStack(lab, core, tier("front", "first"), tier("web", "second"))
	next := newToken(core, "next", "--role", "operator", "--group", "web")
	as(lab, core, next, "scale", "web", "1", "--wait", "--message", "to save money").Must()
	as(lab, core, team, "scale", "front", "2", "--wait").Must()
	requireRefused(t, as(lab, core, team, "scale", "web", "0"), "forbidden")
	requireRefused(t, as(lab, core, next, "status", "front"), "forbidden")

	for _, reader := range []struct{ token, group, own, foreign string }{
		{team, "front", "for the sale", "to save money"}, {next, "web", "to save money", "for the sale"},
	} {
		for _, path := range []string{"/v1/audit", "/v1/events", "/v1/audit?group=" + reader.group, "/v1/events?group=" + reader.group} {
			_, body := get(t, core, reader.token, path)
			assert.Contains(t, body, reader.own, path)
			assert.NotContains(t, body, reader.foreign, path)
		}
	}
	judge := lab.Cloud("cloud").Judge("demo")
	for _, machine := range judge.Check(t, "web", harness.Limits{MaxLive: 3}).Live {
		_, body := get(t, core, next, "/v1/events")
		assert.NotContains(t, body, machine.ID)
	}
}

func TestALimitedTokenLearnsNothingOfWhatItsGroupWaitsFor(t *testing.T) {
	t.Parallel()
	stack := func(image string) []string {
		return []string{
			tier("billing", image, "update { canary = 1 }"), tier("api", image, "depends_on = [group.billing]"), tier("web", image, "depends_on = [group.api]"),
		}
	}
	lab, core := startLone(t, stackWiring+strings.Join(stack("v1"), ""))
	team := newToken(core, "team", "--role", "operator", "--group", "web", "--group", "api", "--group", "spare")
	discreet := func() {
		t.Helper()
		for _, path := range []string{"status", "groups", "groups/api", "groups/web", "groups/api/history", "groups/api/history/1", "events", "audit"} {
			status, body := get(t, core, team, "/v1/"+path)
			assert.Equal(t, http.StatusOK, status, path)
			assert.NotContains(t, body, "billing", path)
			assert.NotContains(t, body, "canary", path)
		}
	}
	applyStack(lab, core, stack("v2")...)
	harness.Eventually(t, "the canary to hold web up", func() bool { return strings.Contains(core.Group("web").Reason, "promote billing") })
	discreet()
	assert.Contains(t, as(lab, core, team, "status", "web").Must(), "a group that your token does not reach")

	// The command sends a group's dependencies with it, and a program need not.
	core.Must("plan", "--out", "stack.plan")
	var saved struct {
		Proposal struct{ Groups []json.RawMessage }
	}
	require.NoError(t, json.Unmarshal([]byte(lab.Read("stack.plan")), &saved))
	api, billing, web := string(saved.Proposal.Groups[0]), string(saved.Proposal.Groups[1]), string(saved.Proposal.Groups[2])
	spare := strings.Replace(billing, "billing", "spare", 1)
	for _, plan := range []struct {
		group, moves string
		status       int
	}{
		{strings.Replace(web, "v2", "v3", 1), "", http.StatusOK},
		{strings.Replace(api, `["billing"]`, "[]", 1), "", http.StatusOK},
		{spare, "", http.StatusOK},
		{web, `{"from": "billing", "to": "web"}`, http.StatusOK},
		{api, "", http.StatusForbidden},
		{strings.Replace(api, "billing", "absent", 1), "", http.StatusForbidden},
		{spare, `{"from": "billing", "to": "spare"}`, http.StatusForbidden},
		{spare, `{"from": "absent", "to": "spare"}`, http.StatusForbidden},
	} {
		status, body := send(t, core, team, http.MethodPost, "/v1/plan", fmt.Sprintf(`{"groups": [%s], "moves": [%s]}`, plan.group, plan.moves))
		if assert.Equal(t, plan.status, status, body); status == http.StatusOK {
			assert.NotContains(t, body, "billing")
		}
	}

	as(lab, core, team, "rollout", "promote", "api").Must()
	core.Must("rollout", "promote", "billing")
	core.Must("wait")
	discreet()
}
