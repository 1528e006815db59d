package measure

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func TestPrometheus(t *testing.T) {
	const query = `sum(jobs{queue="a&b=c #1"}) + 1`
	success := func(resultType, result string) string {
		return `{"status":"success","data":{"resultType":"` + resultType + `","result":` + result + `}}`
	}
	const series = `{"metric":{},"value":[1766656800.5,"12.5"]}`
	for _, test := range []struct {
		status         int
		reply, wantErr string
	}{
		{200, success("vector", "["+series+"]"), ""},
		{200, success("scalar", `[1766656800.5,"12.5"]`), ""},
		{200, `{"warnings":["PromQL info: metric might not be a counter"],` + success("vector", "["+series+"]")[1:], ""},
		{200, success("vector", "[]"), "or vector(0)"},
		{200, success("vector", "["+series+","+series+"]"), "gave 2 series"},
		{200, success("vector", `[{"metric":{},"histogram":[1,{}]}]`), "holds no number"},
		{200, success("matrix", "[]"), "gave a matrix"},
		{200, `{"warnings":["a store is down"],` + success("vector", "["+series+"]")[1:], "may be incomplete: a store is down"},
		{200, success("vector", "["+strings.Repeat(series+",", 30_000)+series+"]"), "over 1 MiB"},
		{200, "<html>", "not from the Prometheus API"},
		{400, `{"status":"error","errorType":"bad_data","error":"parse error"}`, "status 400: parse error"},
		{401, "Unauthorized", "status 401"},
		{302, "", "status 302"},
		{0, "", "EOF"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			user, password, _ := r.BasicAuth()
			assert.Equal(t, []string{"/prefix/api/v1/query", query, "secret-user", "secret-password", "secret-key"},
				[]string{r.URL.Path, r.FormValue("query"), user, password, r.FormValue("key")})
			if test.status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Location", "/login")
			w.WriteHeader(test.status)
			_, _ = io.WriteString(w, test.reply)
		}))
		address := strings.Replace(server.URL, "://", "://secret-user:secret-password@", 1) + "/prefix/?key=secret-key"
		value, err := Read(t.Context(), fleet.Source{Prometheus: address, Query: query}, nil)
		server.Close()
		if test.wantErr == "" {
			require.NoError(t, err)
			assert.Equal(t, 12.5, value)
			continue
		}
		require.ErrorContains(t, err, test.wantErr)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestARealPrometheus(t *testing.T) {
	testbin.Need(t, "prometheus")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	require.NoError(t, listener.Close())
	server := exec.CommandContext(t.Context(), "prometheus",
		"--config.file="+os.DevNull, "--storage.tsdb.path="+t.TempDir(), "--web.listen-address="+address)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	ask := func(query string) (float64, error) {
		return Read(t.Context(), fleet.Source{Prometheus: "http://" + address, Query: query}, nil)
	}
	require.Eventually(t, func() bool { _, err := ask("1"); return err == nil }, 2*time.Minute, 50*time.Millisecond)
	for query, want := range map[string]string{
		"10 + 2.5":               "12.5 <nil>",
		"sum(jobs) or vector(0)": "0 <nil>",
		"vector(0) / 0":          "NaN <nil>",
		"sum(jobs)":              "matched nothing",
		"jobs[5m]":               "gave a matrix",
		"sum(":                   "parse error",
		`vector(1) or label_replace(vector(2), "a", "b", "", "")`: "gave 2 series",
	} {
		assert.Contains(t, fmt.Sprintln(ask(query)), want, query)
	}
}

func TestCommand(t *testing.T) {
	for script, wantErr := range map[string]string{
		`echo note >&2; printf ' 1.25e1\r\n'`: "",
		`echo 12,5`:                           "must print one number, such as 12.5, and nothing else: 12,5",
		`echo 1; echo 2`:                      "must print one number",
		`true`:                                "must print one number",
		`echo 12.5; echo broken >&2; exit 3`:  "exit status 3",
	} {
		value, err := Read(t.Context(), fleet.Source{Command: []string{"sh", "-c", script}}, command.In(t.TempDir()))
		if wantErr != "" {
			assert.ErrorContains(t, err, wantErr)
		} else if assert.NoError(t, err) {
			assert.Equal(t, 12.5, value)
		}
	}
}

func TestOnlyAnAnswerWithoutANumberIsNoData(t *testing.T) {
	for script, noData := range map[string]bool{`true`: true, `echo`: true, `false`: false, `echo none`: false} {
		_, err := Read(t.Context(), fleet.Source{Command: []string{"sh", "-c", script}}, command.In(t.TempDir()))
		require.Error(t, err, script)
		assert.Equal(t, noData, errors.As(err, new(NoDataError)), script)
	}
}

func TestExpandLeavesWhatItDoesNotKnow(t *testing.T) {
	source := fleet.Source{Query: `a{r="$(R)"} $1 $(S)`, Command: []string{"x", "$(R)$(R)", "$R"}}
	assert.Equal(t, fleet.Source{Query: `a{r="7"} $1 $(S)`, Command: []string{"x", "77", "$R"}}, Expand(source, []Variable{{"R", "7"}}))
	assert.Equal(t, "$(R)$(R)", source.Command[1], "the definition is shared")
}
