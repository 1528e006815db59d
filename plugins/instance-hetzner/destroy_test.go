package hetzner

import (
	"cmp"
	"net/http"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestDestroyedServersAreListedAsGoneOnceTheyHoldNothing(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		ids := r.create(scalerLaunch(2, small))
		gone := func(i instance.Instance) bool { return i.State == instance.Gone }
		require.NoError(t, whileCalling(func() error {
			return r.Destroy(t.Context(), []string{ids[0], ids[0], "7", "0" + ids[1], "+" + ids[1], "../x", ""})
		}, func() {
			assert.LessOrEqual(t, lo.CountBy(r.list(ofCluster), gone), len(r.cloud.Events(hetznerfake.Gone)))
		}))
		assert.Equal(t, ids[1:], r.existing())
		assert.Len(t, r.cloud.Names(hetznerfake.PrimaryIP), 2, "those of the server that is left")
		assert.True(t, gone(r.list(instance.Filter{IDs: ids[:1]})[0]))
		assert.Empty(t, r.list(instance.Filter{Tags: map[string]string{instance.TagCluster: "other"}}))

		time.Sleep(5 * time.Minute)
		assert.Equal(t, ids[1], r.only().ID)
	})
}

func TestAProtectedServerHoldsUpNoOther(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		ids := r.create(scalerLaunch(3, small))
		r.change(ids[0], func(s *hetznerfake.Server) { s.Protected = true })
		requireFailure(t, r.Destroy(t.Context(), ids), sdk.Invalid, "hcloud server disable-protection web-")
		assert.Equal(t, ids[:1], r.existing())
	})
}

func TestAFailedDeleteIsReportedAndCanBeRepeated(t *testing.T) {
	forEach(t, map[string]hetznerfake.Fault{
		"a lost reply":       {Route: deleteRoute, LoseReply: true},
		"a failed action":    {Route: deleteRoute, Late: true, Code: "action_failed"},
		"a proxy's 404":      {Route: deleteRoute, Status: http.StatusNotFound},
		"a 404 for the look": {Route: "GET /servers/{id}", Status: http.StatusNotFound},
	}, func(t *testing.T, r *rig, fault hetznerfake.Fault) {
		ids := r.create(scalerLaunch(1, small))
		r.cloud.Inject(fault)
		requireFailure(t, r.Destroy(t.Context(), ids), sdk.Unknown, "server")
		assert.Equal(t, r.existing(), idsOf(r.list(ofCluster)))
		require.NoError(t, r.Destroy(t.Context(), ids))
		assert.Empty(t, r.existing())
	})
}

func TestAServerWithAVolumeIsShutDownFirst(t *testing.T) {
	type guest struct {
		deaf   bool
		status string
		fault  hetznerfake.Fault
		ends   []hetznerfake.EventKind
	}
	gently := []hetznerfake.EventKind{hetznerfake.ShutDown, hetznerfake.Deleted}
	byForce := []hetznerfake.EventKind{hetznerfake.PowerCut, hetznerfake.Deleted}
	forEach(t, map[string]guest{
		"by itself": {ends: gently},
		"by force":  {deaf: true, ends: byForce},
		"when it is no longer locked": {
			fault: hetznerfake.Fault{Status: http.StatusLocked, Code: "locked"}, ends: gently,
		},
		"after a lost reply":      {fault: hetznerfake.Fault{LoseReply: true}, ends: gently},
		"after a proxy's error":   {fault: hetznerfake.Fault{Status: http.StatusBadGateway}, ends: gently},
		"whose status is unknown": {status: "unknown", ends: gently},
		"that is stuck stopping":  {status: "stopping", ends: byForce},
		"by force if its host is broken": {
			fault: hetznerfake.Fault{Status: http.StatusInternalServerError, Code: "server_error", Times: hetznerfake.Always}, ends: byForce,
		},
	}, func(t *testing.T, r *rig, g guest) {
		ids := r.create(memberLaunch("db-0", r.keeper()))
		r.change(ids[0], func(s *hetznerfake.Server) { s.Deaf, s.Status = g.deaf, cmp.Or(g.status, s.Status) })
		g.fault.Route = actionRoute + "shutdown"
		r.cloud.Inject(g.fault)
		untilDone(t, func() error { return r.Destroy(t.Context(), ids) })
		assert.Equal(t, g.ends, r.story(hetznerfake.ShutDown, hetznerfake.PowerCut, hetznerfake.Deleted))
	})
}

func TestAnAdoptedMemberLeavesItsPrimaryIPs(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		template := r.keeper()
		seed := r.cloud.AddServer(hetznerfake.Server{Name: "seed"}, "four", "six")
		require.NoError(t, r.Tag(t.Context(), formatID(seed.ID), map[string]string{instance.TagMember: "db-0"}))
		r.create(memberLaunch("db-1", small))
		require.NoError(t, r.Destroy(t.Context(), r.existing()))
		assert.Equal(t, []string{"four", "six"}, r.cloud.Names(hetznerfake.PrimaryIP))

		r.create(memberLaunch("db-0", template))
		assert.Equal(t, seed.IPv4, r.cloud.Servers()[0].IPv4)
	})
}
