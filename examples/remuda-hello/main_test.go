package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/testbin"
)

func TestServesUntilTerminated(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testbin.Build(t, "examples/remuda-hello"), "--listen", "127.0.0.1:0")
	cmd.Env = []string{"REMUDA_INSTANCE_ID=p-1", "REMUDA_MEMBER=db-0", "NAME=n", "VERSION=2"}
	log, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, err := bufio.NewReader(log).ReadString('\n')
	require.NoError(t, err)
	_, base, _ := strings.Cut(strings.TrimSpace(line), "listening on ")

	get := func(path string, status int) string {
		response, err := http.Get(base + path)
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, status, response.StatusCode)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(body)
	}
	require.Equal(t, "hello instance=p-1 member=db-0 name=n version=2\n", get("/", http.StatusOK))
	get("/healthz", http.StatusOK)
	get("/elsewhere", http.StatusNotFound)
	require.Contains(t, get("/metrics", http.StatusOK), "\nhello_requests_total 1\n")

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
}

func TestFailsAShareOfGreetingsAndStaysHealthy(t *testing.T) {
	for percent, want := range map[uint64]int{0: 0, 1: 2, 30: 60, 100: 200} {
		handler := routes(percent)
		get := func(path string) *httptest.ResponseRecorder {
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
			return answer
		}
		statuses := map[int]int{}
		for range 200 {
			statuses[get("/").Code]++
			require.Equal(t, http.StatusOK, get("/healthz").Code)
		}
		require.Equal(t, want, statuses[http.StatusInternalServerError])
		require.Equal(t, 200-want, statuses[http.StatusOK])
		metrics := get("/metrics").Body.String()
		require.Contains(t, metrics, "\nhello_requests_total 200\n")
		require.Contains(t, metrics, fmt.Sprintf("\nhello_failures_total %d\n", want))
	}
}
