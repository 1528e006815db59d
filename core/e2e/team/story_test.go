package team_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const sharingFile = `
variable "address" {}

elector "etcd" {
  endpoints = [%q]
  ttl       = "10m"
}

state "gossip" {
  bind = var.address
  join = ["%s"]
}

notify "chat" {
  url    = "%s/hush-path"
  secret = "hush-signing"
  events = ["apply", "undo", "token-revoke"]
}
`

// site is three cores on one etcd. Their lease is long, so that a busy machine costs none of them the lead;
// a killed core's plugin resigns for it.
type site struct {
	t     *testing.T
	lab   *harness.Lab
	etcd  *etcdtest.Server
	hook  *webhook
	cores []*harness.Core
}

func newSite(t *testing.T) *site {
	testbin.Build(t, "plugins/elector-etcd/cmd/remuda-elector-etcd")
	testbin.Build(t, "plugins/state-gossip/cmd/remuda-state-gossip")
	s := &site{t: t, etcd: etcdtest.Start(t), hook: newWebhook(t), lab: harness.New(t)}
	s.lab.Env = []string{"REMUDA_TOKEN=hush-root"}
	var seeds []string
	for _, name := range []string{"a", "b", "c"} {
		core, address := s.lab.Core(name), harness.FreeAddress(t)
		core.Env = []string{"REMUDA_VAR_address=" + address}
		s.cores, seeds = append(s.cores, core), append(seeds, address)
	}
	s.lab.Write("main.hcl", fleetFile+fmt.Sprintf(sharingFile, s.etcd.Endpoint, strings.Join(seeds, `", "`), s.hook.URL))
	return s
}

// roles waits until the running cores agree on a leader.
func (s *site) roles() (leader *harness.Core, followers []*harness.Core) {
	running := lo.Filter(s.cores, func(core *harness.Core, _ int) bool { return core.Process != nil && !core.Exited() })
	harness.Eventually(s.t, "the cores to agree on a leader", func() bool {
		named := lo.Uniq(lo.Map(running, func(core *harness.Core, _ int) string { return core.Status().Leader }))
		leader, _ = lo.Find(running, func(core *harness.Core) bool { return len(named) == 1 && core.Name == named[0] })
		return leader != nil
	})
	return leader, lo.Without(running, leader)
}

func (s *site) awaitWarning(core *harness.Core, text string, shown bool) {
	harness.Eventually(s.t, fmt.Sprintf("%q to be shown: %t", text, shown), func() bool {
		return strings.Contains(strings.Join(core.Status().Warnings, "\n"), text) == shown
	})
}

