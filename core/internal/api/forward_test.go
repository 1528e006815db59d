package api_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/api/apitest"
	"github.com/remuda/remuda/core/internal/fleet"
)

var pause = fleet.Command{Verb: fleet.VerbPause}

func followerOf(t *testing.T, leader string) *apitest.Core {
	t.Helper()
	return apitest.Start(t, apitest.State{Name: "b", Leader: leader})
}

func TestAFollowerForwardsWhatOnlyTheLeaderAnswers(t *testing.T) {
	leader := apitest.Start(t, oneGroup)
	follower := followerOf(t, leader.Endpoint.Address)
	client, ctx := follower.Client(t), t.Context()

	scale := fleet.Command{Verb: fleet.VerbScale, Size: new(0)}
	receipt, err := client.Command(ctx, "web", scale)
	require.NoError(t, err)
	assert.Equal(t, fleet.Receipt{Group: "web", Generation: 4, Change: 3, Message: "scale web"}, receipt)
	assert.Equal(t, []fleet.Command{scale}, leader.State().Commands)

	_, err = client.Preview(ctx, fleet.Proposal{})
	require.NoError(t, err)
	_, err = client.Apply(ctx, fleet.Proposal{})
	require.NoError(t, err)
	_, err = client.History(ctx, "web")
	require.NoError(t, err)
	_, err = client.Import(ctx, []byte(`{"groups":[]}`))
	require.NoError(t, err)
	export, err := client.Export(ctx, true)
	require.NoError(t, err)
	assert.JSONEq(t, `{"groups":[]}`, string(export))
	require.NoError(t, client.StepDown(ctx))
	observation, err := client.Observe(ctx, "")
	require.NoError(t, err)
	assert.Empty(t, follower.State().Calls)

	status, cursor, err := client.Status(ctx, api.Read{FromLeader: true})
	require.NoError(t, err)
	assert.Equal(t, "a", status.Core)
	assert.True(t, cursor.SameCore(observation.Cursor))
}

func TestReadsNeedNoLeader(t *testing.T) {
	client := apitest.Start(t, apitest.State{Name: "b", LeaderErr: fleet.Refuse(fleet.ErrUnavailable, "etcd is down")}).Client(t)
	status, _, err := client.Status(t.Context(), api.Read{})
	require.NoError(t, err)
	assert.Equal(t, "b", status.Core)
}

func TestARequestIsForwardedOnlyOnce(t *testing.T) {
	leader := apitest.Start(t, oneGroup)
	follower := followerOf(t, followerOf(t, leader.Endpoint.Address).Endpoint.Address)
	status, _ := send(t, follower, "POST /v1/groups/web/pause", bearer, nil)
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Empty(t, leader.State().Calls)
}

func TestAChangeThatNeverReachedTheLeaderSaysSo(t *testing.T) {
	leader := apitest.Start(t, oneGroup)
	follower := followerOf(t, leader.Endpoint.Address)
	leader.Stop()
	status, body := send(t, follower, "POST /v1/groups/web/pause", bearer, nil)
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, body, "nothing was changed")

	_, err := leader.Client(t).Command(t.Context(), "web", pause)
	assert.ErrorIs(t, err, api.ErrUnreachable)
}

func TestAChangeThatWasRefusedAsUnavailableIsRepeated(t *testing.T) {
	core := apitest.Start(t, oneGroup)
	core.Update(func(s *apitest.State) {
		s.Err = fleet.Refuse(fleet.ErrUnavailable, "the term has just ended")
		s.BeforeChange = func() { core.Update(func(s *apitest.State) { s.Err = nil }) }
	})
	_, err := core.Client(t).Command(t.Context(), "web", pause)
	require.NoError(t, err)
	assert.Equal(t, 2, core.Count("Command"))
}

func TestAChangeWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	var changes atomic.Int32
	leader := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			changes.Add(1)
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, "[]")
	}))
	defer leader.Close()
	direct, err := api.NewClient(api.Endpoint{Address: leader.URL, Token: apitest.Token})
	require.NoError(t, err)

	for _, client := range []*api.Client{direct, followerOf(t, leader.URL).Client(t)} {
		_, err := client.History(t.Context(), "web") // a transport is most eager to repeat on a used connection
		require.NoError(t, err)
		_, err = client.Command(t.Context(), "web", pause)
		require.ErrorIs(t, err, api.ErrOutcomeUnknown)
		assert.ErrorContains(t, err, "may or may not")
		assert.EqualValues(t, 1, changes.Swap(0))
	}
}

