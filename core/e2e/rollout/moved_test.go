package rollout_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

func TestRenamedMembersKeepTheirData(t *testing.T) {
	t.Parallel()
	const body = threeMembers + `
provider = instance.process.local
template { command = ["sh", "-c", "echo v1 >>$REMUDA_INSTANCE_DIR/lives; exec sleep 600"] }
health {
  command  = ["sh", "-c", "echo $REMUDA_GROUP >>probed"]
  interval = "200ms"
}
`
	s := newSite(t, "db", body).settled()
	lives := func(path string, want ...string) {
		t.Helper()
		harness.Eventually(t, path+" to have a new life", func() bool { return len(strings.Fields(s.lab.Read(path))) >= len(want) })
		assert.Equal(t, want, strings.Fields(s.lab.Read(path)))
	}

	s.lab.Edit("group.hcl", `group "db"`, `group "store"`)
	exits(t, s.Spawn("plan", "--prune"), 0, "from = group.db and to = group.store", "Data: instance.process.local sets aside")
	s.lab.Write("moved.hcl", "moved {\nfrom = group.db\nto = group.store\n}\n")
	s.Must("plan", "--prune", "--out", "rename.plan")
	exits(t, s.Spawn("apply", "rename.plan", "--wait"), 0, "store (quorum): rename from db\n", "Instances: none affected")
	harness.Eventually(t, "probes to be told the new name", func() bool { return slices.Contains(strings.Fields(s.lab.Read("probed")), "store") })
	s.Must("logs", "store", "a")
	assert.Contains(t, s.Must("audit", "store"), "rename db to store")

	s.lab.Write("moved.hcl", "")
	s.Kill()
	s.Start()
	s.change("v1", "v2").Must()
	lives("run/members/demo/db/c/lives", "v1", "v2")

	s.lab.Write("second.hcl", `group "db" {`+"\n"+strings.ReplaceAll(body, "v1", "other")+"}\n")
	s.Must("apply", "--yes", "--wait")
	lives("run/members/demo/"+s.Group("db").Tag+"/c/lives", "other")
	s.Must("destroy", "db", "--yes", "--wait")
	lives("run/members/demo/db/c/lives", "v1", "v2")

	s.Must("destroy", "store", "--yes", "--wait")
	setAside, err := filepath.Glob(s.lab.Path("run/retired/demo/db/c-*"))
	require.NoError(t, err)
	require.Len(t, setAside, 1)
	lives("run/retired/demo/db/"+filepath.Base(setAside[0])+"/lives", "v1", "v2")
}

func TestAnotherEnvironmentsFilesAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, "web", mockTemplate+"size = 1")
	s.lab.Edit("wiring.hcl", `cluster "demo" {}`, `variable "env" { default = "prod" }`+"\n"+`cluster "demo" { name = "shop-${var.env}" }`)
	s.settled()
	s.lab.Edit("group.hcl", "size = 1", "size = 2")
	exits(t, s.Spawn("plan", "--var", "env=staging"), 1, `for cluster "shop-staging", and this core runs "shop-prod"`)
	exits(t, s.Spawn("apply", "--yes", "--var", "env=staging"), 1, `for cluster "shop-staging"`)
	assert.Equal(t, 1, s.Group("web").Desired)

	s.lab.Edit("wiring.hcl", `cluster "demo" { name = "shop-${var.env}" }`, `cluster "other" {}`)
	exits(t, s.Spawn("apply", "--yes", "--wait"), 0, "the wiring differs")
	assert.Len(t, s.cloud.Judge("shop-prod").Group("web").Live, 2)
}
