package process

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/remuda/remuda/sdk/instance"
)

const (
	crashingDir = "CRASHING_PLUGIN_DIR"
	signIn      = `echo "$REMUDA_INSTANCE_ID" >>ran; exec sleep 600`
)

// TestMain lets the test binary stand in for a plugin process that makes one call and awaits its death.
func TestMain(m *testing.M) {
	dir := os.Getenv(crashingDir)
	if dir == "" {
		os.Exit(m.Run())
	}
	p, err := newProvider(dir)
	if err == nil {
		fmt.Println("calling")
		err = call(p.(*provider), os.Args[1], os.Args[2:])
	}
	fmt.Println("called", err)
	time.Sleep(patience)
}

// call takes a token for Create, and IDs for any other method.
func call(p *provider, method string, args []string) error {
	if method == "Create" {
		_, err := p.Create(context.Background(), scaler(args[0], 3, signIn))
		return err
	}
	return map[string]func(context.Context, []string) error{
		"PowerOff": p.PowerOff, "PowerOn": p.PowerOn, "Suspend": p.Suspend, "Reboot": p.Reboot,
	}[method](context.Background(), args)
}

// dieCalling kills a plugin process in the middle of a call, later with each round.
func dieCalling(t *testing.T, dir string, round int, methodAndArgs ...string) {
	self, err := os.Executable()
	require.NoError(t, err)
	plugin := exec.Command(self, methodAndArgs...)
	plugin.Env = append(os.Environ(), crashingDir+"="+dir)
	out, err := plugin.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, plugin.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	time.Sleep(time.Duration(round*round) * 300 * time.Microsecond) // This only picks the moment.
	require.NoError(t, plugin.Process.Kill())
	require.Error(t, plugin.Wait())
}

func TestALaunchSurvivesThePluginsDeathAtAnyMoment(t *testing.T) {
	r := newRig(t)
	const rounds = 12
	for round := range rounds {
		token := strconv.Itoa(round)
		dieCalling(t, r.dir, round, "Create", token)
		r.create(scaler(token, 3, signIn))
	}

	var recorded []string
	for _, i := range r.list() {
		recorded = append(recorded, r.await(i.ID, instance.Running).ID)
	}
	require.Len(t, recorded, 3*rounds)
	require.Eventually(t, func() bool { return len(strings.Fields(r.read("ran"))) >= len(recorded) }, patience, tick)
	require.ElementsMatch(t, recorded, strings.Fields(r.read("ran")))
}

func TestAnAbandonedGateOpensOnlyForARecord(t *testing.T) {
	table, err := filepath.Abs("testdata/instances-v1.json")
	require.NoError(t, err)
	for id, want := range map[string]string{"p-0a1b2c3d4e5f": "ran\n", "p-ffffffffffff": ""} {
		gate := exec.Command("/bin/sh", "-c", gateScript, table, id, "/bin/echo", "ran")
		gate.Env = []string{"PATH=/nowhere"}
		out, _ := gate.Output()
		require.Equal(t, want, string(out))
	}
}

func TestProvidersThatShareAFolderHonourOneToken(t *testing.T) {
	first := newRig(t)
	var calls errgroup.Group
	for range 4 {
		r := openRig(t, first.dir)
		calls.Go(func() error {
			_, err := r.Create(t.Context(), scaler("a", 3, "exec sleep 600"))
			return err
		})
	}
	require.NoError(t, calls.Wait())
	require.Len(t, first.list(), 3)
}

func (r rig) readPID(path string) int {
	pid, err := strconv.Atoi(r.read(path))
	require.NoError(r.t, err)
	return pid
}

func isRunning(t *testing.T, pid int) bool {
	found, err := inspect(pid)
	require.NoError(t, err)
	return found.running
}

func TestASuccessorNoticesAnExitThatNobodyReaps(t *testing.T) {
	r := newRig(t)
	r.create(scaler("a", 1, "echo $$ >pid; exec sleep 600"))
	require.NoError(t, r.Close())
	events := openRig(t, r.dir).watch()
	require.NoError(t, syscall.Kill(r.readPID("pid"), syscall.SIGKILL))
	require.Contains(t, until(events, instance.Stopped).Detail, "exited; see ")
}

