package hetzner

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// addServers makes servers of the cluster by hand.
func (r *rig) addServers(count int) {
	for i := range count {
		r.cloud.AddServer(hetznerfake.Server{Name: fmt.Sprint("old-", i), Labels: ofCluster.Tags})
	}
}

func TestListsReadEveryPage(t *testing.T) {
	forEach(t, map[string][2]int{
		"none": {0, 1}, "a full page": {50, 1}, "one more": {51, 2}, "300": {300, 7}, "400": {400, 10},
	}, func(t *testing.T, r *rig, serversAndPages [2]int) {
		r.addServers(serversAndPages[0])
		assert.Equal(t, r.existing(), idsOf(r.list(ofCluster)))
		assert.Len(t, r.cloud.Requests(listRoute), serversAndPages[1])
	})
}

func TestListsFollowPagesOfAnotherSize(t *testing.T) {
	t.Parallel()
	r := newRig(t, hetznerfake.Options{InMemory: true, PageSize: 3})
	r.addServers(20)
	assert.Equal(t, r.existing(), idsOf(r.list(ofCluster)))
}

func TestDeletionsBetweenPagesHideNoServer(t *testing.T) {
	seeds := map[string]uint64{}
	for seed := range uint64(12) {
		seeds[fmt.Sprint(seed)] = seed
	}
	forEach(t, seeds, func(t *testing.T, r *rig, seed uint64) {
		dice := rand.New(rand.NewPCG(seed, 0))
		r.addServers(110 + dice.IntN(100))
		r.cloud.Inject(hetznerfake.Fault{Route: listRoute, Skip: 1, Times: 3, Before: func() {
			servers := r.cloud.Servers()
			for _, i := range dice.Perm(len(servers))[:min(dice.IntN(50), len(servers))] {
				r.cloud.Remove(servers[i].ID)
			}
		}})
		listed := idsOf(r.list(ofCluster))
		assert.Subset(t, listed, r.existing())
		assert.Equal(t, lo.Uniq(listed), listed)
	})
}

func TestAPageThatFailsFailsTheList(t *testing.T) {
	forEach(t, map[string]hetznerfake.Fault{
		"an error":       {Status: http.StatusInternalServerError, Code: "server_error"},
		"a lost reply":   {LoseReply: true},
		"no reply":       {Hang: true},
		"a proxy's page": {Status: http.StatusOK},
		"no content":     {Status: http.StatusNoContent},
		"a redirect":     {Status: http.StatusFound},
	}, func(t *testing.T, r *rig, fault hetznerfake.Fault) {
		r.addServers(60)
		fault.Route, fault.Skip = listRoute, 1
		r.cloud.Inject(fault)
		found, err := r.List(t.Context(), ofCluster)
		requireFailure(t, err, sdk.Unknown, "listing servers")
		assert.Empty(t, found)
	})
}

func TestStates(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		id := r.create(scalerLaunch(1, small))[0]
		time.Sleep(time.Minute)
		for status, state := range map[string]instance.State{
			"initializing": instance.Pending, "starting": instance.Pending, "rebuilding": instance.Pending,
			"running": instance.Running, "migrating": instance.Running, "unknown": instance.Running,
			"stopping": instance.Stopping, "deleting": instance.Stopping, "off": instance.Stopped,
		} {
			r.change(id, func(s *hetznerfake.Server) { s.Status = status })
			assert.Equal(t, state, r.only().State, status)
			assert.Zero(t, r.only().Notice, status)
		}
	})
}

func TestAnotherCoresNewServerNeverSeemsStopped(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		leader, template := r.provider, r.keeper()
		r.restart(settingsFor(r.cloud))
		for _, launch := range []instance.Launch[Template]{scalerLaunch(1, small), memberLaunch("db-0", template)} {
			pendingWhileOff := false
			require.NoError(t, whileCalling(func() error {
				_, err := leader.Create(t.Context(), launch)
				return err
			}, func() {
				state := r.list(instance.Filter{Tags: launch.Tags})[0].State
				assert.Contains(t, []instance.State{instance.Pending, instance.Running}, state)
				pendingWhileOff = pendingWhileOff || state == instance.Pending && lo.LastOrEmpty(r.cloud.Servers()).Status == "off"
			}))
			assert.True(t, pendingWhileOff)
		}
	})
}

func TestAStoppedServerIsAskedAboutOnce(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		const route = "GET /servers/{id}/actions"
		r.cloud.AddServer(hetznerfake.Server{Name: "stranger", Status: "off"})
		require.NoError(t, r.PowerOff(t.Context(), r.create(scalerLaunch(2, small))))
		r.restart(settingsFor(r.cloud))
		r.cloud.Inject(hetznerfake.Fault{Route: route, Status: http.StatusBadGateway})
		_, err := r.List(t.Context(), ofCluster)
		requireFailure(t, err, sdk.Unknown, "reading the actions")
		for range 20 {
			assert.Equal(t, 3, lo.CountBy(r.list(instance.Filter{}), func(i instance.Instance) bool { return i.State == instance.Stopped }))
			time.Sleep(10 * time.Minute)
		}
		assert.Len(t, r.cloud.Requests(route), 3)
	})
}

func TestAddresses(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.AddNetwork("shop", "10.0.0.0/24")
		four, six := r.cloud.AddPrimaryIP("four", "fsn1", "ipv4"), r.cloud.AddPrimaryIP("six", "fsn1", "ipv6")
		other := r.cloud.AddPrimaryIP("other", "fsn1", "ipv4")
		six = strings.TrimSuffix(six, "/64") + "1"
		r.cloud.AddServer(hetznerfake.Server{Name: "both", Addresses: map[string]string{"shop": "10.0.0.5"}}, "four")
		r.cloud.AddServer(hetznerfake.Server{Name: "private", Addresses: map[string]string{"shop": "10.0.0.6"}})
		r.cloud.AddServer(hetznerfake.Server{Name: "six"}, "six")
		r.cloud.AddServer(hetznerfake.Server{Name: "joining", Labels: map[string]string{"remuda-network": "7"}}, "other")
		addresses := func() []string {
			return lo.Map(r.list(instance.Filter{}), func(i instance.Instance, _ int) string { return i.Address })
		}
		assert.Equal(t, []string{"10.0.0.5", "10.0.0.6", six, ""}, addresses())
		r.settings.PublicAddress = true
		assert.Equal(t, []string{four, "10.0.0.6", six, other}, addresses())
	})
}
