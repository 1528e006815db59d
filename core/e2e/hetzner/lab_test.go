// Package hetzner runs the core and the Hetzner plugin against a fake of the cloud.
package hetzner

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
)

func TestMain(m *testing.M) { harness.Main(m) }

// lab is a core and the built plugin, against a fake that lags and takes its time. Its limit is high, which
// makes the plugin poll as much faster. No group has a health check, since the addresses are not this machine's.
type lab struct {
	*harness.Lab
	t     *testing.T
	cloud *hetznerfake.Cloud
	core  *harness.Core
}

func newLab(t *testing.T) *lab {
	t.Helper()
	t.Parallel()
	testbin.Build(t, "plugins/instance-hetzner/cmd/remuda-instance-hetzner")
	const moment = 150 * time.Millisecond
	l := &lab{t: t, cloud: hetznerfake.New(t, hetznerfake.Options{
		Limit: 72_000, CreateTime: 2 * moment, ActionTime: moment, ShutdownTime: moment, HealthTime: 3 * moment, ListLag: moment,
	})}
	l.Lab = harness.New(t)
	l.Env = append(l.Env, "HCLOUD_TOKEN="+hetznerfake.Token)
	l.cloud.AddNetwork("shop", "10.0.1.0/24")
	l.cloud.AddLoadBalancer("web", "shop", "")
	return l
}

func (l *lab) provider() string {
	return fmt.Sprintf("instance \"hetzner\" \"main\" {\nendpoint = %q\nlist_lag = \"1s\"\npoll_interval = \"300ms\"\n}\n", l.cloud.URL)
}

func (l *lab) start(groups string) {
	l.t.Helper()
	l.Write("main.hcl", "cluster \"demo\" {}\n"+l.provider()+groups)
	l.core = l.Start("a")
}

func (l *lab) apply(old, replacement string) {
	l.t.Helper()
	l.Edit("main.hcl", old, replacement)
	l.core.Must("apply", "main.hcl", "--yes")
}

// settle waits until the project holds just so many running servers, all as wanted, and the core agrees.
func (l *lab) settle(group string, count int, wanted func(hetznerfake.Server) bool) []hetznerfake.Server {
	l.t.Helper()
	harness.Eventually(l.t, fmt.Sprintf("%d servers as wanted", count), func() bool {
		servers := l.cloud.Servers()
		return len(servers) == count && lo.EveryBy(servers, func(s hetznerfake.Server) bool { return s.Status == "running" && wanted(s) })
	})
	l.core.AwaitSteady(group)
	servers := l.cloud.Servers()
	require.Len(l.t, servers, count)
	return servers
}

func anyServer(hetznerfake.Server) bool { return true }

func larger(s hetznerfake.Server) bool { return s.Type == "cx33" }

func (l *lab) count(kind hetznerfake.EventKind) int { return len(l.cloud.Events(kind)) }

// killDuring kills the core, and with it the plugin, once a request has taken effect and before its reply.
func (l *lab) killDuring(route string, skip int, provoke func()) {
	l.t.Helper()
	sent := len(l.cloud.Requests(route))
	l.cloud.Inject(hetznerfake.Fault{Route: route, Skip: skip, Hang: true})
	provoke()
	harness.Eventually(l.t, "the request that hangs", func() bool { return len(l.cloud.Requests(route)) > sent+skip })
	l.core.Kill()
	l.core.Start()
}

// level follows a set of servers through the record. It returns the set's greatest size, and its least since a moment.
func level(events []hetznerfake.Event, since time.Time, enters hetznerfake.EventKind, leaves ...hetznerfake.EventKind) (least, most int) {
	inside := map[int64]bool{}
	least = len(events)
	for _, event := range events {
		switch {
		case event.Kind == enters:
			inside[event.Server.ID] = true
		case slices.Contains(leaves, event.Kind):
			delete(inside, event.Server.ID)
		}
		most = max(most, len(inside))
		if event.Time.After(since) {
			least = min(least, len(inside))
		}
	}
	return least, most
}

// peak returns the most servers that were billed at once.
func peak(events []hetznerfake.Event) int {
	_, most := level(events, time.Time{}, hetznerfake.Created, hetznerfake.Deleted, hetznerfake.Gone)
	return most
}