func TestASuccessorFinishesAStopOfTheWholeGroup(t *testing.T) {
	r := newRig(t)
	launch := scaler("a", 1, `trap 'echo term >term; exit' TERM; sh -c 'trap "" TERM; echo $$ >stubborn; exec sleep 600' & wait`)
	i := r.create(launch)
	stubborn := r.readPID("stubborn")
	asked := time.Now()
	require.NoError(t, r.Destroy(t.Context(), []string{i.ID}))
	require.NoError(t, r.Close())
	r.read("term")
	_, _ = syscall.Wait4(r.store.find(i.ID).PID, nil, 0, nil) // As init would, so that only the environment vouches for the group.

	openRig(t, r.dir).await(i.ID, instance.Gone)
	require.GreaterOrEqual(t, time.Since(asked), launch.Template.StopTimeout)
	require.False(t, isRunning(t, stubborn))
}

func sample(t *testing.T, replacements ...string) (dir string) {
	text, err := os.ReadFile("testdata/instances-v1.json")
	require.NoError(t, err)
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, tableName), []byte(strings.NewReplacer(replacements...).Replace(string(text))), 0o600))
	return dir
}

func TestARecycledPIDIsNeverSignalled(t *testing.T) {
	for name, script := range map[string]string{
		"a new leader":           "echo $$; exec sleep 600 >&-",
		"a group with no leader": "sleep 600 >&- & echo $!",
	} {
		t.Run(name, func(t *testing.T) {
			stranger := exec.Command("sh", "-c", script)
			stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			out, err := stranger.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, stranger.Start())
			var pid int
			_, err = fmt.Fscan(out, &pid)
			require.NoError(t, err)
			defer func() { require.NoError(t, syscall.Kill(pid, syscall.SIGKILL)) }()
			if pid != stranger.Process.Pid {
				require.NoError(t, stranger.Wait())
			}

			r := openRig(t, sample(t, "4242", strconv.Itoa(stranger.Process.Pid), `"stopped","exit":"exit status 2","ended":true`, `"running"`))
			i := r.list()[0]
			require.Equal(t, instance.Stopped, i.State)
			r.destroy(i.ID)
			require.True(t, isRunning(t, pid))
		})
	}
}

func TestFormat1IsRead(t *testing.T) {
	r := openRig(t, sample(t))
	require.Equal(t, []instance.Instance{{
		ID: "p-0a1b2c3d4e5f", Name: "p-0a1b2c3d4e5f", Address: "127.0.0.1", Port: 20001,
		State: instance.Stopped, Detail: "exit status 2; see " + r.dir + "/logs/p-0a1b2c3d4e5f.log",
		Tags: map[string]string{instance.TagMember: "a"}, LaunchedAt: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC),
	}}, r.list())
	require.Equal(t, instance.Gone, r.create(scaler("t2", 1, "true")).State)
}

func TestAnUnreadableTableIsRefusedAndKept(t *testing.T) {
	for _, test := range []struct{ old, spoilt, want string }{
		{`"version":1`, `"version":3`, "upgrade the plugin"},
		{`"pid":4243`, `"pid":0`, "damaged"},
		{`"ports"`, `ports`, "damaged"},
	} {
		dir := sample(t, test.old, test.spoilt)
		_, err := newProvider(dir)
		require.ErrorContains(t, err, test.want)
		text, err := os.ReadFile(filepath.Join(dir, tableName))
		require.NoError(t, err)
		require.True(t, bytes.Contains(text, []byte(test.spoilt)))
	}
}

func TestDeletingTheTableLosesNoProcess(t *testing.T) {
	r := newRig(t)
	i := r.create(scaler("a", 1, "exec sleep 600"))
	require.NoError(t, os.Remove(filepath.Join(r.dir, tableName)))
	require.Len(t, r.list(i.ID), 1)
	require.Len(t, openRig(t, r.dir).list(i.ID), 1)
}
