package release_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const (
	patroniExample = "examples/hcl/patroni"
	postgresBin    = "/usr/lib/postgresql/15/bin"
)

// database is the Patroni example, on free ports. It is judged by asking PostgreSQL.
type database struct {
	t        *testing.T
	lab      *harness.Lab
	readme   *harness.Readme
	basePort int
}

var databaseMembers = []int{0, 1, 2}

func newDatabase(t *testing.T) *database {
	t.Helper()
	testbin.Need(t, "curl", "patroni", "psql", postgresBin+"/postgres")
	testbin.Etcd(t)
	d := &database{t: t, lab: harness.New(t), basePort: harness.FreePorts(t, 8)}
	var ports []string
	for _, member := range databaseMembers {
		ports = append(ports, strconv.Itoa(15432+member), strconv.Itoa(d.basePort+member))
	}
	d.readme = d.lab.Readme(patroniExample, ports...)
	// Under root, the user postgres has to reach the example, as it can in a checkout.
	for dir := d.lab.Path(patroniExample); dir != filepath.Dir(filepath.Dir(d.lab.Dir)); dir = filepath.Dir(dir) {
		require.NoError(t, os.Chmod(dir, 0o755))
	}
	return d
}

// start runs the core. PostgreSQL leaves the family of processes that the lab kills, so its members end gently.
func (d *database) start() *harness.Core {
	d.t.Helper()
	core := d.readme.Start()
	d.t.Cleanup(func() {
		if !core.Exited() {
			core.Stop()
		}
		for _, pid := range d.lab.InstancePIDs() {
			_ = syscall.Kill(-pid, syscall.SIGTERM) // it may just have exited
		}
		harness.Eventually(d.t, "the members to end", func() bool { return len(d.lab.InstancePIDs()) == 0 })
	})
	return core
}

// psql returns the rows that a script printed on the first of the members that suits, even if it then failed.
func (d *database) psql(ctx context.Context, members []int, suits, script string) ([]string, error) {
	hosts := lo.Map(members, func(member, _ int) string { return harness.Loopback(d.basePort + member) })
	url := "postgresql://postgres@" + strings.Join(hosts, ",") + "/postgres?target_session_attrs=" + suits
	cmd := exec.CommandContext(ctx, postgresBin+"/psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set", "ON_ERROR_STOP=1", url)
	var complaint strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(script), &complaint
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &complaint)
	}
	return strings.Fields(string(out)), err
}

// ask waits until a member answers a query.
func (d *database) ask(member int, query string) (rows []string) {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), harness.Patience)
	defer cancel()
	harness.Eventually(d.t, fmt.Sprintf("pg-%d to answer %s", member, query), func() bool {
		var err error
		rows, err = d.psql(ctx, []int{member}, "any", query)
		return err == nil
	})
	return rows
}

func (d *database) value(member int, query string) string {
	d.t.Helper()
	return strings.Join(d.ask(member, query), " ")
}

func (d *database) primary() int {
	d.t.Helper()
	primaries := lo.Filter(databaseMembers, func(member, _ int) bool { return d.value(member, "SELECT pg_is_in_recovery()") == "f" })
	require.Len(d.t, primaries, 1)
	return primaries[0]
}

// timeline counts the promotions, from 1.
func (d *database) timeline() string {
	d.t.Helper()
	return d.value(d.primary(), "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)::int")
}

func (d *database) started(member int) string {
	d.t.Helper()
	return d.value(member, "SELECT pg_postmaster_start_time()")
}

// write inserts rows on whichever member is the primary, until stop returns those whose commit was acknowledged.
func (d *database) write() (stop func() []string) {
	d.t.Helper()
	d.ask(d.primary(), "CREATE TABLE writes (id uuid DEFAULT gen_random_uuid(), port int DEFAULT inet_server_port())")
	ctx, cancel := context.WithTimeout(d.t.Context(), 10*time.Minute)
	var running sync.WaitGroup
	var committed []string
	running.Go(func() {
		for ctx.Err() == nil {
			rows, _ := d.psql(ctx, databaseMembers, "primary", `INSERT INTO writes DEFAULT VALUES RETURNING id \watch 0.01`)
			committed = append(committed, rows...)
			time.Sleep(100 * time.Millisecond)
		}
	})
	stop = func() []string {
		cancel()
		running.Wait()
		return committed
	}
	d.t.Cleanup(func() { stop() })
	return stop
}

