package hetzner

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk"
)

// behindBalancers gives the project a load balancer in its network and one outside, and returns a template for both.
func (r *rig) behindBalancers() Template {
	r.cloud.AddNetwork("shop", "10.0.0.0/24")
	r.cloud.AddLoadBalancer("inside", "shop", "")
	outside := r.cloud.AddLoadBalancer("outside", "", "")
	return with(func(t *Template) {
		t.Networks, t.LoadBalancers = []string{"shop"}, []string{"inside", formatID(outside)}
	})
}

func (r *rig) finish(template Template, ids []string) {
	r.t.Helper()
	untilDone(r.t, func() error { return r.Finish(r.t.Context(), template, ids) })
}

// drain returns how long ago the last target left, once the drain has ended.
func (r *rig) drain(template Template, ids []string) time.Duration {
	r.t.Helper()
	untilDone(r.t, func() error { return r.Drain(r.t.Context(), template, ids) })
	return time.Since(lo.LastOrEmpty(r.cloud.Events(hetznerfake.Left)).Time)
}

func TestFinishWaitsForEveryCheckOfEveryLoadBalancer(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		template := r.behindBalancers()
		ids := r.create(scalerLaunch(2, template))
		r.finish(template, ids)
		assert.Len(t, r.cloud.Events(hetznerfake.Healthy), 4)
		first, second := r.cloud.Servers()[0].ID, r.cloud.Servers()[1].ID
		assert.Equal(t, map[int64]bool{first: true, second: true}, r.cloud.Targets("inside"))
		assert.Equal(t, map[int64]bool{first: false, second: false}, r.cloud.Targets("outside"))
		assert.False(t, slices.ContainsFunc(r.cloud.Requests(), func(request hetznerfake.Request) bool { return request.Status >= 400 }))

		r.change(ids[1], func(s *hetznerfake.Server) { s.Sick = true })
		requireFailure(t, r.Finish(t.Context(), template, ids), sdk.Busy, "waiting for server "+ids[1]+" to pass the health checks")
		require.NoError(t, r.Finish(t.Context(), template, ids[:1]))
		requireFailure(t, r.Finish(t.Context(), template, []string{"7"}), sdk.Busy, "waiting for server 7")
	})
}

func TestDrainGivesConnectionsTheirTime(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		template := r.behindBalancers()
		ids := r.create(scalerLaunch(3, template))
		r.finish(template, ids)
		before := len(r.cloud.Requests("GET /load_balancers"))
		assert.InDelta(t, 30, r.drain(template, ids[:2]).Seconds(), 1)
		assert.Len(t, r.cloud.Requests("GET /load_balancers"), before+2, "waiting costs no request")
		assert.Len(t, r.cloud.Targets("inside"), 1)
		assert.Len(t, r.cloud.Targets("outside"), 1)

		r.finish(template, ids)
		requireFailure(t, r.Drain(t.Context(), template, ids), sdk.Busy, "drain_timeout")
		time.Sleep(10 * time.Second)
		r.restart(settingsFor(r.cloud))
		assert.InDelta(t, 40, r.drain(template, ids).Seconds(), 1, "a new plugin waits all of it again")
	})
}

func TestADrainThatAnotherCoreUndidStartsAgain(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		template, first := r.behindBalancers(), r.provider
		ids := r.create(scalerLaunch(1, template))
		r.finish(template, ids)
		r.drain(template, ids)
		r.restart(settingsFor(r.cloud))
		r.finish(template, ids)
		r.provider = first
		assert.InDelta(t, 30, r.drain(template, ids).Seconds(), 1)
		assert.Empty(t, r.cloud.Targets("inside"))
	})
}

func TestWhatIsDeadOrGoneIsDrainedAtOnce(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		template := r.behindBalancers()
		ids := r.create(scalerLaunch(2, template))
		r.finish(template, ids)
		r.change(ids[0], func(s *hetznerfake.Server) { s.Status = "off" })
		r.cloud.Remove(r.cloud.Servers()[1].ID)
		r.cloud.Delete(hetznerfake.LoadBalancer, "outside")
		require.NoError(t, r.Drain(t.Context(), template, append(ids, "nonsense")))
		assert.Empty(t, r.cloud.Targets("inside"))
		requireFailure(t, r.Finish(t.Context(), template, ids[:1]), sdk.Invalid, "load_balancers.1: the project has no load balancer")
	})
}

func TestATargetThatFailsToLeaveIsNotDrained(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		template := r.behindBalancers()
		template.DrainTimeout = 0
		ids := r.create(scalerLaunch(1, template))
		r.finish(template, ids)
		r.cloud.Inject(hetznerfake.Fault{Route: "POST /load_balancers/{id}/actions/remove_target", Skip: 1, Late: true, Code: "action_failed"})
		requireFailure(t, r.Drain(t.Context(), template, ids), sdk.Unknown, "from load balancer outside")
		r.cloud.Inject(hetznerfake.Fault{Route: "GET /load_balancers", Status: http.StatusBadGateway})
		requireFailure(t, r.Drain(t.Context(), template, ids), sdk.Unknown, "listing load balancers")
		require.NoError(t, r.Drain(t.Context(), template, ids))
		assert.Empty(t, r.cloud.Targets("outside"))
	})
}

func TestATargetThatLeftMeanwhileIsDrained(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		template, rival := r.behindBalancers(), r.provider
		template.LoadBalancers, template.DrainTimeout = []string{"inside"}, 0
		ids := r.create(scalerLaunch(1, template))
		r.finish(template, ids)
		r.restart(settingsFor(r.cloud))
		r.cloud.Inject(hetznerfake.Fault{Route: "POST /load_balancers/{id}/actions/remove_target", Before: func() {
			assert.NoError(t, rival.Drain(t.Context(), template, ids))
		}})
		require.NoError(t, r.Drain(t.Context(), template, ids))
		assert.Empty(t, r.cloud.Targets("inside"))
	})
}

func TestASelectorThatWouldDefeatTheDrainIsRefused(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.AddLoadBalancer("web", "", "remuda-group=web")
		template := with(func(t *Template) { t.LoadBalancers = []string{"web"} })
		r.finish(template, r.create(memberLaunch("db-0", template)))
		requireFailure(t, r.Finish(t.Context(), template, r.create(scalerLaunch(1, template))), sdk.Invalid, `by the selector "remuda-group=web"`)
	})
}

func TestWithoutLoadBalancersNothingIsAsked(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		ids := r.create(scalerLaunch(1, small))
		before := r.cloud.Requests()
		require.NoError(t, r.Finish(t.Context(), small, ids))
		require.NoError(t, r.Drain(t.Context(), small, ids))
		assert.Equal(t, before, r.cloud.Requests())
	})
}
