package rollout_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

func TestAMemberKeepsItsDataUntilItRetires(t *testing.T) {
	t.Parallel()
	s := newSite(t, "db", threeMembers+`
provider = instance.process.local
template { command = ["sh", "-c", "echo v1 >>$REMUDA_INSTANCE_DIR/lives; exec sleep 600"] }
`).settled()
	lives := func(path string, want ...string) {
		t.Helper()
		harness.Eventually(t, path+" to have a new life", func() bool { return len(strings.Fields(s.lab.Read(path))) >= len(want) })
		assert.Equal(t, want, strings.Fields(s.lab.Read(path)))
	}
	s.change("v1", "v2").Must()
	lives("run/members/demo/db/c/lives", "v1", "v2")

	s.change(`"b", "c"]`, `"b"]`).Must()
	s.change(`"b"]`, `"b", "c"]`).Must()
	lives("run/members/demo/db/c/lives", "v2")

	setAside, err := filepath.Glob(s.lab.Path("run/retired/demo/db/c-*"))
	require.NoError(t, err)
	require.Len(t, setAside, 1)
	lives("run/retired/demo/db/"+filepath.Base(setAside[0])+"/lives", "v1", "v2")
}

func TestRestartReplacesEveryInstanceOnce(t *testing.T) {
	t.Parallel()
	s := quorum(t)
	s.Must("rollout", "restart", "db", "--yes", "--wait")
	assert.Equal(t, []string{"-a", "+a", "-b", "+b", "-c", "+c"}, s.steps()[3:])
	s.check(quorumOfThree)

	// The file has not changed, so applying it must not take the restart back.
	s.Must("plan", "--detailed-exitcode")
	s.Must("apply", "--yes", "--wait")
	assert.Len(t, s.steps(), 9)
}