func TestAReadLeavesAFrozenLeaderForTheNext(t *testing.T) {
	next := apitest.Start(t, oneGroup)
	follower := followerOf(t, "")
	frozen := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/status" { // a follower also asks for the tokens, by itself
			follower.Update(func(s *apitest.State) { s.Leader = next.Endpoint.Address })
		}
		<-r.Context().Done()
	}))
	defer frozen.Close()
	follower.Update(func(s *apitest.State) { s.Leader = frozen.URL })

	status, body := send(t, follower, "GET /v1/status?leader=true", bearer, nil)
	assert.Contains(t, body, "no longer leads")
	assert.Equal(t, http.StatusServiceUnavailable, status)
}

func TestCoresWithDifferentTokensAreNamedAsTheCause(t *testing.T) {
	leader := apitest.Serve(t, listen(t), oneGroup, api.Options{Guard: apitest.Guard(t, "another")})
	_, err := followerOf(t, leader.Endpoint.Address).Client(t).Command(t.Context(), "web", pause)
	assert.ErrorContains(t, err, "the same REMUDA_TOKEN")
	assert.NotErrorIs(t, err, access.ErrUnauthorized, "the user's own token was right")
}

func selfSigned(t *testing.T) (certFile, keyFile string) { return validFor(t, time.Hour) }

func validFor(t *testing.T, life time.Duration) (certFile, keyFile string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(life)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return save("CERTIFICATE", cert), save("PRIVATE KEY", key)
}

func TestTLSTrustsOnlyTheNamedCA(t *testing.T) {
	certFile, keyFile := selfSigned(t)
	listener, err := api.Listen("127.0.0.1:0", certFile, keyFile, hclog.NewNullLogger())
	require.NoError(t, err)
	leader := apitest.Serve(t, listener, oneGroup, api.Options{})

	_, err = leader.Client(t).Nodes(t.Context())
	assert.ErrorContains(t, err, "https://")

	leader.Endpoint.Address = strings.Replace(leader.Endpoint.Address, "http:", "https:", 1)
	_, err = leader.Client(t).Nodes(t.Context())
	assert.ErrorContains(t, err, "--ca-cert")
	assert.NotErrorIs(t, err, api.ErrUnreachable, "a wait must not try to ride it out")
	_, body := send(t, followerOf(t, leader.Endpoint.Address), "POST /v1/groups/web/pause", bearer, nil)
	assert.Contains(t, body, "--ca-cert")
	assert.Empty(t, leader.State().Calls)

	leader.Endpoint.CACert = certFile
	trusting := apitest.Serve(t, listen(t), apitest.State{Leader: leader.Endpoint.Address}, api.Options{CACert: certFile})
	for _, core := range []*apitest.Core{leader, trusting} {
		_, err = core.Client(t).Command(t.Context(), "web", pause)
		assert.NoError(t, err)
	}
}

func TestRenewedCertificatesAreTakenUpByServersAndByCoresThatForward(t *testing.T) {
	certFile, keyFile := selfSigned(t)
	listener, err := api.Listen("127.0.0.1:0", certFile, keyFile, hclog.NewNullLogger())
	require.NoError(t, err)
	leader := apitest.Serve(t, listener, oneGroup, api.Options{})
	leader.Endpoint.Address = strings.Replace(leader.Endpoint.Address, "http:", "https:", 1)
	follower := apitest.Serve(t, listen(t), apitest.State{Leader: leader.Endpoint.Address}, api.Options{CACert: certFile})
	serves := func(certificate string) bool {
		leader.Endpoint.CACert = certificate
		_, err := leader.Client(t).Nodes(t.Context())
		return err == nil
	}
	copyFile := func(from, to string) string {
		content, err := os.ReadFile(from)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(to, content, 0o600))
		return to
	}
	old := copyFile(certFile, certFile+".old")
	renewed, renewedKey := selfSigned(t)

	expired, expiredKey := validFor(t, -time.Hour)
	for _, unusable := range [][2]string{{expired, expiredKey}, {renewed, expiredKey}} {
		copyFile(unusable[0], certFile)
		copyFile(unusable[1], keyFile)
		for end := time.Now().Add(1500 * time.Millisecond); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
			require.True(t, serves(old))
		}
	}

	copyFile(renewedKey, keyFile)
	require.Eventually(t, func() bool { return serves(renewed) }, time.Minute, 50*time.Millisecond)
	_, err = follower.Client(t).Command(t.Context(), "web", pause)
	assert.NoError(t, err)
}
