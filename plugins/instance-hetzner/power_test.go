package hetzner

import (
	"context"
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

func TestAGuestSeesThatItIsWarming(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		launch := warmLaunch(1, small)
		ids := r.create(launch)
		require.NoError(t, r.PowerOff(t.Context(), ids))
		assert.Equal(t, instance.Stopped, r.only().State)
		require.NoError(t, r.PowerOn(t.Context(), ids))
		assert.Equal(t, instance.Running, r.only().State)

		boots := r.cloud.Events(hetznerfake.Started)
		require.Len(t, boots, 2)
		name := "web-" + launch.Token[:12] + "-0"
		assert.Equal(t, []string{name + "-warming", name}, []string{boots[0].Server.Name, boots[1].Server.Name})
		assert.Equal(t, lo.OmitByKeys(launch.Tags, []string{instance.TagWarming}), boots[1].Server.Labels)
		assert.Equal(t, ids, r.create(launch), "a repeat knows it by its new name")
	})
}

func TestPowerIsCutOnlyAfterTheTimeout(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		ids := r.create(scalerLaunch(2, small))
		r.change(ids[1], func(s *hetznerfake.Server) { s.Deaf = true })
		r.cloud.Inject(hetznerfake.Fault{Route: "GET /servers/{id}", Skip: 2, Times: 2, Status: http.StatusBadGateway})
		began := time.Now()
		require.NoError(t, r.PowerOff(t.Context(), ids))
		require.Equal(t, []hetznerfake.EventKind{hetznerfake.ShutDown, hetznerfake.PowerCut}, r.story(hetznerfake.ShutDown, hetznerfake.PowerCut))
		assert.Equal(t, time.Minute+lifelike.ActionTime, r.cloud.Events(hetznerfake.PowerCut)[0].Time.Sub(began))
		assert.Len(t, r.cloud.Requests(actionRoute+"poweroff"), 1)
	})
}

func TestWithNoTimeoutPowerIsCutAtOnce(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.settings.ShutdownTimeout = 0
		require.NoError(t, r.PowerOff(t.Context(), r.create(scalerLaunch(1, small))))
		assert.Equal(t, []hetznerfake.EventKind{hetznerfake.PowerCut}, r.story(hetznerfake.ShutDown, hetznerfake.PowerCut))
		assert.Equal(t, instance.Stopped, r.only().State)
	})
}

func TestAServerThatIsComingUpIsNotTakenForStopped(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, _ = r.Create(brief, scalerLaunch(1, small))
		untilDone(t, func() error { return r.PowerOff(t.Context(), r.existing()) })
		assert.Equal(t, []hetznerfake.EventKind{hetznerfake.Started, hetznerfake.ShutDown}, r.story(hetznerfake.Started, hetznerfake.ShutDown))
	})
}

func TestPowerOnHasAClassOnlyIfItStartedNone(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		ids := r.create(warmLaunch(2, small))
		require.NoError(t, r.PowerOff(t.Context(), ids))
		r.change(ids[1], func(s *hetznerfake.Server) { s.Status = "stopping" })
		requireFailure(t, r.PowerOn(t.Context(), ids), sdk.Busy, "is stopping")
		r.change(ids[1], func(s *hetznerfake.Server) { s.Status = "off" })

		r.cloud.Inject(hetznerfake.Fault{Route: actionRoute + "poweron", Times: 3, Late: true, Code: "resource_unavailable"})
		requireFailure(t, r.PowerOn(t.Context(), ids), sdk.NoCapacity, "resource_unavailable")
		assert.Len(t, r.cloud.Events(hetznerfake.Started), 2)
		assert.Equal(t, instance.Stopped, r.list(ofCluster)[0].State)
		requireFailure(t, r.PowerOn(t.Context(), ids), sdk.Unknown, "resource_unavailable")
		assert.Len(t, r.cloud.Events(hetznerfake.Started), 3)
	})
}

func TestARebootNeverLooksLikeAStop(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		ids := r.create(scalerLaunch(1, small))
		require.NoError(t, r.PowerOff(t.Context(), ids))
		require.NoError(t, r.PowerOn(t.Context(), ids))
		time.Sleep(time.Hour / 2)
		var states []instance.State
		require.NoError(t, whileCalling(func() error { return r.Reboot(t.Context(), ids) }, func() { states = append(states, r.only().State) }))
		assert.Equal(t, []instance.State{instance.Pending, instance.Running}, lo.Uniq(append(states, r.only().State)))
		assert.Len(t, r.cloud.Events(hetznerfake.Reset), 1)
	})
}
