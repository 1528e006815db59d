package postgres

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/internal/testkit/pgtest"
	"github.com/remuda/remuda/sdk"
)

// None of these connects.
func TestBadSettingsNameTheirFieldAndNoPassword(t *testing.T) {
	t.Setenv("PGHOST", "")
	t.Setenv("PGSERVICE", "")
	refusal := func(settings Settings) string {
		_, err := New(t.Context(), sdk.Env{}, settings)
		require.Equal(t, sdk.Invalid, sdk.ClassOf(err), "%+v: %v", settings, err)
		assert.NotContains(t, err.Error(), "s3cret")
		return err.Error()
	}
	for url, hint := range map[string]string{
		"":                                            "PGHOST",
		"host=127.0.0.1 password=s3cret":              "must look like",
		"mysql://u:s3cret@127.0.0.1/db":               "must look like",
		"postgres://u:a@s3cret@127.0.0.1/db":          "percent-encoded",
		"postgres://u:1/s3cret@127.0.0.1/db":          "percent-encoded",
		"postgres://u:1?s3cret@127.0.0.1/db":          "percent-encoded",
		"postgres://u:s3cret%zz@127.0.0.1/db":         "malformed",
		"postgres://127.0.0.1/db?password=a&s3cret":   "malformed",
		"postgres://u:s3cret/db":                      "invalid port",
		"postgres://u:s3cret@127.0.0.1/?sslmode=sure": "sslmode",
		"postgres://u:s3cret@127.0.0.1/?sslmode=verify-full&sslrootcert=absent.pem": "absent.pem",
	} {
		assert.Regexp(t, "^url: .*"+hint, refusal(Settings{URL: url, TTL: time.Second, Schema: "remuda"}), url)
	}
	for _, schema := range []string{"", "Remuda", `a"b`, "pg_remuda", strings.Repeat("a", 64)} {
		assert.Regexp(t, "^schema: ", refusal(Settings{TTL: time.Second, Schema: schema}))
	}
	for _, ttl := range []time.Duration{minTTL - 1, maxTTL + 1} {
		assert.Regexp(t, "^ttl: ", refusal(Settings{TTL: ttl, Schema: "remuda"}))
	}
}

func TestTLSAndTheEnvironment(t *testing.T) {
	certs := etcdtest.NewCertificates(t)
	server := pgtest.Start(t, pgtest.Options{Cert: certs.Cert, Key: certs.Key})
	host, port, err := net.SplitHostPort(server.Endpoint)
	require.NoError(t, err)
	passwords := filepath.Join(t.TempDir(), "pgpass")
	require.NoError(t, os.WriteFile(passwords, []byte("*:*:*:*:s3cret\n"), 0o600))
	for name, value := range map[string]string{
		"PGHOST": host, "PGPORT": port, "PGUSER": "remuda", "PGDATABASE": "remuda", "PGPASSFILE": passwords, "PGPASSWORD": "",
		"PGSSLMODE": "verify-full", "PGSSLROOTCERT": certs.CA, "PGSSLCERT": certs.Cert, "PGSSLKEY": certs.Key,
	} {
		t.Setenv(name, value)
	}
	with := func(url string) *core { return open(t, "a", Settings{URL: url, TTL: longTTL, Schema: "remuda"}) }

	a := with("")
	assert.Equal(t, sdk.Denied, sdk.ClassOf(a.isRefused("password authentication failed")))
	require.NoError(t, os.WriteFile(passwords, []byte("*:*:*:*:"+pgtest.Password+"\n"), 0o600))
	a.lead().commit(entry("web", "3"))

	for url, why := range map[string]string{
		"postgres://remuda:s3cret@/":                                 "check the elector's user",
		"postgres:///?sslmode=disable":                               "no encryption",
		"postgres:///?sslrootcert=" + etcdtest.NewCertificates(t).CA: "unknown authority",
		"postgres:///absent":                                         "create it first",
	} {
		assert.NotRegexp(t, "s3cret|"+pgtest.Password, with(url).isRefused(why).Error())
	}
}
