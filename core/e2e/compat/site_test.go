//go:build compat

package compat_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/etcdtest"
)

const cluster = "demo"

const cloudFile = `
cluster "demo" {}

instance "mock" "lab" {
  dir           = "cloud"
  poll_interval = "500ms"
  boot_time     = "200ms"
  stop_time     = "100ms"
  broken_images = ["broken"]
}
`

const sharingFile = `
variable "gossip" {}

elector "etcd" {
  endpoints = [%q]
  ttl       = "30s"
}

state "gossip" {
  bind = var.gossip
  join = ["%s"]
}
`

// A hook fails while its point is held, for the group or for one member, and otherwise records that it ran.
const hookScript = `#!/bin/sh
if [ -e "held/$REMUDA_GROUP.$1" ] || [ -e "held/$REMUDA_GROUP.$1.$REMUDA_MEMBER" ]; then
  exit 1
fi
echo "$REMUDA_GROUP $1 $REMUDA_INSTANCE_ID" >> hooks.log
`

const hooks = `
dynamic "hook" {
  for_each = ["before_create", "after_healthy", "before_destroy", "after_destroy"]
  labels   = [hook.value]
  content { command = ["./hook.sh", hook.value] }
}`

// site is a lab with a mock cloud and both versions. Each group has a file of its own, NAME.hcl.
type site struct {
	*harness.Lab
	t               *testing.T
	cloud           harness.Cloud
	released, today build
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{t: t, released: released(t), today: today(t), Lab: harness.New(t)}
	s.cloud = s.Cloud("cloud")
	s.Env = []string{"REMUDA_TOKEN=shared-by-the-cores"}
	s.Write("cloud.hcl", cloudFile)
	s.Write("hook.sh", hookScript)
	return s
}

// share puts cores on one new etcd, with gossip between them.
func (s *site) share(cores ...*core) {
	s.t.Helper()
	var addresses []string
	for _, c := range cores {
		address := harness.FreeAddress(s.t)
		c.Env, addresses = []string{"REMUDA_VAR_gossip=" + address}, append(addresses, address)
	}
	s.Write("sharing.hcl", fmt.Sprintf(sharingFile, etcdtest.Start(s.t).Endpoint, strings.Join(addresses, `", "`)))
}

// group writes a group's file. Its body names no provider if it is to use the mock.
func (s *site) group(name, body string) {
	s.t.Helper()
	if !strings.Contains(body, "provider") {
		body = "provider = instance.mock.lab\n" + body
	}
	s.Write(name+".hcl", fmt.Sprintf("group %q {\n%s\n}\n", name, body))
}

func scaler(size int, blocks ...string) string {
	return fmt.Sprintf("size = %d\ntemplate { image = \"v1\" }\n%s", size, strings.Join(blocks, "\n"))
}

func quorum(blocks ...string) string {
	return "members = [\"a\", \"b\", \"c\"]\ntemplate { image = \"v1\" }\n" + strings.Join(blocks, "\n")
}

// hold makes a group's hook fail until releaseHooks. A point may end in .MEMBER.
func (s *site) hold(group, point string) { s.Write("held/"+group+"."+point, "") }

func (s *site) releaseHooks() { require.NoError(s.t, os.RemoveAll(s.Path("held"))) }

// hookRuns counts the times that a hook has succeeded for an instance.
func (s *site) hookRuns(group, point, id string) int {
	return strings.Count(s.Read("hooks.log"), fmt.Sprintln(group, point, id))
}

// verdict judges all that has happened in the site's mock clouds.
func (s *site) verdict() harness.Verdict {
	return harness.Merge(s.cloud.Journal(), s.Cloud("slow-cloud").Journal()).Judge(cluster, time.Time{})
}

// live returns the IDs of a group's instances, oldest first.
func (s *site) live(group string) []string { return s.verdict().Group(group).IDs() }

// images counts live instances by their image.
type images map[string]int

// outcome is all that may have been done to a group since the test began.
type outcome struct {
	creates, destroys int
	images            images
	limits            harness.Limits
}

func (s *site) expect(group string, want outcome) {
	s.t.Helper()
	verdict := s.verdict().Check(s.t, group, want.limits)
	got := outcome{creates: verdict.Creates, destroys: verdict.Destroys, images: images{}, limits: want.limits}
	for _, machine := range verdict.Live {
		got.images[machine.Template.Image]++
	}
	assert.Equal(s.t, want, got, "what the cloud saw of group %s", group)
}
