package hetzner

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/instance"
)

func TestEveryFieldReachesTheServer(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.Add(hetznerfake.SSHKey, "ops & co?", nil)
		key := r.cloud.Add(hetznerfake.SSHKey, "deploy", nil)
		r.cloud.Add(hetznerfake.Firewall, "2024", nil)
		r.cloud.Add(hetznerfake.PlacementGroup, "spread", nil)
		r.cloud.AddNetwork("backup", "10.9.0.0/24")
		r.cloud.AddNetwork("shop", "10.0.0.0/24")
		launch := scalerLaunch(2, withDefaults[Template](conformance.Values{
			"server_type": "cx33", "image": "424242", "location": "hel1", "user_data": "#cloud-config\n# \"é\" <&>\n",
			"ssh_keys": []string{"ops & co?", formatID(key)}, "firewalls": []string{"2024"}, "placement_group": "spread",
			"networks": []string{"shop", "backup"}, "labels": map[string]string{"example.com/Team": "Shop"}, "public_ipv4": false,
		}))
		ids := r.create(launch)

		s := r.cloud.Servers()[1]
		assert.Equal(t, []string{"cx33", "424242", "hel1", "spread", "running"}, []string{s.Type, s.Image, s.Location, s.PlacementGroup, s.Status})
		assert.Equal(t, "#cloud-config\n# \"é\" <&>\n", s.UserData)
		assert.Equal(t, []string{"ops & co?", "deploy"}, s.SSHKeys)
		assert.Equal(t, []string{"2024"}, s.Firewalls)
		assert.Equal(t, map[string]string{"shop": "10.0.0.3", "backup": "10.9.0.3"}, s.Addresses)
		assert.Empty(t, s.IPv4)
		assert.NotEmpty(t, s.IPv6)
		assert.Equal(t, []instance.Instance{{
			ID: ids[1], Name: "web-" + launch.Token[:12] + "-1", Address: "10.0.0.3", State: instance.Running, LaunchedAt: s.Created.UTC(),
			Tags: lo.Assign(launch.Tags, launch.Template.Labels), CPUs: 4, MemoryMB: 8192,
		}}, r.list(instance.Filter{IDs: ids[1:]}))
	})
}

func TestARepeatAsksOnlyForWhatIsMissing(t *testing.T) {
	type doubt struct {
		fault hetznerfake.Fault
		made  int
	}
	forEach(t, map[string]doubt{
		"a lost reply":                 {hetznerfake.Fault{LoseReply: true}, 2},
		"no reply":                     {hetznerfake.Fault{Hang: true}, 2},
		"a timeout after it was made":  {hetznerfake.Fault{Status: http.StatusGatewayTimeout, Code: "timeout", Done: true}, 2},
		"a proxy's error":              {hetznerfake.Fault{Status: http.StatusBadGateway, Done: true}, 2},
		"a redirect":                   {hetznerfake.Fault{Status: http.StatusTemporaryRedirect, Done: true}, 2},
		"a proxy's page of success":    {hetznerfake.Fault{Status: http.StatusOK, Done: true}, 2},
		"a server's error about stock": {hetznerfake.Fault{Status: http.StatusServiceUnavailable, Code: "resource_unavailable", Done: true}, 2},
		"an error before it was made":  {hetznerfake.Fault{Status: http.StatusInternalServerError, Code: "server_error"}, 1},
	}, func(t *testing.T, r *rig, c doubt) {
		c.fault.Route, c.fault.Skip = createRoute, 1
		r.cloud.Inject(c.fault)
		launch := warmLaunch(4, small)
		made, err := r.Create(t.Context(), launch)
		requireFailure(t, err, sdk.Unknown, "creating a cx23 server in fsn1")
		assert.Equal(t, r.existing()[:1], idsOf(made))
		assert.Len(t, r.cloud.Requests(createRoute), 2, "none is repeated, and none follows a failure")
		assert.Len(t, r.existing(), c.made)

		r.restart(settingsFor(r.cloud))
		ids := r.create(launch)
		assert.Equal(t, ids, r.create(launch))
		assert.Equal(t, ids, r.existing())
		assert.Len(t, r.cloud.Requests(createRoute), 2+4-c.made)
	})
}

func TestNothingIsCreatedWithoutALookFirst(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.Inject(hetznerfake.Fault{Route: listRoute, Status: http.StatusServiceUnavailable, Code: "unavailable"})
		_, err := r.Create(t.Context(), scalerLaunch(1, small))
		requireFailure(t, err, sdk.Unknown, "listing servers")
		assert.Empty(t, r.cloud.Requests(createRoute))
	})
}

func TestALaunchRunsOnceAtATime(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		launch := scalerLaunch(1, small)
		r.cloud.Inject(hetznerfake.Fault{Route: createRoute, Before: func() {
			_, err := r.Create(t.Context(), launch)
			requireFailure(t, err, sdk.Throttled, "an earlier call")
		}})
		assert.Equal(t, r.create(launch), r.existing())
	})
}

