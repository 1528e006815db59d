package observe_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestOnlyHealthAndStaticFilesNeedNoToken(t *testing.T) {
	t.Parallel()
	_, core := startMock(t, "", mockGroup("payroll", "size = 1"))
	before := core.AwaitSteady("payroll")
	guarded := map[string]string{
		http.MethodGet: `/metrics /dashboard/overview /dashboard/history /dashboard/instances /dashboard/instance /v1/discovery/prometheus /v1/status /v1/groups /v1/groups/payroll
			/v1/groups/payroll/history /v1/nodes /v1/cores /v1/events /v1/events?follow=true /v1/schemas /v1/wiring /v1/nothing`,
		http.MethodPost: `/v1/plan /v1/apply /v1/observe /v1/step-down /v1/ledger/export /v1/ledger/import`,
	}
	for verb := range strings.FieldsSeq("scale replace adopt protect unprotect pause resume abandon promote undo restart destroy release") {
		guarded[http.MethodPost] += " /v1/groups/payroll/" + verb
	}
	for method, paths := range guarded {
		for path := range strings.FieldsSeq(paths) {
			for _, token := range []string{"", "wrong", core.Endpoint.Token + "x"} {
				status, _ := request(t, method, core.Endpoint.Address+path, token)
				assert.Equal(t, http.StatusUnauthorized, status, "%s %s", method, path)
			}
		}
	}
	assert.Equal(t, before.Generation, core.Group("payroll").Generation)

	for _, path := range []string{"/healthz", "/", "/app.js", "/base.css"} {
		status, body := request(t, http.MethodGet, core.Endpoint.Address+path, "")
		assert.Equal(t, http.StatusOK, status, path)
		assert.NotContains(t, body, "payroll")
		assert.NotContains(t, body, core.Endpoint.Token)
	}
}

// send writes the head of a request to the core, and reads nothing.
func send(t *testing.T, core *harness.Core, line, headers string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(core.Endpoint.Address, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: core\r\nAuthorization: Bearer %s\r\n%s\r\n", line, core.Endpoint.Token, headers)
	require.NoError(t, err)
	return conn.(*net.TCPConn)
}

func statusFrom(t *testing.T, conn io.Reader) int {
	t.Helper()
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer answer.Body.Close()
	return answer.StatusCode
}

func TestAnOversizedBodyHarmsNobodyElse(t *testing.T) {
	t.Parallel()
	_, core := startMock(t, "", mockGroup("web", "size = 1"))
	core.AwaitSteady("web")

	assert.Equal(t, http.StatusRequestEntityTooLarge, statusFrom(t, send(t, core, "POST /v1/apply", "Content-Length: 1000000000\r\n")))
	unannounced := send(t, core, "POST /v1/groups/web/scale", "Transfer-Encoding: chunked\r\n")
	body := strings.Repeat(" ", 70<<10) + `{"size": 9}`
	_, err := fmt.Fprintf(unannounced, "%x\r\n%s\r\n0\r\n\r\n", len(body), body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusRequestEntityTooLarge, statusFrom(t, unannounced))
	assert.Equal(t, 1, core.Group("web").Desired)

	send(t, core, "POST /v1/apply", "Content-Length: 1000000\r\n") // its body never comes
	core.Must("scale", "web", "2")
	assert.Equal(t, 2, core.AwaitSteady("web").Healthy)
}

func TestAStalledEventReaderHarmsNobodyElse(t *testing.T) {
	t.Parallel()
	// Each byte of this output takes six in JSON, so that the events overflow the sockets' buffers.
	_, core := startMock(t, "", mockGroup("web", `
		size = 0
		hook "after_healthy" { command = ["sh", "-c", "head -c 8000 /dev/zero | tr '\\0' '<'"] }`))
	core.AwaitSteady("web")
	require.NoError(t, send(t, core, "GET /v1/events?follow=true", "").SetReadBuffer(1024))
	attentive := core.Spawn("events", "--follow")

	core.Must("scale", "web", "250")
	core.AwaitSteady("web")
	require.Greater(t, len(get(t, core, "/v1/events")), 5<<20)
	core.Must("pause", "web")
	core.AwaitPhase("web", fleet.Paused, "")
	harness.Eventually(t, "the other reader to hear of it", func() bool { return strings.Contains(attentive.Stdout(), "pause") })
	assert.Zero(t, core.Stop().Code)
}
