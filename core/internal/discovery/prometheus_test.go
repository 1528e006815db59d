package discovery

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

var scrapable = map[string][]fleet.Node{
	"db": {{
		ID: "i-1", Name: "first", Group: "db", Member: "db-0", Address: "10.0.0.1", Port: 80,
		Health: fleet.Healthy, Provider: "aws.eu", InService: true, Managed: true,
	}},
	"web": {{Address: "fd00::2"}, {Address: "host.example", InService: true}, {}, {Address: "a@b/c"}, {Address: "fe80::1%/x"}},
}

func discover(registry Registry, query string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	Prometheus("demo", registry).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/?"+query, nil))
	return answer
}

func TestTargetsKeepTheirForm(t *testing.T) {
	frozen, err := os.ReadFile("testdata/targets.json")
	require.NoError(t, err)
	answer := discover(newRegistry(scrapable), "group=db")
	assert.JSONEq(t, string(frozen), answer.Body.String())
	assert.Equal(t, "application/json", answer.Header().Get("Content-Type"))
}

func TestParametersSelectTargets(t *testing.T) {
	for query, want := range map[string][]string{
		"":                         {"10.0.0.1:80", "[fd00::2]", "host.example"},
		"port=9100":                {"10.0.0.1:9100", "[fd00::2]:9100", "host.example:9100"},
		"in_service=true":          {"10.0.0.1:80", "host.example"},
		"group=db&group=db&group=": {"10.0.0.1:80"},
	} {
		var groups []struct{ Targets []string }
		require.NoError(t, json.Unmarshal(discover(newRegistry(scrapable), query).Body.Bytes(), &groups))
		var targets []string
		for _, group := range groups {
			targets = append(targets, group.Targets...)
		}
		assert.Equal(t, want, targets, query)
	}
	assert.JSONEq(t, "[]", discover(newRegistry(scrapable), "group=gone").Body.String())
}

func TestPrometheusIsNeverMisledIntoDroppingTargets(t *testing.T) {
	for _, query := range []string{"port=0", "port=http", "port=65536", "in_service=perhaps", "groups=db"} {
		assert.Equal(t, http.StatusBadRequest, discover(newRegistry(scrapable), query).Code, query)
	}
	assert.Equal(t, http.StatusServiceUnavailable, discover(&fakeRegistry{loading: errors.New("not yet")}, "").Code)
}
