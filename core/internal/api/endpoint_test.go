package api_test

import (
	"os"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/api"
)

func TestEndpointFile(t *testing.T) {
	frozen, err := api.ReadEndpoint("testdata/v1")
	require.NoError(t, err)
	assert.Equal(t, api.Endpoint{Address: "https://core-a.example:7460", Token: "frozen-token", CACert: "/etc/remuda/ca.pem"}, frozen)

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(api.EndpointPath(dir), []byte(`{"version":2}`), 0o644))
	_, err = api.ReadEndpoint(dir)
	assert.ErrorContains(t, err, "newer remuda")

	require.NoError(t, api.WriteEndpoint(dir, frozen))
	written, err := api.ReadEndpoint(dir)
	require.NoError(t, err)
	assert.Equal(t, frozen, written)
	file, err := os.Stat(api.EndpointPath(dir))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), file.Mode())
}

func TestAGeneratedTokenOutlastsARestart(t *testing.T) {
	token := func(dir string) string {
		token, err := access.RootToken(dir)
		require.NoError(t, err)
		return token
	}
	t.Setenv(access.TokenVariable, "")
	dir := t.TempDir()
	first := token(dir)
	assert.Equal(t, first, token(dir))
	assert.NotEqual(t, first, token(t.TempDir()))

	t.Setenv(access.TokenVariable, "chosen\r\n")
	assert.Equal(t, "chosen", token(dir))
}

func TestAddresses(t *testing.T) {
	for typed, want := range map[string]string{
		"127.0.0.1:7460":          "http://127.0.0.1:7460",
		" http://localhost:7460/": "http://localhost:7460",
		"LocalHost:7460":          "http://localhost:7460",
		"[::1]:7460":              "http://[::1]:7460",
		"core.example:7460":       "https://core.example:7460",
		"HTTPS://core.example":    "https://core.example",
	} {
		got, err := api.NormalizeAddress(typed)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for typed, want := range map[string]string{
		"http://core.example:7460":    "use https",
		"http://127.0.0.1.example":    "use https",
		"ftp://127.0.0.1":             "not a core's address",
		":7460":                       "not a core's address",
		"http://127.0.0.1/#token=abc": "not a core's address",
	} {
		_, err := api.NormalizeAddress(typed)
		assert.ErrorContains(t, err, want, typed)
	}
}

// These are refused before any socket is opened.
func TestListenNeedsTLSOffLoopback(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		_, err := api.Listen(address, "", "", hclog.NewNullLogger())
		assert.ErrorContains(t, err, "needs TLS", address)
	}
	_, err := api.Listen("127.0.0.1:0", "cert.pem", "", hclog.NewNullLogger())
	assert.ErrorContains(t, err, "both --tls-cert and --tls-key")
}
