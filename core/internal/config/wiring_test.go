package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/schema"
)

var settingsFields = []schema.Field{
	{Name: "dir", Type: stringType, Path: true, Required: true},
	{Name: "password", Type: stringType, Sensitive: true},
	{Name: "tls", Type: schema.Type{Kind: schema.Block, Fields: []schema.Field{{Name: "cas", Type: stringList, Path: true}}}},
}

var lab = Provider{Kind: "instance", Type: "fake", Name: "lab"}

func TestWiring(t *testing.T) {
	wiring, err := lo.Must(Load([]string{"testdata/everything.hcl"}, Options{})).Wiring()
	require.NoError(t, err)
	dir := lo.Must(filepath.Abs("testdata"))
	assert.Equal(t, Wiring{
		Cluster: "demo",
		Dir:     dir,
		Instances: []Provider{
			{Kind: "instance", Type: "fake", Name: "lab", PollInterval: time.Second, PollIntervalSet: true,
				Plugin: Plugin{Path: dir + "/bin/fake", Env: map[string]string{"LOG": "debug"}}},
			{Kind: "instance", Type: "fake", Name: "other", PollInterval: 10 * time.Second},
		},
		Elector:    &Provider{Kind: "elector", Type: "etcd"},
		State:      &Provider{Kind: "state", Type: "gossip"},
		Registries: []Registry{{Name: "legacy", Provider: "fake.lab", Match: regexp.MustCompile("^old-"), CPUs: 2, MemoryMB: 4096}},
		Discovery:  Discovery{DNS: "127.0.0.1:8600"},
	}, wiring)
}

func TestWiringErrors(t *testing.T) {
	for text, want := range map[string]string{
		`instance "a" "b" { poll_interval = "0s" }`:     "poll_interval must be from 10ms",
		"state \"a\" {\nplugin { sha256 = \"abc\" }\n}": "64 hexadecimal digits",
		`registry "a" { provider = instance.a.b }`:      "Declare it with an instance block",
		`registry "a" {}`:                              "provider is required",
		`registry "a" { match = "(" }`:                 "must be a regular expression",
		"registry \"a\" {\nresources { cpus = -1 }\n}": "must not be negative",
		`discovery { dns = "8600" }`:                   "an address and port",
		`locals {}`:                                    "Missing cluster block",
		`cluster "a" { label = "b" }`:                  "not expected here",
		`cluster "a" { name = "b c" }`:                 "is not a valid name",
	} {
		_, err := files{"main.hcl": text}.load(t, Options{}).Wiring()
		assert.ErrorContains(t, err, want)
	}
}

func TestSettings(t *testing.T) {
	config := files{"main.hcl": `instance "fake" "lab" {
  poll_interval = "1s"
  dir           = "run/../data"
  password      = "hunter2"
  tls { cas = ["ca.pem", "/etc/ca.pem"] }
  plugin {}
}
instance "fake" "bare" {}
instance "fake" "typo" { pol_interval = "1s" }`}.load(t, Options{})
	settings, err := config.Settings(lab, settingsFields)
	require.NoError(t, err)
	want := fmt.Sprintf(`{"dir":"%[1]s/data","password":"hunter2","tls":{"cas":["%[1]s/ca.pem","/etc/ca.pem"]}}`, lo.Must(os.Getwd()))
	assert.Equal(t, Settings{JSON: []byte(want), Secrets: []string{hunter2}}, settings)

	objections := fmt.Errorf("configure: %w", errors.Join(sdk.FieldErrorf("tls.cas.0", "unreadable"), sdk.FieldErrorf("password", "hunter2 is weak")))
	located := config.LocateSettings(lab, objections)
	assert.Equal(t, []int{4, 5}, lo.Map(diagnostics(t, located), func(d Diagnostic, _ int) int { return d.Line }))
	assert.NotContains(t, rendered(t, located), hunter2)
	assert.EqualError(t, config.LocateSettings(lab, errors.New("no binary")), "main.hcl:1:1: Cannot use instance.fake.lab: no binary")

	_, err = config.Settings(Provider{Kind: "instance", Type: "fake", Name: "bare"}, settingsFields)
	assert.ErrorContains(t, err, "main.hcl:8:1: Missing dir")
	_, err = config.Settings(Provider{Kind: "instance", Type: "fake", Name: "typo"}, settingsFields)
	assert.ErrorContains(t, err, `Did you mean "poll_interval"?`)
}

func TestWiringAndGroupsNeedOnlyTheirOwnVariables(t *testing.T) {
	tree := files{"main.hcl": scaler("zone = local.zone") + `
cluster "a" {}
variable "password" {}
variable "zone" {}
locals {
  password = var.password
  zone     = var.zone
}
instance "fake" "lab" {
  dir      = "."
  password = local.password
}`}
	client := tree.load(t, Options{Vars: []string{"zone=a"}})
	_, err := client.Groups(schemas)
	require.NoError(t, err)
	_, err = client.Settings(lab, settingsFields)
	assert.ErrorContains(t, err, "No value for var.password")

	core := tree.load(t, Options{Vars: []string{"password=a"}})
	_, err = core.Settings(lab, settingsFields)
	require.NoError(t, err)
	assert.Equal(t, core.Fingerprints(), client.Fingerprints())
}

func TestFingerprints(t *testing.T) {
	const text = `elector "etcd" {
  endpoints = ["a", "b", "c:${var.port + 1}"]
  password  = "one"
  tls { ca = lower("ca.pem") }
  plugin { env = { API_TOKEN = "one" } }
}`
	fingerprint := func(old, replacement string) string {
		return files{"main.hcl": strings.ReplaceAll(text, old, replacement)}.load(t, Options{}).Fingerprints()["elector.etcd"]
	}
	// A client and a core of different releases compare these.
	const want = "1:bcfea387a1a0872f"
	assert.Equal(t, want, fingerprint(`"b"`, "/* second */ (\n\"b\")"))
	assert.Equal(t, want, fingerprint(`"one"`, `"two"`), "a secret must not be guessable from the digest")
	for old, replacement := range map[string]string{
		`"a", "b"`: `"b", "a"`, "ca.pem": "other.pem", "lower": "upper", "+": "-", "var.port": "var.other", "password": "passphrase",
	} {
		assert.NotEqual(t, want, fingerprint(old, replacement), replacement)
	}
	assert.Empty(t, files{"main.hcl": scaler("")}.load(t, Options{}).Fingerprints())
}