func TestATeamSharesThreeCores(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	lab := s.lab
	key := strings.TrimSpace(lab.Run("ledger", "keygen").Stdout)
	for _, core := range s.cores {
		core.Env = append(core.Env, "REMUDA_LEDGER_KEY="+key)
		core.Start()
	}
	leader, followers := s.roles()
	leader.AwaitSteady("web")
	ci, admin := newToken(followers[0], "ci", "--role", "operator"), newToken(followers[0], "release", "--role", "admin")
	viewer, onCall := newToken(leader, "wall", "--role", "viewer"), newToken(leader, "on-call", "--role", "operator", "--group", "web")

	// CI saves a plan, which neither it nor a viewer may apply. A repair, and a change to another group, do not spoil it.
	comment := as(lab, followers[1], ci, "plan", "--var", "image=v2", "--var", "password=hush-second", "--out", "release.plan", "--format", "markdown").Must()
	assert.Contains(t, comment, `template.image = "v1" -> "v2"`)
	for _, token := range []string{ci, viewer} {
		requireRefused(t, as(lab, followers[0], token, "apply", "release.plan"), "forbidden")
	}
	requireRefused(t, as(lab, followers[0], viewer, "scale", "web", "9"), "forbidden")
	lab.Cloud("cloud").Hand("kill", leader.Group("web").Instances[0].ID)
	harness.Eventually(t, "the repair", func() bool { return lab.Cloud("cloud").Judge("demo").Group("web").Creates == 4 })
	leader.Must("scale", "billing", "2")

	// An admin applies it while the webhook is down, and the leader dies with the message undelivered.
	s.hook.setDown(true)
	as(lab, followers[0], admin, "apply", "release.plan", "--message", "commit 1a2b3c").Must()
	s.awaitWarning(followers[1], `notify "chat"`, true)
	leader.Kill()
	leader, followers = s.roles()
	follower := followers[0]
	s.hook.setDown(false)
	s.hook.await(t, "apply", "release")
	s.awaitWarning(follower, `notify "chat"`, false)
	as(lab, follower, viewer, "wait", "web").Must()
	requireRunning(t, lab, "v2", "hush-second", 7)
	assert.Equal(t, 2, leader.AwaitSteady("billing").Desired)
	requireRefused(t, as(lab, follower, admin, "apply", "release.plan"), "stale")

	// An operator undoes it, having seen what that does.
	undo := lab.Spawn(harness.Command{
		Args: []string{"rollout", "undo", "web", "--wait", "--message", "incident 7", "--addr", follower.Endpoint.Address},
		Env:  []string{"REMUDA_TOKEN=" + onCall}, Stdin: "y\n",
	})
	undo.Must()
	assert.Regexp(t, `(?s)template.image = "v2" -> "v1".*brings back an older secret.*Go ahead\?`, undo.Stderr())
	requireRunning(t, lab, "v1", "hush-first", 10)
	s.hook.await(t, "undo", "on-call")
	assert.Regexp(t, `restored by on-call(?s:.*)release .*commit 1a2b3c`, as(lab, follower, viewer, "rollout", "history", "web").Must())
	for _, path := range []string{"/v1/status", "/v1/nodes", "/v1/events", "/v1/audit", "/metrics", "/v1/discovery/prometheus", "/dashboard/overview"} {
		_, all := get(t, follower, viewer, path)
		_, limited := get(t, follower, onCall, path)
		assert.Contains(t, all, "billing", path)
		assert.Contains(t, limited, "web", path)
		assert.NotContains(t, limited, "billing", path)
	}

	// A token is revoked, which ends its stream.
	stream := as(lab, follower, ci, "events", "--follow")
	harness.Eventually(t, "the stream to open", func() bool { return stream.Stdout() != "" })
	as(lab, leader, admin, "token", "revoke", "ci").Must()
	requireRefused(t, stream, "revoked")
	s.hook.await(t, "token-revoke", "release")

	var trail []fleet.AuditEntry
	as(lab, follower, viewer, "audit", "--json", "--since", "1h").Decode(&trail)
	trail = slices.DeleteFunc(trail, func(e fleet.AuditEntry) bool { return strings.HasPrefix(e.Actor, "core:") })
	assert.Equal(t, []string{
		"root token-create", "root token-create", "root token-create", "root token-create", "root scale billing",
		"release apply web commit 1a2b3c", "on-call undo web incident 7", "release token-revoke",
	}, lo.Map(trail, func(e fleet.AuditEntry, _ int) string {
		return strings.TrimSpace(strings.Join([]string{e.Actor, e.Action, e.Group, e.Message}, " "))
	}))
	assert.Equal(t, []fleet.Difference{
		{Path: "template.image", Old: `"v1"`, New: `"v2"`}, {Path: "template.user_data", Old: "(sensitive)", New: "(sensitive)"},
	}, trail[5].Diff)

	// Readers are still let in while etcd is down, and no secret is anywhere in it.
	lab.Write("out/export.json", follower.Must("ledger", "export"))
	lab.Write("out/shown.txt", comment+undo.Stderr()+follower.Must("audit")+s.cores[0].Log()+s.cores[1].Log()+s.cores[2].Log())
	s.etcd.Kill()
	follower.Restart()
	for token, want := range map[string]int{viewer: http.StatusOK, ci: http.StatusUnauthorized} {
		status, _ := get(t, follower, token, "/v1/status")
		assert.Equal(t, want, status)
	}
	secrets := []string{"hush", key, ci, admin, viewer, onCall}
	require.NotEmpty(t, filesHolding(t, s.etcd.DataDir(), "group/web/revision/2"), "the search looks in the right place")
	assert.Empty(t, filesHolding(t, s.etcd.DataDir(), secrets...))
	assert.Empty(t, filesHolding(t, lab.Path("out"), secrets...))
}

func TestCoresWarnOfSecretsInClearAndAreRekeyedOneByOne(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a, b := s.cores[0], s.cores[1]
	old, next := s.lab.Run("ledger", "keygen").Stdout, s.lab.Run("ledger", "keygen").Stdout
	restart := func(core *harness.Core, keys string) {
		s.lab.Write(core.Name+".key", keys)
		core.Args = []string{"--ledger-key-file", core.Name + ".key"}
		core.Restart()
	}
	a.Start()
	a.AwaitSteady("web")
	s.awaitWarning(a, "is not encrypted", true)
	assert.Contains(t, a.Log(), "is not encrypted")

	restart(a, old)
	s.roles()
	assert.Empty(t, a.Status().Warnings)
	b.Start()
	for _, core := range []*harness.Core{a, b} {
		s.awaitWarning(core, "core b lacks the ledger's key", true)
	}
	a.Stop()
	harness.Eventually(t, "b to say why it cannot lead", func() bool { return strings.Contains(b.Status().Problem, "this core has no key") })

	restart(a, next+old)
	s.roles()
	harness.Eventually(t, "a to hear of b", func() bool { return strings.Count(a.Must("cluster"), "follower") == 1 })
	requireRefused(t, a.Spawn("ledger", "rekey"), "core b lacks the new key")
	restart(b, next+old)
	harness.Eventually(t, "the rekey", func() bool { return b.Run("ledger", "rekey").Code == 0 })
	a.Stop()
	restart(b, next)
	b.AwaitSteady("web")
	requireRunning(t, s.lab, "v1", "hush-first", 3)
}
