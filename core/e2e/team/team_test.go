// Package team_test holds cores that several people share to what they may do, and to what they keep secret.
package team_test

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Every secret in these tests has "hush" in it.
const fleetFile = `
cluster "demo" {}

instance "mock" "lab" {
  dir           = "cloud"
  poll_interval = "500ms"
}

variable "image" { default = "v1" }
variable "password" {
  sensitive = true
  default   = "hush-first"
}

group "web" {
  provider = instance.mock.lab
  size     = 3
  template {
    image     = var.image
    user_data = "password=${var.password}"
  }
}

group "billing" {
  provider = instance.mock.lab
  size     = 1
  template { image = "v1" }
}
`

// as starts a command at a core with a token, as someone would who has no access to its data folder.
func as(lab *harness.Lab, core *harness.Core, token string, args ...string) *harness.Process {
	return lab.Spawn(harness.Command{Args: args, Env: []string{"REMUDA_ADDR=" + core.Endpoint.Address, "REMUDA_TOKEN=" + token}})
}

func newToken(core *harness.Core, args ...string) string {
	return strings.TrimSuffix(core.Must(append([]string{"token", "create"}, args...)...), "\n")
}

func requireRefused(t *testing.T, p *harness.Process, complaint string) {
	t.Helper()
	result := p.Wait()
	require.Equal(t, 1, result.Code, result)
	require.Contains(t, result.Stderr, complaint)
}

// open returns an answer whose body has yet to be read.
func open(t *testing.T, core *harness.Core, token, method, path, body string) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, core.Endpoint.Address+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: 2 * time.Minute}).Do(request)
	require.NoError(t, err)
	return response
}

func send(t *testing.T, core *harness.Core, token, method, path, body string) (status int, answer string) {
	t.Helper()
	response := open(t, core, token, method, path, body)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func get(t *testing.T, core *harness.Core, token, path string) (status int, body string) {
	t.Helper()
	return send(t, core, token, http.MethodGet, path, "")
}

// filesHolding returns the files under a folder that hold any of the texts.
func filesHolding(t *testing.T, dir string, texts ...string) (found []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(content, []byte(text)) }) {
			found = append(found, entry.Name())
		}
		return err
	}))
	return found
}

// requireRunning checks by the cloud's record that web is three instances of one template.
func requireRunning(t *testing.T, lab *harness.Lab, image, password string, creates int) {
	t.Helper()
	web := lab.Cloud("cloud").Judge("demo").Check(t, "web", harness.Limits{MaxLive: 4})
	require.Len(t, web.Live, 3)
	require.Equal(t, creates, web.Creates)
	for _, machine := range web.Live {
		require.Equal(t, harness.Template{Image: image, UserData: "password=" + password}, machine.Template)
	}
}

// webhook is a receiver that can be down.
type webhook struct {
	*httptest.Server
	mu    sync.Mutex
	down  bool
	heard []fleet.Event
}

func newWebhook(t *testing.T) *webhook {
	w := &webhook{}
	w.Server = httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		var event fleet.Event
		if w.down || json.NewDecoder(r.Body).Decode(&event) != nil || r.Header.Get("Remuda-Signature") == "" {
			answer.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.heard = append(w.heard, event)
	}))
	t.Cleanup(w.Close)
	return w
}

func (w *webhook) setDown(down bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.down = down
}

func (w *webhook) await(t *testing.T, kind, actor string) {
	t.Helper()
	harness.Eventually(t, "the webhook to hear of the "+kind, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return slices.ContainsFunc(w.heard, func(e fleet.Event) bool { return e.Type == kind && e.Actor == actor })
	})
}
