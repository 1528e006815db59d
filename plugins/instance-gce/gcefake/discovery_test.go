package gcefake

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRequestsOutsideTheAPIAreViolations(t *testing.T) {
	const instances = "/compute/v1/projects/" + Project + "/zones/" + ZoneA + "/instances"
	for _, c := range []struct{ path, body, want string }{
		{instances + "/bulkCreate", `{}`, "no such method"},
		{instances + "?dryRun=true", `{}`, "unknown parameter dryRun"},
		{instances + "/Web/setLabels", `{}`, `instance: "Web" does not match`},
		{instances, `{"disks": [{"autodelete": true}]}`, "request.disks[0]: unknown field autodelete"},
		{instances, `{"name": "10.0.0.5"}`, "request.name"},
		{instances, `{"status": "RUNNING"}`, "status is output only"},
		{instances, `{"scheduling": {"provisioningModel": "CHEAP"}}`, "is not one of"},
		{instances, `{"labels": {"size": 3}}`, "got number, want string"},
		{instances + "/bulkInsert", `{"count": "many"}`, "is no int64"},
	} {
		cloud := New(t, Options{})
		response, err := http.Post(cloud.URL+c.path, "application/json", strings.NewReader(c.body))
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.GreaterOrEqual(t, response.StatusCode, http.StatusBadRequest)

		leave := cloud.enter()
		violations := cloud.violations
		cloud.violations = nil // these were wanted
		leave()
		require.Len(t, violations, 1)
		assert.Contains(t, violations[0], c.want)
	}
}
