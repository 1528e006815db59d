package hetzner

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk"
)

func TestTheScopeFollowsTheProjectAndNotTheToken(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		scope := r.Info().Scope
		rotated := settingsFor(r.cloud)
		rotated.Token = hetznerfake.OtherToken + "\n"
		r.restart(rotated)
		assert.Equal(t, scope, r.Info().Scope)
		assert.Len(t, r.cloud.Requests("POST /placement_groups"), 1)
		assert.NotEqual(t, scope, newRig(t, hetznerfake.Options{InMemory: true, FirstID: 5000}).Info().Scope)

		r.cloud.Delete(hetznerfake.PlacementGroup, "remuda-project")
		r.restart(rotated)
		assert.NotEqual(t, scope, r.Info().Scope)
		r.cloud.Delete(hetznerfake.PlacementGroup, "remuda-project")
		r.cloud.Add(hetznerfake.PlacementGroup, "remuda-project", map[string]string{"remuda-scope": scope})
		r.restart(rotated)
		assert.Equal(t, scope, r.Info().Scope)
	})
}

func TestCoresThatStartTogetherAgree(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.Delete(hetznerfake.PlacementGroup, "remuda-project")
		var rival int64
		r.cloud.Inject(hetznerfake.Fault{Route: "POST /placement_groups", Before: func() {
			rival = r.cloud.Add(hetznerfake.PlacementGroup, "remuda-project", nil)
		}})
		r.restart(settingsFor(r.cloud))
		assert.Equal(t, fmt.Sprint(rival), r.Info().Scope)
	})
}

func TestTheTokenMayComeFromTheEnvironment(t *testing.T) {
	cloud := hetznerfake.New(t, hetznerfake.Options{InMemory: true})
	connectWith := func(setting, variable string) error {
		t.Setenv("HCLOUD_TOKEN", variable)
		_, err := connect(t.Context(), quietly, Settings{Endpoint: cloud.URL, Token: setting}, cloud)
		return err
	}
	requireFailure(t, connectWith("", ""), sdk.Denied, "set token, or HCLOUD_TOKEN")
	refused := connectWith("mistyped", hetznerfake.Token)
	requireFailure(t, refused, sdk.Denied, "check that the token exists")
	assert.NotContains(t, refused.Error(), "mistyped")

	cloud.Inject(hetznerfake.Fault{Route: "POST /placement_groups", Status: http.StatusForbidden, Code: "token_readonly"})
	requireFailure(t, connectWith("", hetznerfake.Token), sdk.Denied, "making the placement group remuda-project")
	cloud.Inject(hetznerfake.Fault{Route: "GET /placement_groups", Status: http.StatusNotFound, Code: "not_found"})
	requireFailure(t, connectWith("", hetznerfake.Token), sdk.Unknown, "identifying the project")
	require.NoError(t, connectWith("", hetznerfake.Token))
}
