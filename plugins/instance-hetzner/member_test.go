package hetzner

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// keeper prepares the project for a member that keeps all that one can, and returns its template.
func (r *rig) keeper() Template {
	r.cloud.AddNetwork("shop", "10.0.0.0/24")
	r.cloud.AddNetwork("backup", "10.9.0.0/24")
	r.cloud.AddVolume("data", "fsn1")
	r.cloud.AddPrimaryIP("four", "fsn1", "ipv4")
	r.cloud.AddPrimaryIP("six", "fsn1", "ipv6")
	return with(func(t *Template) {
		t.Networks, t.PrivateIP, t.Volumes, t.PrimaryIPv4, t.PrimaryIPv6 = []string{"shop", "backup"}, "10.0.0.10", []string{"data"}, "four", "six"
	})
}

func TestAMemberKeepsItsVolumeAndAddresses(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		template := r.keeper()
		require.NoError(t, whileCalling(func() error {
			_, err := r.Create(t.Context(), memberLaunch("db-0", template))
			return err
		}, func() {
			for _, listed := range r.list(ofCluster) {
				assert.Equal(t, instance.Running, listed.State)
			}
		}))
		assert.Equal(t, "10.0.0.10", r.only().Address)

		_, err := r.Create(t.Context(), memberLaunch("db-0", template))
		requireFailure(t, err, sdk.Busy, `waiting for server `+r.existing()[0]+` to let go of volume "data"`)
		require.NoError(t, r.Destroy(t.Context(), r.existing()))
		r.create(memberLaunch("db-0", template))

		boots := r.cloud.Events(hetznerfake.Started)
		require.Len(t, boots, 2)
		for _, boot := range boots {
			assert.Equal(t, map[string]string{"shop": "10.0.0.10", "backup": "10.9.0.2"}, boot.Server.Addresses)
			assert.Equal(t, []string{"data"}, boot.Server.Volumes)
			assert.Equal(t, []string{boots[0].Server.IPv4, boots[0].Server.IPv6}, []string{boot.Server.IPv4, boot.Server.IPv6})
		}
		assert.Equal(t, []string{"four", "six"}, r.cloud.Names(hetznerfake.PrimaryIP))
	})
}

func TestAMemberWithNoFixedAddressBootsWithItsVolumes(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		template := r.keeper()
		r.cloud.AddVolume("log", "fsn1")
		template.PrivateIP, template.Volumes = "", []string{"data", "log"}
		r.create(memberLaunch("db-0", template))
		boots := r.cloud.Events(hetznerfake.Started)
		require.Len(t, boots, 1)
		assert.Equal(t, []string{"data", "log"}, boots[0].Server.Volumes)
		assert.Equal(t, map[string]string{"shop": "10.0.0.2", "backup": "10.9.0.2"}, boots[0].Server.Addresses)
	})
}

func TestAPrimaryIPThatAMemberCannotHaveIsLeftAlone(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.AddPrimaryIP("far", "hel1", "ipv4")
		r.cloud.AddPrimaryIP("taken", "fsn1", "ipv4")
		r.cloud.AddServer(hetznerfake.Server{Name: "stranger"}, "taken")
		_, err := r.Create(t.Context(), memberLaunch("db-0", with(func(t *Template) { t.PrimaryIPv4 = "far" })))
		requireFailure(t, err, sdk.Invalid, "is in hel1")
		_, err = r.Create(t.Context(), memberLaunch("db-0", with(func(t *Template) { t.PrimaryIPv4 = "taken" })))
		requireFailure(t, err, sdk.Busy, "deleting that server would delete it too")
		assert.Empty(t, r.cloud.Requests("PUT /primary_ips/{id}"))
	})
}

func TestAMemberMayHaveNoPublicAddress(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.AddNetwork("shop", "10.0.0.0/24")
		r.create(memberLaunch("db-0", with(func(t *Template) {
			t.Networks, t.PrivateIP, t.PublicIPv4, t.PublicIPv6 = []string{"shop"}, "10.0.0.10", false, false
		})))
		assert.Equal(t, instance.Running, r.only().State)
		assert.Empty(t, r.cloud.Names(hetznerfake.PrimaryIP))
	})
}

