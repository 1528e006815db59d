package hetzner

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk/instance"
)

// identity is what a member keeps.
type identity struct{ private, public, volume string }

func identityOf(s hetznerfake.Server) identity {
	return identity{s.Addresses["shop"], s.IPv4, strings.Join(s.Volumes, " ")}
}

// startQuorum returns what each member must have.
func (l *lab) startQuorum() map[string]identity {
	members := map[string]identity{}
	for i, name := range []string{"a", "b", "c"} {
		l.cloud.AddVolume("data-"+name, "fsn1")
		members[name] = identity{fmt.Sprint("10.0.1.", 10+i), l.cloud.AddPrimaryIP("ip-"+name, "fsn1", "ipv4"), "data-" + name}
	}
	l.start(`
		group "db" {
			provider = instance.hetzner.main
			members  = { a = "10.0.1.10", b = "10.0.1.11", c = "10.0.1.12" }
			template {
				server_type  = "cx23"
				image        = "debian-12"
				location     = "fsn1"
				networks     = ["shop"]
				private_ip   = each.value
				primary_ipv4 = "ip-${each.key}"
				volumes      = ["data-${each.key}"]
			}
			update { min_healthy_time = "0s" }
		}`)
	return members
}

// checkMembers checks that every boot had the member's identity, and that no member had two servers at once.
func (l *lab) checkMembers(want map[string]identity) {
	l.t.Helper()
	for member, events := range lo.GroupBy(l.cloud.Events(), func(e hetznerfake.Event) string { return e.Server.Labels[instance.TagMember] }) {
		_, most := level(events, time.Time{}, hetznerfake.Created, hetznerfake.Gone)
		assert.Equal(l.t, 1, most, "servers of member %s at once", member)
		for _, event := range events {
			if event.Kind == hetznerfake.Started {
				assert.Equal(l.t, want[member], identityOf(event.Server))
			}
		}
	}
}

func (l *lab) leastRunning(since time.Time) int {
	least, _ := level(l.cloud.Events(), since, hetznerfake.Started, hetznerfake.ShutDown, hetznerfake.PowerCut, hetznerfake.Deleted, hetznerfake.Gone)
	return least
}

func TestMembersKeepTheirVolumesAndAddresses(t *testing.T) {
	lab := newLab(t)
	want := lab.startQuorum()
	lost := lab.settle("db", 3, anyServer)[0]
	lab.cloud.Change(lost.ID, func(s *hetznerfake.Server) { s.Status = "off" })
	lab.settle("db", 3, func(s hetznerfake.Server) bool { return s.ID != lost.ID })

	began := time.Now()
	lab.apply("cx23", "cx33")
	lab.settle("db", 3, larger)
	assert.Equal(t, 2, lab.leastRunning(began))
	assert.Equal(t, 7, lab.count(hetznerfake.Created))
	assert.Equal(t, 3, lab.count(hetznerfake.ShutDown), "each guest could write out its volume")

	lab.core.Must("destroy", "db", "--yes", "--wait")
	assert.Empty(t, lab.cloud.Servers())
	lab.checkMembers(want)
	assert.Equal(t, []string{"ip-a", "ip-b", "ip-c"}, lab.cloud.Names(hetznerfake.PrimaryIP))
}

func TestARolloutSurvivesAKillAtEachStepOfAMembersLaunch(t *testing.T) {
	t.Parallel()
	for route, servers := range map[string]int{
		"DELETE /servers/{id}": 6,
		"POST /servers":        7,
		"POST /servers/{id}/actions/attach_to_network": 7,
		"POST /volumes/{id}/actions/attach":            7,
		"POST /servers/{id}/actions/poweron":           6,
	} {
		t.Run(route, func(t *testing.T) {
			lab := newLab(t)
			want := lab.startQuorum()
			lab.settle("db", 3, anyServer)
			began := time.Now()
			lab.killDuring(route, 0, func() { lab.apply("cx23", "cx33") })
			lab.settle("db", 3, larger)
			assert.Equal(t, 2, lab.leastRunning(began))
			assert.Equal(t, servers, lab.count(hetznerfake.Created))
			lab.checkMembers(want)
		})
	}
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for example, c := range map[string]struct {
		group      string
		byLocation map[string]int
	}{
		"hetzner-scaler": {"web", map[string]int{"fsn1": 2, "nbg1": 2}},
		"hetzner-quorum": {"etcd", map[string]int{"fsn1": 1, "nbg1": 1, "hel1": 1}},
	} {
		t.Run(example, func(t *testing.T) {
			lab := newLab(t)
			lab.cloud.Add(hetznerfake.SSHKey, "ops", nil)
			lab.cloud.Add(hetznerfake.Firewall, "closed", nil)
			for i, location := range []string{"fsn1", "nbg1", "hel1"} {
				lab.cloud.AddVolume(fmt.Sprint("etcd-", i), location)
			}
			require.NoError(t, os.CopyFS(lab.Dir, os.DirFS(filepath.Join(testbin.Root(t), "examples", "hcl", example))))
			lab.Edit("main.hcl", "instance \"hetzner\" \"main\" {}\n", lab.provider())
			lab.Spawn(harness.Command{Args: []string{"validate", "."}}).Must()

			probe := regexp.MustCompile(`health \{[^}]*\}`).FindString(lab.Read("main.hcl"))
			require.NotEmpty(t, probe)
			lab.Edit("main.hcl", probe, "")
			lab.core = lab.Start("a")
			servers := lab.settle(c.group, lo.Sum(lo.Values(c.byLocation)), anyServer)
			assert.Equal(t, c.byLocation, lo.CountValuesBy(servers, func(s hetznerfake.Server) string { return s.Location }))
		})
	}
}

func TestTheBuiltPluginConforms(t *testing.T) {
	lab := newLab(t)
	lab.Write("main.hcl", "cluster \"demo\" {}\n"+lab.provider()+scaler(1, "", ""))
	assert.Contains(t, lab.Spawn(harness.Command{Args: []string{"plugin", "test", "hetzner", "--config", "main.hcl"}}).Must(), "reboot")
}
