package metrics

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

type follower struct{ groups []fleet.GroupStatus }

func (f *follower) Status() fleet.ClusterStatus {
	return fleet.ClusterStatus{Cluster: "demo", Core: "b", Leader: "a", Groups: f.groups}
}

func (*follower) Cores() []fleet.CoreStatus {
	return []fleet.CoreStatus{
		{Name: "a", Term: 7, Plugins: []fleet.PluginStatus{{Kind: "instance", Name: "aws.eu", Running: true}}},
		{Name: "b", Version: "1.2.3", Plugins: []fleet.PluginStatus{{Kind: "instance", Name: "aws.eu", Restarts: 2}}},
	}
}

func (*follower) StateHealth() fleet.StateHealth {
	return fleet.StateHealth{Problem: "no room", Failures: 3}
}

func scrape(t *testing.T, handler http.Handler) string {
	t.Helper()
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, answer.Code, answer.Body.String())
	return answer.Body.String()
}

func TestStatusBecomesSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		core := &follower{groups: []fleet.GroupStatus{
			{
				Name: "web", Kind: fleet.Scaler, Phase: fleet.Updating, Revision: 6, Desired: 5, Running: 4, Healthy: 3, UpToDate: 2, Warm: 7, Standby: 1,
				ObservedAt: now, Intents: []fleet.IntentStatus{{CreatedAt: now}, {CreatedAt: now.Add(-90 * time.Second)}},
			},
			{Name: "unseen", Phase: fleet.Unknown, Desired: 1},
		}}
		handler := Handler(core, NewCalls())
		scraped := scrape(t, handler)
		assert.Subset(t, strings.Split(scraped, "\n"), []string{
			`remuda_core_info{cluster="demo",core="b",version="1.2.3"} 1`,
			`remuda_leader 0`,
			`remuda_leader_known 1`,
			`remuda_leader_term 7`,
			`remuda_plugin_up{kind="instance",plugin="aws.eu"} 0`,
			`remuda_plugin_restarts_total{kind="instance",plugin="aws.eu"} 2`,
			`remuda_group_info{group="web",kind="scaler"} 1`,
			`remuda_group_revision{group="web"} 6`,
			`remuda_group_desired{group="web"} 5`,
			`remuda_group_running{group="web"} 4`,
			`remuda_group_healthy{group="web"} 3`,
			`remuda_group_up_to_date{group="web"} 2`,
			`remuda_group_warm{group="web"} 7`,
			`remuda_group_standby{group="web"} 1`,
			`remuda_group_phase{group="web",phase="updating"} 1`,
			`remuda_group_phase{group="web",phase="steady"} 0`,
			`remuda_group_oldest_intent_age_seconds{group="web"} 90`,
			`remuda_group_desired{group="unseen"} 1`,
		})
		assert.NotContains(t, scraped, `remuda_group_healthy{group="unseen"}`)

		core.groups = nil
		assert.NotContains(t, scrape(t, handler), "remuda_group_")
	})
}

// shortProvider takes two seconds to create too few instances, and can watch but nothing else.
type shortProvider struct{ Provider }

func (shortProvider) Abilities() instance.Abilities { return instance.Abilities{Watch: true} }

func (shortProvider) Create(context.Context, instance.Launch[json.RawMessage]) ([]instance.Instance, error) {
	time.Sleep(2 * time.Second)
	return []instance.Instance{{ID: "i-1"}}, sdk.Errorf(sdk.NoCapacity, "sold out")
}

func (shortProvider) Destroy(ctx context.Context, _ []string) error { return ctx.Err() }

func (shortProvider) Watch(context.Context, instance.Filter, func([]instance.Instance)) error {
	return errors.ErrUnsupported
}

func TestCallsAreCountedAndPassedOnUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := NewCalls()
		provider := calls.Measure("aws.eu", shortProvider{})
		assert.Equal(t, instance.Abilities{Watch: true}, instance.AbilitiesOf(provider))

		created, err := provider.Create(t.Context(), instance.Launch[json.RawMessage]{Count: 2})
		assert.Len(t, created, 1)
		assert.Equal(t, sdk.NoCapacity, sdk.ClassOf(err))
		assert.ErrorIs(t, provider.Watch(t.Context(), instance.Filter{}, nil), errors.ErrUnsupported)

		ctx, cancel := context.WithCancel(t.Context())
		assert.NoError(t, provider.Destroy(ctx, nil))
		cancel()
		assert.ErrorIs(t, provider.Destroy(ctx, nil), context.Canceled)
		ctx, cancel = context.WithTimeout(t.Context(), 0)
		defer cancel()
		assert.ErrorIs(t, provider.Destroy(ctx, nil), context.DeadlineExceeded)

		assert.Subset(t, strings.Split(scrape(t, Handler(&follower{}, calls)), "\n"), []string{
			`remuda_provider_calls_total{method="Destroy",provider="aws.eu"} 3`,
			`remuda_provider_errors_total{class="unknown",method="Destroy",provider="aws.eu"} 1`,
			`remuda_provider_errors_total{class="unknown",method="Watch",provider="aws.eu"} 0`,
			`remuda_provider_errors_total{class="no_capacity",method="Create",provider="aws.eu"} 1`,
			`remuda_provider_call_duration_seconds_sum{method="Create",provider="aws.eu"} 2`,
		})
	})
}

func TestAMeasuredProviderHasAMethodForEveryAbility(t *testing.T) {
	// The field hides the method of that name, so that the provider is judged by its other methods.
	var methodsOnly struct {
		measured
		Abilities struct{}
	}
	for field, has := range reflect.ValueOf(instance.AbilitiesOf[json.RawMessage](methodsOnly)).Fields() {
		assert.True(t, has.Bool(), field.Name)
	}
}