// cutOff leaves a replica far behind. The other streams on, but no replica can connect afresh.
func (d *database) cutOff(primary, replica int) {
	d.t.Helper()
	harness.Eventually(d.t, "both replicas to stream", func() bool {
		return d.value(primary, "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'") == "2"
	})
	d.ask(primary, fmt.Sprintf(`
		ALTER ROLE replicator NOLOGIN;
		SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_replication WHERE application_name = 'pg-%d';
		CREATE TABLE ballast AS SELECT generate_series(1, 50000)`, replica))
}

func TestThePatroniExampleSwitchesOverOnceAndLosesNoRow(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	core := d.start()
	d.readme.Next("wait pg").Must()
	d.readme.Next("CREATE TABLE").Must()
	require.Equal(t, "1", d.timeline())
	old := d.primary()
	lagging, other := (old+1)%3, (old+2)%3
	stop := d.write()

	d.cutOff(old, lagging)
	core.AwaitPhase("pg", fleet.Converging, "not ready")
	oldStart, otherStart := d.started(old), d.started(other)
	apply := d.readme.Next("shared_buffers_mb=64")
	harness.Eventually(t, "the lagging replica to be up for well over min_healthy_time", func() bool {
		return d.value(lagging, "SELECT current_setting('shared_buffers'), now() - pg_postmaster_start_time() > '6s'") == "64MB|t"
	})
	require.Equal(t, oldStart, d.started(old), "the rollout should wait for the replica to catch up")
	require.Equal(t, otherStart, d.started(other), "the rollout should wait for the replica to catch up")
	d.ask(old, "ALTER ROLE replicator LOGIN")
	apply.Must()

	primary := d.primary()
	assert.NotEqual(t, old, primary)
	assert.Equal(t, "2", d.timeline(), "there should have been one promotion")
	harness.Eventually(t, "writes on both primaries", func() bool { return d.value(primary, "SELECT count(DISTINCT port) FROM writes") == "2" })
	committed := stop()
	require.Greater(t, len(committed), 100)
	t.Logf("%d rows", len(committed))
	end := d.value(primary, "SELECT pg_current_wal_lsn()")
	for _, member := range databaseMembers {
		harness.Eventually(t, "the last row to be replayed", func() bool {
			return member == primary || d.value(member, "SELECT pg_last_wal_replay_lsn() >= '"+end+"'") == "t"
		})
		assert.Empty(t, lo.Without(committed, d.ask(member, "SELECT id FROM writes")...), "pg-%d lost committed rows", member)
		assert.Equal(t, "64MB", d.value(member, "SHOW shared_buffers"))
	}
	// A primary that is merely stopped is also succeeded once, so ask Patroni's log how this one went.
	logs, err := filepath.Glob(d.lab.Path(patroniExample + "/run/logs/*"))
	require.NoError(t, err)
	assert.Equal(t, 1, lo.CountBy(logs, func(path string) bool {
		return strings.Contains(d.lab.Read(strings.TrimPrefix(path, d.lab.Dir)), "Demoting self (graceful)")
	}), "one member should have been switched over from")

	assert.Regexp(t, fmt.Sprintf(`hello +\| 64MB +\| +%d`, d.basePort+primary), d.readme.Next("FROM notes").Must())
	d.readme.Next("destroy pg").Must()
	d.readme.Next("destroy store").Must()
	d.readme.Finished()
	assert.Empty(t, d.lab.InstancePIDs())
	_, err = d.psql(t.Context(), databaseMembers, "any", "SELECT 1")
	assert.Error(t, err, "PostgreSQL should have ended with Patroni")
}
