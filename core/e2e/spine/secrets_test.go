package spine_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

var (
	reads = []string{
		"/v1/status", "/v1/groups", "/v1/groups/web", "/v1/groups/web/history", "/v1/nodes", "/v1/cores", "/v1/events",
		"/v1/schemas", "/v1/wiring", "/v1/discovery/prometheus", "/metrics",
	}
	changes = strings.Fields("/v1/plan /v1/apply /v1/observe /v1/step-down /v1/ledger/export /v1/ledger/import")
	verbs   = strings.Fields("scale replace adopt protect unprotect abandon undo pause resume promote restart destroy release")
)

func (r *rig) request(method, path, authorization string) (code int, body string) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.core.Endpoint.Address+path, nil)
	require.NoError(r.t, err)
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return response.StatusCode, string(text)
}

func TestEveryRouteNeedsTheToken(t *testing.T) {
	r := startSteady(t, mock(), web(2))
	token := r.core.Endpoint.Token
	posts := changes
	for _, verb := range verbs {
		posts = append(posts, "/v1/groups/web/"+verb)
	}
	for method, paths := range map[string][]string{http.MethodGet: reads, http.MethodPost: posts} {
		for _, path := range paths {
			for _, authorization := range []string{"", "Bearer ", "Bearer wrong", "Bearer " + token[:len(token)-1]} {
				code, _ := r.request(method, path, authorization)
				assert.Equal(t, http.StatusUnauthorized, code, "%s %s with %q", method, path, authorization)
			}
		}
	}
	code, _ := r.request(http.MethodGet, "/healthz", "")
	assert.Equal(t, http.StatusOK, code)
	assert.EqualValues(t, 1, r.core.AwaitSteady("web").Generation)

	remote := []string{"status", "--addr", r.core.Endpoint.Address}
	refused(t, r.Spawn(harness.Command{Args: remote, Env: []string{"REMUDA_TOKEN=wrong"}}).Wait(), "token")
	assert.Contains(t, r.Spawn(harness.Command{Args: remote, Env: []string{"REMUDA_TOKEN=" + token}}).Must(), "web")
	for _, name := range []string{"api.json", "token", "ledger.db"} {
		info, err := os.Stat(filepath.Join(r.core.DataDir, name))
		require.NoError(t, err)
		assert.EqualValues(t, 0o600, info.Mode().Perm(), name)
	}
}

// One secret is marked by its variable and the other by the plugin. The hook prints the first.
const withSecrets = `
variable "password" { sensitive = true }

group "web" {
  provider = instance.mock.lab
  size     = 2
  template {
    image     = "image-${var.password}"
    user_data = "hush-user-data-1"
  }
  hook "after_healthy" { command = ["echo", "greeted with", var.password] }
}
`

func TestSecretsAreShownNowhere(t *testing.T) {
	r := prepare(t, mock(), withSecrets)
	r.Env = []string{"REMUDA_VAR_password=hush-password-1"}
	r.core.Args = []string{"--log-level", "trace"}
	r.core.Start()
	r.awaitSteady()
	r.Env = []string{"REMUDA_VAR_password=hush-password-2"}
	r.Edit(file, "user-data-1", "user-data-2")

	shown := map[string]string{}
	for _, command := range []string{
		"validate", "plan", "plan --json", "apply --yes --wait", "status", "status web", "status web --json",
		"events", "events --json", "rollout history web", "nodes --json", "cluster --json",
	} {
		result := r.core.Run(strings.Fields(command)...)
		require.Zero(t, result.Code, "%s: %s", command, result)
		shown[command] = result.Output()
	}
	for _, path := range reads {
		var code int
		code, shown[path] = r.request(http.MethodGet, path, "Bearer "+r.core.Endpoint.Token)
		require.Equal(t, http.StatusOK, code, path)
	}
	r.core.Stop()
	shown["the log"], shown["the state"] = r.core.Log(), r.Read(filepath.Join(filepath.Base(r.core.DataDir), "state.db"))

	assert.Equal(t, harness.Template{Image: "image-hush-password-2", UserData: "hush-user-data-2"}, r.judge().Group("web").Live[0].Template)
	assert.Contains(t, shown["plan"], "(sensitive)")
	assert.Contains(t, shown["events"], "greeted with")
	for where, text := range shown {
		assert.NotEmpty(t, text, where)
		assert.False(t, strings.Contains(text, "hush"), "%s shows a secret", where)
		assert.False(t, strings.Contains(text, r.core.Endpoint.Token), "%s shows the token", where)
	}
}
