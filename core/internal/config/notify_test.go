package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

func receiversIn(t *testing.T, blocks string) ([]fleet.Receiver, error) {
	name := filepath.Join(t.TempDir(), "main.hcl")
	require.NoError(t, os.WriteFile(name, []byte("cluster \"demo\" {}\nvariable \"url\" { sensitive = true }\n"+blocks), 0o600))
	files, err := Load([]string{name}, Options{Vars: []string{"url=https://chat.example/hush\n"}})
	require.NoError(t, err)
	wiring, err := files.Wiring()
	return wiring.Receivers, err
}

func TestNotifyBlocks(t *testing.T) {
	receivers, err := receiversIn(t, "notify \"b\" { url = var.url }\nnotify \"a\" {\nurl = \"http://a\"\nformat = \"slack\"\nevents = [\"undo\"]\nsecret = \"s\"\n}")
	require.NoError(t, err)
	assert.Equal(t, []fleet.Receiver{
		{Name: "a", URL: "http://a", Secret: "s", Slack: true, Events: []string{"undo"}}, {Name: "b", URL: "https://chat.example/hush"},
	}, receivers)

	for body, complaint := range map[string]string{
		``:                                   "url is required",
		`url = "x${var.url}"`:                "starts with https://",
		`url = "chat.example/path"`:          "starts with https://",
		"url = var.url\nformat = \"xml\"":    `"json" or "slack"`,
		"url = var.url\nsecret = \"\"":       "is empty",
		"url = var.url\nevents = []":         "is empty",
		"url = var.url\nevents = [\"oops\"]": "rollout-reverted",
	} {
		_, err := receiversIn(t, "notify \"a\" {\n"+body+"\n}")
		assert.Contains(t, rendered(t, err), complaint)
		assert.NotContains(t, rendered(t, err), "hush")
	}
}

func TestAWebhooksURLCannotBeGuessedFromTheWiring(t *testing.T) {
	fingerprint := func(url, format string) string {
		text := "notify \"chat\" {\nurl = \"" + url + "\"\nformat = \"" + format + "\"\n}"
		return files{"main.hcl": text}.load(t, Options{}).Fingerprints()["notify.chat"]
	}
	assert.Equal(t, fingerprint("https://ci:one@chat", "json"), fingerprint("https://ci:two@chat", "json"))
	assert.NotEqual(t, fingerprint("https://chat", "json"), fingerprint("https://chat", "slack"))
}
