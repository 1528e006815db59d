// Package ha_test holds three cores on a real etcd or PostgreSQL to behaving as one that never stops.
package ha_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/netproxy"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

// The tests mostly wait, but each runs thirteen processes, and too many of those starve a leader of its lease.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "7"); err != nil {
		panic(err)
	}
	m.Run()
}

const (
	// shortLease is for tests that wait one out, and longLease for those that must never lose one by chance.
	shortLease = 9 * time.Second
	longLease  = 10 * time.Minute
)

const cloudFile = `
cluster "demo" {}

instance "mock" "lab" {
  dir           = "cloud"
  poll_interval = "500ms"
  %s
}
`

const sharingFile = `
variable "store" {}
variable "gossip" {}

elector "%s" {
  %s
  ttl = "%s"
}

state "gossip" {
  bind = var.gossip
  join = ["%s"]
}
`

func scaler(name string, size int, image string, blocks ...string) string {
	return fmt.Sprintf("group %q {\nprovider = instance.mock.lab\nsize = %d\ntemplate { image = %q }\n%s\n}\n",
		name, size, image, strings.Join(blocks, "\n"))
}

func quorum(name, image string, members ...string) string {
	return fmt.Sprintf("group %q {\nprovider = instance.mock.lab\nmembers = [\"%s\"]\ntemplate { image = %q }\n}\n",
		name, strings.Join(members, `", "`), image)
}

// cluster is a store, and the cores a, b and c, which share the lab's files and one mock cloud.
type cluster struct {
	t     testing.TB
	lab   *harness.Lab
	cloud harness.Cloud
	store
	cores []*harness.Core
	// links are each core's own way to the store.
	links map[*harness.Core]*netproxy.Proxy
}

// newCluster is newClusterOn etcd.
func newCluster(t testing.TB, lease time.Duration, groups string, mockSettings ...string) *cluster {
	t.Helper()
	return newClusterOn(t, onEtcd, lease, groups, mockSettings...)
}

// newClusterOn writes groups to groups.hcl. The cores are not running yet.
func newClusterOn(t testing.TB, elector string, lease time.Duration, groups string, mockSettings ...string) *cluster {
	t.Helper()
	buildPlugins(t)
	kept, lab := startStore(t, elector), harness.New(t)
	lab.Env = []string{"REMUDA_TOKEN=shared-by-the-cores"}
	c := &cluster{t: t, lab: lab, cloud: lab.Cloud("cloud"), store: kept, links: map[*harness.Core]*netproxy.Proxy{}}
	var seeds []string
	for _, name := range []string{"a", "b", "c"} {
		link, gossip := kept.server.Proxy(), harness.FreeAddress(t)
		core := lab.Core(name)
		core.Env = []string{"REMUDA_VAR_store=" + link.Endpoint, "REMUDA_VAR_gossip=" + gossip}
		c.cores, c.links[core], seeds = append(c.cores, core), link, append(seeds, gossip)
	}
	lab.Write("cloud.hcl", fmt.Sprintf(cloudFile, strings.Join(mockSettings, "\n")))
	lab.Write("sharing.hcl", fmt.Sprintf(sharingFile, elector, kept.setting, lease, strings.Join(seeds, `", "`)))
	lab.Write("groups.hcl", groups)
	return c
}

func buildPlugins(t testing.TB) {
	t.Helper()
	testbin.Build(t, "plugins/elector-etcd/cmd/remuda-elector-etcd")
	testbin.Build(t, "plugins/elector-postgres/cmd/remuda-elector-postgres")
	testbin.Build(t, "plugins/state-gossip/cmd/remuda-state-gossip")
}

// start runs every core, and waits until each knows the others and has seen every group steady.
func (c *cluster) start() *cluster {
	c.t.Helper()
	for _, core := range c.cores {
		core.Start()
	}
	c.settle()
	for _, core := range c.cores {
		harness.Eventually(c.t, core.Name+" to hear of the other cores", func() bool { return len(c.roles(core)) == len(c.cores) })
	}
	return c
}

// settle waits until every running core has seen every group steady.
func (c *cluster) settle() {
	c.t.Helper()
	leader := c.leader()
	for _, group := range leader.Status().Groups {
		latest := leader.AwaitSteady(group.Name)
		for _, core := range c.others(leader) {
			core.Await(group.Name, "to be steady at "+core.Name, func(s fleet.GroupStatus) bool {
				return s.Phase == fleet.Steady && s.ObservedGeneration >= latest.Generation
			})
		}
	}
}

// others returns the running cores, less those given.
func (c *cluster) others(except ...*harness.Core) []*harness.Core {
	return slices.DeleteFunc(slices.Clone(c.cores), func(core *harness.Core) bool {
		return core.Process == nil || core.Exited() || slices.Contains(except, core)
	})
}

// leader waits until the running cores, less those given, agree that one of them leads.
func (c *cluster) leader(except ...*harness.Core) (leader *harness.Core) {
	c.t.Helper()
	harness.Eventually(c.t, "the cores to agree on a leader", func() bool {
		cores := c.others(except...)
		name := cores[0].Status().Leader
		leader = nil
		for _, core := range cores {
			if core.Status().Leader != name {
				return false
			}
			if core.Name == name {
				leader = core
			}
		}
		return leader != nil
	})
	return leader
}

func (c *cluster) follower() *harness.Core {
	c.t.Helper()
	return c.others(c.leader())[0]
}

// roles returns what one core knows of them all, by name.
func (c *cluster) roles(asked *harness.Core) map[string]fleet.CoreStatus {
	c.t.Helper()
	cores, err := asked.API.Cores(c.t.Context())
	require.NoError(c.t, err)
	byName := map[string]fleet.CoreStatus{}
	for _, core := range cores {
		byName[core.Name] = core
	}
	return byName
}

// awaitTermAfter waits for a later term, which may be the same core's.
func (c *cluster) awaitTermAfter(term uint64, except ...*harness.Core) (leader *harness.Core) {
	c.t.Helper()
	harness.Eventually(c.t, "a later term", func() bool {
		leader = c.leader(except...)
		return c.term(leader) > term
	})
	return leader
}

func (c *cluster) term(leader *harness.Core) uint64 { return c.roles(leader)[leader.Name].Term }

// apply makes groups the lab's groups, and applies them through a core.
func (c *cluster) apply(through *harness.Core, groups string) {
	c.t.Helper()
	c.lab.Write("groups.hcl", groups)
	c.insist(through, "apply", "--yes")
}

// insist repeats a command until it succeeds, since a busy machine can cost a leader a short lease at any time.
func (c *cluster) insist(through *harness.Core, args ...string) {
	c.t.Helper()
	harness.Eventually(c.t, args[0]+" to succeed", func() bool {
		result := through.Run(args...)
		if result.Code != 0 {
			c.t.Log(result.Stderr)
		}
		return result.Code == 0
	})
}

// requireUntouched fails if any call that could change an instance has reached the cloud since a time.
func (c *cluster) requireUntouched(since time.Time) {
	c.t.Helper()
	calls := c.cloud.Journal().Judge("demo", since).Calls
	for _, method := range []string{"Create", "Destroy", "Tag", "PowerOff", "PowerOn", "Suspend", "Reboot"} {
		require.Zero(c.t, calls[method], "%s calls", method)
	}
}

// images counts a group's live instances by their image.
func images(group harness.GroupVerdict) map[string]int {
	counts := map[string]int{}
	for _, machine := range group.Live {
		counts[machine.Template.Image]++
	}
	return counts
}
