package gce

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
)

const deputy = "deputy@acme-test.iam.gserviceaccount.com"

// google stands for the token, impersonation and Compute Engine services, behind one loopback TLS server.
type google struct {
	*httptest.Server
	keyFile string
	// tokenStatus and deputyStatus refuse a token, unless zero. A tokenStatus of -1 never answers.
	tokenStatus, deputyStatus atomic.Int64
	tokenRequests             atomic.Int64
	// scope was last asked for with the key, and bearer was last sent to Compute Engine.
	scope, bearer atomic.Value
}

// newGoogle confines the search for default credentials to a key file of its own.
func newGoogle(t *testing.T) *google {
	g, mux := &google{keyFile: filepath.Join(t.TempDir(), "key.json")}, http.NewServeMux()
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		var claims struct{ Scope string }
		payload, err := base64.RawURLEncoding.DecodeString(strings.Split(r.FormValue("assertion"), ".")[1])
		assert.NoError(t, err)
		assert.NoError(t, json.Unmarshal(payload, &claims))
		g.scope.Store(claims.Scope)
		g.tokenRequests.Add(1)
		switch status := int(g.tokenStatus.Load()); status {
		case -1:
			<-r.Context().Done()
		case 0:
			_, _ = fmt.Fprint(w, `{"access_token": "of-key", "token_type": "Bearer", "expires_in": 3600}`)
		default:
			http.Error(w, `{"error": "invalid_grant"}`, status)
		}
	})
	mux.HandleFunc("POST /v1/projects/-/serviceAccounts/"+deputy+":generateAccessToken", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer of-key", r.Header.Get("Authorization"))
		if status := int(g.deputyStatus.Load()); status != 0 {
			http.Error(w, "getAccessToken denied", status)
			return
		}
		_, _ = fmt.Fprintf(w, `{"accessToken": "of-deputy", "expireTime": %q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
	})
	cloud, err := url.Parse(gcefake.New(t, gcefake.Options{}).URL)
	require.NoError(t, err)
	mux.Handle("/compute/", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		g.bearer.Store(r.In.Header.Get("Authorization"))
		r.Out.Header.Del("Authorization")
		r.SetURL(cloud)
	}})
	g.Server = httptest.NewUnstartedServer(mux)
	g.EnableHTTP2 = true
	g.StartTLS()
	t.Cleanup(g.Close)

	key, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	file, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "core@acme-test.iam.gserviceaccount.com", "token_uri": g.URL + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(g.keyFile, file, 0o600))

	metadata := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("metadata was asked for %s", r.URL) }))
	t.Cleanup(metadata.Close)
	t.Setenv("GCE_METADATA_HOST", metadata.Listener.Addr().String())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", g.keyFile)
	return g
}

// transportTo is the plugin's transport, except that every host is the test's server.
func transportTo(server *httptest.Server, dial func() (net.Conn, error)) *http.Transport {
	base := newTransport()
	base.Proxy = nil
	base.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	base.TLSClientConfig.ServerName = "example.com"
	base.DialContext = func(context.Context, string, string) (net.Conn, error) { return dial() }
	return base
}

func (g *google) provider(t *testing.T, settings Settings) *provider {
	p := start(t, Settings{Project: gcefake.Project, Zones: []string{zoneA}, Endpoint: g.URL})
	settings.Project, settings.Endpoint = gcefake.Project, "https://compute.test" // a loopback one would get no credentials
	var err error
	p.cloud, err = connect(settings, transportTo(g.Server, func() (net.Conn, error) { return net.Dial("tcp", g.Listener.Addr().String()) }))
	require.NoError(t, err)
	return p
}

func TestCallsCarryAnAccessToken(t *testing.T) {
	g := newGoogle(t)
	for i, c := range []struct {
		settings      Settings
		scope, bearer string
	}{
		{Settings{}, "https://www.googleapis.com/auth/compute", "Bearer of-key"},
		{Settings{Impersonate: deputy}, "https://www.googleapis.com/auth/cloud-platform", "Bearer of-deputy"},
		{Settings{Credentials: g.keyFile}, "https://www.googleapis.com/auth/compute", "Bearer of-key"},
	} {
		if c.settings.Credentials != "" {
			t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", g.keyFile+".missing")
		}
		create(t, g.provider(t, c.settings), scalerLaunch(1, small))
		assert.Equal(t, c.scope, g.scope.Load())
		assert.Equal(t, c.bearer, g.bearer.Load())
		assert.EqualValues(t, i+1, g.tokenRequests.Load(), "one token serves every request")
	}
}

func TestRefusedAccessTokenIsDenied(t *testing.T) {
	g := newGoogle(t)
	for _, refuser := range []*atomic.Int64{&g.tokenStatus, &g.deputyStatus} {
		for status, want := range map[int64]sdk.Class{400: sdk.Denied, 403: sdk.Denied, 429: sdk.Unknown, 502: sdk.Unknown, 503: sdk.Unknown} {
			refuser.Store(status)
			_, err := g.provider(t, Settings{Impersonate: deputy}).List(t.Context(), ofCluster)
			requireClass(t, want, err)
		}
		refuser.Store(0)
	}
	assert.Nil(t, g.bearer.Load())
}

func TestTokenFetchEndsWithTheCall(t *testing.T) {
	g := newGoogle(t)
	g.tokenStatus.Store(-1)
	p := g.provider(t, Settings{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := p.List(ctx, ofCluster)
		result <- err
	}()
	require.Eventually(t, func() bool { return g.tokenRequests.Load() > 0 }, time.Minute, 10*time.Millisecond)
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)
}

// pipes is a network in memory, where time can be faked. Its first connection can be silenced.
type pipes struct {
	accepted chan net.Conn
	closed   sync.Once
	dials    atomic.Int64
	silent   atomic.Bool
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }
func (p *pipes) Close() error   { p.closed.Do(func() { close(p.accepted) }); return nil }

func (p *pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p.accepted; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) dial() (net.Conn, error) {
	client, near := net.Pipe()
	far, server := net.Pipe()
	first := p.dials.Add(1) == 1
	relay := func(from, to net.Conn) {
		defer to.Close()
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if !first || !p.silent.Load() {
				_, _ = to.Write(buffer[:n])
			}
		}
	}
	go relay(near, far)
	go relay(far, near)
	p.accepted <- server
	return client, nil
}

func TestSilentConnectionIsReplacedWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := &pipes{accepted: make(chan net.Conn)}
		server := &httptest.Server{Listener: network, EnableHTTP2: true, Config: &http.Server{
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, 2, r.ProtoMajor)
				_, _ = fmt.Fprint(w, "{}")
			}),
		}}
		server.StartTLS()
		defer server.Close()
		settings := Settings{Project: gcefake.Project, Zones: []string{zoneA}, Endpoint: "https://localhost"}
		p := start(t, settings)
		var err error
		p.cloud, err = connect(settings, transportTo(server, network.dial))
		require.NoError(t, err)
		list(t, p, ofCluster)

		network.silent.Store(true)
		began := time.Now()
		_, err = p.List(t.Context(), ofCluster)
		requireClass(t, sdk.Unknown, err)
		list(t, p, ofCluster)
		assert.Less(t, time.Since(began), time.Minute)
		assert.EqualValues(t, 2, network.dials.Load())
	})
}
