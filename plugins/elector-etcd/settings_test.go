package etcd

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

func TestBadSettingsNameTheirField(t *testing.T) {
	certs := etcdtest.NewCertificates(t)
	for _, bad := range []struct {
		field string
		spoil func(*Settings)
	}{
		{"endpoints", func(s *Settings) { s.Endpoints = nil }},
		{"endpoints.0", func(s *Settings) { s.Endpoints = []string{"127.0.0.1"} }},
		{"endpoints.0", func(s *Settings) { s.Endpoints = []string{"127.0.0.1:1,127.0.0.1:2"} }},
		{"endpoints.0", func(s *Settings) { s.Endpoints = []string{"http://me:secret@127.0.0.1:1"} }},
		{"endpoints.0", func(s *Settings) { s.Endpoints, s.TLS = []string{"http://127.0.0.1:1"}, &TLS{} }},
		{"endpoints.1", func(s *Settings) { s.Endpoints = []string{"https://127.0.0.1:1", "http://127.0.0.1:2"} }},
		{"ttl", func(s *Settings) { s.TTL = 0 }},
		{"password", func(s *Settings) { s.Password = "secret" }},
		{"username", func(s *Settings) { s.Username = "me" }},
		{"tls", func(s *Settings) { s.TLS = &TLS{Cert: certs.Cert} }},
		{"tls.ca", func(s *Settings) { s.TLS = &TLS{CA: certs.Key} }},
		{"tls.ca", func(s *Settings) { s.TLS = &TLS{CA: certs.CA + ".absent"} }},
		{"tls.cert", func(s *Settings) { s.TLS = &TLS{Cert: certs.Cert, Key: certs.Cert} }},
	} {
		settings := settingsFor("127.0.0.1:1")
		bad.spoil(&settings)
		_, err := New(t.Context(), sdk.Env{}, settings)
		refusal, ok := errors.AsType[*sdk.Error](err)
		require.True(t, ok, "%+v gave %v", settings, err)
		assert.Equal(t, bad.field, refusal.Field)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestTLSAndAuthentication(t *testing.T) { testTLSAndAuthentication(t, "") }

func TestTLSAndAuthenticationOnDebiansEtcd(t *testing.T) {
	testTLSAndAuthentication(t, etcdtest.Debian)
}

func testTLSAndAuthentication(t *testing.T, program string) {
	t.Parallel()
	certs := etcdtest.NewCertificates(t)
	server := etcdtest.StartCluster(t, 1, etcdtest.Options{Program: program, TLS: certs, Flags: []string{"--bcrypt-cost=4"}})[0]
	admin, ctx := server.Client(), t.Context()
	must := func(_ any, err error) { require.NoError(t, err) }
	must(admin.UserAdd(ctx, "root", "root-secret"))
	must(admin.UserGrantRole(ctx, "root", "root"))
	must(admin.UserAdd(ctx, "remuda", "secret"))
	must(admin.RoleAdd(ctx, "remuda"))
	must(admin.RoleGrantPermission(ctx, "remuda", "/remuda/test/", clientv3.GetPrefixRangeEnd("/remuda/test/"),
		clientv3.PermissionType(clientv3.PermReadWrite)))
	must(admin.UserGrantRole(ctx, "remuda", "remuda"))
	must(admin.AuthEnable(ctx))

	settings := settingsFor(server.Endpoint)
	settings.TLS = &TLS{CA: certs.CA, Cert: certs.Cert, Key: certs.Key}
	settings.Username, settings.Password = "remuda", "secret"

	for hint, spoil := range map[string]func(*Settings){
		"username and password": func(s *Settings) { s.Password = "mistyped" },
		"needs readwrite":       func(s *Settings) { s.Prefix = "/other" },
		"x509":                  func(s *Settings) { s.TLS = &TLS{CA: etcdtest.NewCertificates(t).CA} },
	} {
		spoilt := settings
		spoil(&spoilt)
		_, err := open(t, "x", spoilt).Campaign(ctx, elector.Candidate{})
		assert.ErrorContains(t, err, hint)
	}

	server.Kill()
	a := open(t, "a", settings) // A core starts while it cannot log in.
	server.Restart()
	term := a.lead()
	entries := groups(300, []byte("1"))
	a.commit(term, elector.Changes{Put: entries})

	server.Restart() // This forgets the login.
	leaders, _ := open(t, "b", settings).observe()
	assert.Equal(t, term, receive(t, leaders).Term)
	eventually(t, func(ctx context.Context) error {
		_, err := a.Renew(ctx, term)
		return err
	})
	a.holds(term, entries...)
	require.NoError(t, a.close())
	assert.Zero(t, receive(t, leaders))
}