func TestRefusalsHaveTheirClass(t *testing.T) {
	type refusal struct {
		status int
		class  sdk.Class
	}
	cases := map[string]refusal{
		"rate_limit_exceeded": {429, sdk.Throttled}, "unauthorized": {401, sdk.Denied}, "forbidden": {403, sdk.Denied},
		"token_readonly": {403, sdk.Denied}, "resource_locked": {423, sdk.Denied},
		"resource_limit_exceeded": {403, sdk.NoCapacity}, "resource_unavailable": {412, sdk.NoCapacity}, "placement_error": {422, sdk.NoCapacity},
		"conflict": {409, sdk.Busy}, "locked": {423, sdk.Busy}, "primary_ip_assigned": {422, sdk.Busy},
		"invalid_input": {400, sdk.Invalid}, "not_found": {404, sdk.Invalid}, "a_new_code": {422, sdk.Invalid},
		"uniqueness_error": {409, sdk.Unknown}, "server_error": {500, sdk.Unknown}, "bad_gateway": {502, sdk.Unknown},
	}
	forEach(t, cases, func(t *testing.T, r *rig, c refusal) {
		code := filepath.Base(t.Name())
		r.cloud.Inject(hetznerfake.Fault{Route: createRoute, Status: c.status, Code: code})
		made, err := r.Create(t.Context(), scalerLaunch(2, small))
		requireFailure(t, err, c.class, "injected fault ("+code+")")
		assert.NotContains(t, err.Error(), hetznerfake.Token)
		assert.Empty(t, made)
		assert.Len(t, r.cloud.Requests(createRoute), 1)
	})
}

func TestALocationGivesWhatItHas(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.SetCapacity("fsn1", 2)
		made, err := r.Create(t.Context(), scalerLaunch(5, small))
		requireFailure(t, err, sdk.NoCapacity, "resource_unavailable")
		assert.Len(t, made, 2)
		assert.Equal(t, r.existing(), idsOf(made))
	})
}

func TestAServerThatFailsLateIsNeverShown(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.Inject(hetznerfake.Fault{Route: createRoute, Skip: 1, Late: true, Code: "resource_unavailable"})
		var made, shown []instance.Instance
		err := whileCalling(func() (err error) {
			made, err = r.Create(t.Context(), scalerLaunch(3, small))
			return err
		}, func() { shown = append(shown, r.list(ofCluster)...) })
		requireFailure(t, err, sdk.NoCapacity, "resource_unavailable")
		assert.Len(t, made, 2)
		assert.Equal(t, r.existing(), idsOf(made))
		assert.Subset(t, r.existing(), idsOf(append(shown, r.list(ofCluster)...)))
	})
}

func TestAServerThatCannotBeFollowedIsKept(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.Inject(hetznerfake.Fault{Route: "GET /actions", Status: http.StatusBadGateway, Times: hetznerfake.Always})
		assert.Equal(t, r.create(scalerLaunch(2, small)), r.existing())
	})
}

func TestAMistakeInATemplateCostsNoServer(t *testing.T) {
	type mistake func(*Template)
	forEach(t, map[string]mistake{
		`ssh_keys.0: the project has no SSH key "x"`:              func(t *Template) { t.SSHKeys = []string{"x"} },
		`networks.1: the project has no network "77"`:             func(t *Template) { t.Networks = []string{"shop", "77"} },
		`firewalls.0: the project has no firewall "x"`:            func(t *Template) { t.Firewalls = []string{"x"} },
		`placement_group: the project has no placement group "x"`: func(t *Template) { t.PlacementGroup = "x" },
		`load_balancers.0: the project has no load balancer "x"`:  func(t *Template) { t.LoadBalancers = []string{"x"} },
		`volumes.0: the project has no volume "x"`:                func(t *Template) { t.Volumes = []string{"x"} },
		`volumes.0: volume "far" is in hel1`:                      func(t *Template) { t.Volumes = []string{"far"} },
		`primary_ipv4: the project has no primary IP "x"`:         func(t *Template) { t.PrimaryIPv4 = "x" },
		`primary_ipv4: primary IP "far" is in hel1`:               func(t *Template) { t.PrimaryIPv4 = "far" },
		`primary_ipv6: primary IP "far" is of type ipv4`:          func(t *Template) { t.PrimaryIPv6 = "far" },
		`private_ip: 10.0.1.5 is not an address for a server`:     func(t *Template) { t.Networks, t.PrivateIP = []string{"shop"}, "10.0.1.5" },
		`private_ip: 10.0.0.1 is not an address for a server`:     func(t *Template) { t.Networks, t.PrivateIP = []string{"shop"}, "10.0.0.1" },
		`image: unknown image`:                                    func(t *Template) { t.Image = "debian-1" },
	}, func(t *testing.T, r *rig, change mistake) {
		r.cloud.AddNetwork("shop", "10.0.0.0/24")
		r.cloud.AddVolume("far", "hel1")
		r.cloud.AddPrimaryIP("far", "hel1", "ipv4")
		_, err := r.Create(t.Context(), memberLaunch("db-0", with(change)))
		require.Equal(t, sdk.Invalid, sdk.ClassOf(err), "%v", err)
		assert.Contains(t, strings.ReplaceAll(err.Error(), " ", "_"), filepath.Base(t.Name()))
		assert.Empty(t, r.cloud.Events())
	})
}

func TestNamesAreLookedUpSeldomAndAgainAfterARefusal(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.Add(hetznerfake.Firewall, "web", nil)
		guarded := with(func(t *Template) { t.Firewalls = []string{"web"} })
		require.NoError(t, gravest(inParallel(make([]int, 10), func(int, int) error {
			_, err := r.Create(t.Context(), scalerLaunch(1, guarded))
			return err
		})...))
		assert.Len(t, r.cloud.Requests("GET /firewalls"), 1)

		r.cloud.Delete(hetznerfake.Firewall, "web")
		r.cloud.Add(hetznerfake.Firewall, "web", nil)
		_, err := r.Create(t.Context(), scalerLaunch(1, guarded))
		requireFailure(t, err, sdk.Invalid, "not found")
		r.create(scalerLaunch(1, guarded))
	})
}