func TestATakenAddressCostsOneServer(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		template := r.keeper()
		squatter := r.cloud.AddServer(hetznerfake.Server{Name: "squatter", Addresses: map[string]string{"shop": "10.0.0.10"}})
		for range 5 {
			made, err := r.Create(t.Context(), memberLaunch("db-0", template))
			requireFailure(t, err, sdk.Busy, "waiting for server squatter to let go of 10.0.0.10")
			assert.Empty(t, made)
		}
		assert.Len(t, r.cloud.Requests(createRoute), 1)
		assert.Equal(t, []string{formatID(squatter.ID)}, r.existing())

		r.cloud.Remove(squatter.ID)
		r.create(memberLaunch("db-0", template))
	})
}

func TestAnAddressThatIsSlowToComeFreeCostsNone(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.Inject(hetznerfake.Fault{Route: actionRoute + "attach_to_network", Status: 422, Code: "ip_not_available", Times: 4})
		r.create(memberLaunch("db-0", r.keeper()))
		assert.Len(t, r.cloud.Requests(createRoute), 1)
	})
}

func TestAnAddressThatWillNeverComeFreeIsInvalid(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		template := r.keeper()
		r.cloud.AddLoadBalancer("web", "shop", "")
		for ip, says := range map[string]string{"10.0.0.2": `is the address of load balancer "web"`, "10.0.0.0": "nothing is seen to have it"} {
			template.PrivateIP = ip
			_, err := r.Create(t.Context(), memberLaunch("db-0", template))
			requireFailure(t, err, sdk.Invalid, says)
			assert.Empty(t, r.existing())
		}
	})
}

func TestAMemberThatFailsMidwayIsDeleted(t *testing.T) {
	forEach(t, map[string]hetznerfake.Fault{
		"attaching": {Route: actionRoute + "attach_to_network", Late: true, Code: "no_subnet_available"},
		"a volume":  {Route: "POST /volumes/{id}/actions/attach", Late: true, Code: "resource_unavailable"},
		"starting":  {Route: actionRoute + "poweron", Late: true, Code: "resource_unavailable"},
	}, func(t *testing.T, r *rig, fault hetznerfake.Fault) {
		template := r.keeper()
		r.cloud.Inject(fault)
		made, err := r.Create(t.Context(), memberLaunch("db-0", template))
		requireFailure(t, err, sdk.NoCapacity, fault.Code)
		assert.Empty(t, made)
		assert.Empty(t, r.list(ofCluster))

		r.cloud.Inject(fault)
		r.cloud.Inject(hetznerfake.Fault{Route: deleteRoute, Status: http.StatusLocked, Code: "locked"})
		made, err = r.Create(t.Context(), memberLaunch("db-0", template))
		requireFailure(t, err, sdk.Unknown, "; then deleting server")
		assert.Len(t, made, 1)
		assert.Equal(t, r.existing(), idsOf(made))
	})
}

func TestAnInterruptedMemberRunsOrIsSeenToHaveStopped(t *testing.T) {
	cuts := map[string]time.Duration{}
	for second := 1; second < 35; second += 2 {
		cuts[fmt.Sprint(second, "s")] = time.Duration(second) * time.Second
	}
	forEach(t, cuts, func(t *testing.T, r *rig, cut time.Duration) {
		brief, cancel := context.WithTimeout(t.Context(), cut)
		defer cancel()
		_, _ = r.Create(brief, memberLaunch("db-0", r.keeper()))
		r.restart(settingsFor(r.cloud))
		assert.Contains(t, []instance.State{instance.Pending, instance.Running}, r.only().State, "its first plugin could still be at work")

		time.Sleep(time.Minute)
		if left := r.only(); len(r.cloud.Events(hetznerfake.Started)) > 0 {
			assert.Equal(t, instance.Running, left.State)
			assert.Equal(t, "10.0.0.10", left.Address)
			assert.Equal(t, []string{"data"}, r.cloud.Servers()[0].Volumes)
		} else {
			assert.Equal(t, instance.Stopped, left.State)
			assert.Equal(t, "its launch was interrupted", left.Detail)
			assert.Equal(t, instance.Termination, left.Notice.Kind)
			assert.Equal(t, left, r.only())
		}
	})
}
