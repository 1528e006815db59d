package observe_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const legacyBlock = `
registry "legacy" {
  provider = instance.mock.lab
  match    = "^old-"
  resources {
    cpus      = 2
    memory_mb = 4096
  }
}`

// awaitNodes waits until the registry holds exactly these nodes, each given as "name health".
func awaitNodes(t *testing.T, core *harness.Core, want ...string) (nodes []fleet.Node) {
	t.Helper()
	harness.Eventually(t, "the nodes "+strings.Join(want, ", "), func() bool {
		var err error
		nodes, err = core.API.Nodes(t.Context())
		require.NoError(t, err)
		return slices.EqualFunc(nodes, want, func(node fleet.Node, want string) bool { return node.Name+" "+string(node.Health) == want })
	})
	return nodes
}

func TestARegistryBlockFollowsItsProvider(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "dig")
	lab, core := startMock(t, "fail_rate = 0", legacyBlock)
	cloud := lab.Cloud("cloud")
	cloud.AwaitLists(1)
	mail := cloud.Hand("add", "--name", "old-mail", "--address", "127.1.0.1")
	cloud.Hand("add", "--name", "new-mail")
	wiki := cloud.Hand("add", "--name", "old-wiki", "--address", "127.1.0.2")
	assert.Equal(t, fleet.Node{
		ID: mail, Name: "old-mail", Group: "legacy", Address: "127.1.0.1", Health: fleet.Healthy,
		CPUs: 2, MemoryMB: 4096, Provider: "mock.lab", InService: true,
	}, awaitNodes(t, core, "old-mail healthy", "old-wiki healthy")[0])
	assert.Equal(t, []string{"127.1.0.1", "127.1.0.2"}, dig(t, lab, core, "legacy.demo.remuda"))

	cloud.Hand("impair", wiki)
	awaitNodes(t, core, "old-mail healthy", "old-wiki unhealthy")
	assert.Equal(t, []string{"127.1.0.1"}, dig(t, lab, core, "legacy.demo.remuda"))
	assert.Equal(t, []string{"127.1.0.2"}, dig(t, lab, core, "old-wiki.legacy.demo.remuda"))

	cloud.Hand("kill", wiki)
	awaitNodes(t, core, "old-mail healthy")

	lab.Edit("main.hcl", "fail_rate = 0", "fail_rate = 1")
	core.Restart()
	cloud.Hand("kill", mail)
	core.AwaitLog("its nodes stay as they are")
	cloud.AwaitLists(5)
	awaitNodes(t, core, "old-mail healthy")
	assert.Regexp(t, `remuda_provider_errors_total\{class="unknown",method="List",provider="mock.lab"\} [1-9]`, get(t, core, "/metrics"))

	lab.Edit("main.hcl", "fail_rate = 1", "fail_rate = 0")
	core.Restart()
	awaitNodes(t, core)
	assert.Zero(t, cloud.Judge("demo").Calls["Destroy"])
}

func TestANameCannotAddALine(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "dig", "ansible-inventory")
	lab, core := startMock(t, "", legacyBlock)
	lab.Cloud("cloud").AwaitLists(1)
	const name = "old-a\n127.9.9.9 bank.example\n[all:vars]"
	lab.Cloud("cloud").Hand("add", "--name", name, "--address", "127.1.0.1")
	awaitNodes(t, core, name+" healthy")

	const label = "old-a-127-9-9-9-bank-example-all-vars"
	assert.Equal(t, "127.1.0.1\t"+label+".legacy.demo.remuda "+label+"\n", core.Must("nodes", "--format", "hosts"))
	assert.Equal(t, []string{"127.1.0.1"}, dig(t, lab, core, label+".legacy.demo.remuda"))
	assert.Equal(t, map[string][]string{"legacy": {"old-a-127.9.9.9-bank.example-all-vars"}}, inventory(t, lab, core))
}
