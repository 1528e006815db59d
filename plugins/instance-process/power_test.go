package process

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func warming(token, script string) instance.Launch[Template] {
	launch := scaler(token, 1, script)
	launch.Tags[instance.TagWarming] = "true"
	return launch
}

func (r rig) must(method string, ids ...string) {
	r.t.Helper()
	require.NoError(r.t, call(r.provider, method, ids))
}

func (r rig) awaitLog(id, want string) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		output, err := r.Logs(r.t.Context(), id)
		require.NoError(t, err)
		require.Equal(t, want, string(output))
	}, patience, tick)
}

func isSuspended(pid int) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return strings.Contains(string(state), "T")
}

func TestAPoweredOffInstanceKeepsItsPlaceAndStopsWarming(t *testing.T) {
	r := newRig(t)
	launch := warming("a", `trap 'echo bye; exit' TERM; cd "$REMUDA_INSTANCE_DIR"; test -e "$REMUDA_WARMING_FILE" && echo file
		sleep 600 & echo "$REMUDA_PORT $KEY [$REMUDA_WARMING] [$(ls)]"; : >kept; wait`)
	launch.Template.Env = map[string]string{"KEY": "hunter2"}
	i := r.await(r.create(launch).ID, instance.Running)
	first := fmt.Sprintf("file\n%d hunter2 [true] []\n", i.Port)
	r.awaitLog(i.ID, first)
	r.must("PowerOff", i.ID)
	require.Equal(t, "powered off", r.await(i.ID, instance.Stopped).Detail)
	table, err := os.ReadFile(r.store.path)
	require.NoError(t, err)
	require.Contains(t, string(table), `"version":2`)
	require.NotContains(t, string(table), "hunter2")

	require.NoError(t, r.Close())
	r = openRig(t, r.dir)
	rival := member("b", "a", "true")
	rival.Template.Port = i.Port
	r.refuses(rival, sdk.Busy, i.ID)
	squatter, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(i.Port))
	require.NoError(t, err)
	require.Equal(t, sdk.NoCapacity, sdk.ClassOf(r.PowerOn(t.Context(), []string{i.ID})))
	require.NoError(t, squatter.Close())

	r.must("PowerOn", i.ID)
	r.awaitLog(i.ID, fmt.Sprintf("%sbye\n%d hunter2 [] [kept]\n", first, i.Port))
	require.Equal(t, i.LaunchedAt, r.await(i.ID, instance.Running).LaunchedAt)
	table, err = os.ReadFile(r.store.path)
	require.NoError(t, err)
	require.Contains(t, string(table), `"version":1`, "a released plugin can read it again")

	recipe := filepath.Join(r.dir, recipeFolder, i.ID+".json")
	info, err := os.Stat(recipe)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	r.destroy(i.ID)
	require.NoFileExists(t, recipe)
}

func TestASuspendedGroupResumesAndSeesThatItIsTaken(t *testing.T) {
	r := newRig(t)
	i := r.create(warming("a", `(while test -e "$REMUDA_WARMING_FILE"; do sleep 0.01; done; echo taken) & echo $! >child; exec sleep 600`))
	child := r.readPID("child")
	r.must("Suspend", i.ID)
	require.Equal(t, "suspended", r.await(i.ID, instance.Stopped).Detail)
	leader := r.pidOf(i.ID)
	require.Eventually(t, func() bool { return isSuspended(leader) }, patience, tick)
	r.awaitLog(i.ID, "")
	require.True(t, isRunning(t, child))

	r.must("PowerOn", i.ID)
	r.awaitLog(i.ID, "taken\n")
	require.Equal(t, leader, r.pidOf(i.ID))
	require.False(t, isSuspended(leader))
}

func (r rig) pidOf(id string) (pid int) {
	require.NoError(r.t, r.transact(r.t.Context(), func() error {
		pid = r.store.find(id).PID
		return nil
	}))
	return pid
}

func TestAnInstanceThatDiesSuspendedIsBootedInstead(t *testing.T) {
	r := newRig(t)
	i := r.create(scaler("a", 1, "echo up; exec sleep 600"))
	r.awaitLog(i.ID, "up\n")
	r.must("Suspend", i.ID)
	require.NoError(t, syscall.Kill(r.pidOf(i.ID), syscall.SIGKILL))
	require.Eventually(t, func() bool { return strings.HasPrefix(r.list(i.ID)[0].Detail, "signal: killed") }, patience, tick)
	r.must("PowerOn", i.ID)
	r.awaitLog(i.ID, "up\nup\n")
}

func TestARebootEndsAHungGroupAndIsNeverAStop(t *testing.T) {
	r := newRig(t)
	i := r.create(scaler("a", 1, `trap '' TERM; sleep 600 & echo $! >child; echo up; wait`))
	r.awaitLog(i.ID, "up\n")
	r.await(i.ID, instance.Running)
	child, events := r.readPID("child"), r.watch()
	r.must("Reboot", i.ID)
	require.False(t, isRunning(t, child))
	require.Equal(t, instance.Pending, (<-events).State)
	require.Equal(t, instance.Running, (<-events).State)
	r.awaitLog(i.ID, "up\nup\n")
}

func TestDestroyWinsOverAnyOtherCall(t *testing.T) {
	r := newRig(t)
	for _, goal := range []goal{goalOff, goalSuspend, goalRestart} {
		i := r.create(scaler(string(goal), 1, `trap '' TERM; echo up; exec sleep 600`))
		r.awaitLog(i.ID, "up\n")
		pid := r.pidOf(i.ID)
		// Reboot itself would wait for the process, which is given until the test kills it.
		require.NoError(t, r.transact(t.Context(), func() error {
			record := r.store.find(i.ID)
			record.StopTimeout = patience
			r.setGoal(record, goal, map[bool]instance.State{true: instance.Pending, false: instance.Stopping}[goal == goalRestart])
			return nil
		}))
		if goal == goalOff {
			require.Equal(t, sdk.Busy, sdk.ClassOf(r.PowerOn(t.Context(), []string{i.ID})))
		}
		require.NoError(t, r.Destroy(t.Context(), []string{i.ID}))
		for _, method := range []string{"PowerOff", "Suspend", "PowerOn", "Reboot"} {
			r.must(method, i.ID)
		}
		require.False(t, isSuspended(pid), "it could not act on SIGTERM")
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		r.await(i.ID, instance.Gone)
		r.awaitLog(i.ID, "up\n")
	}
}

func TestWhatCannotStartAgainSaysWhy(t *testing.T) {
	r := newRig(t)
	program := filepath.Join(r.dir, "serve")
	shell, err := exec.LookPath("sh")
	require.NoError(t, err)
	require.NoError(t, os.Symlink(shell, program))
	launch := scaler("a", 2, "echo up; exec sleep 600")
	launch.Template.Command[0] = "./serve"
	r.create(launch)
	uninstalled, released := r.list()[0].ID, r.list()[1].ID
	r.awaitLog(uninstalled, "up\n")

	require.NoError(t, os.Remove(filepath.Join(r.dir, recipeFolder, released+".json")))
	pid := r.pidOf(uninstalled)
	for _, method := range []string{"PowerOff", "Reboot"} {
		err := call(r.provider, method, []string{uninstalled, released})
		require.ErrorContains(t, err, "kept no command")
		require.Equal(t, sdk.Invalid, sdk.ClassOf(err))
	}
	r.await(uninstalled, instance.Running)
	require.Equal(t, pid, r.pidOf(uninstalled))

	require.NoError(t, os.Remove(program))
	r.must("Reboot", uninstalled)
	require.Contains(t, r.await(uninstalled, instance.Stopped).Detail, "cannot start again")
}

func TestPowerSurvivesThePluginsDeathAtAnyMoment(t *testing.T) {
	r := newRig(t)
	r.create(scaler("a", 3, `echo $$ >>ran; exec sleep 600`))
	var ids []string
	for _, i := range r.list() {
		ids = append(ids, i.ID)
	}
	require.NoError(t, r.Close()) // Its patrol would do the dying plugin's work.

	for round := range 8 {
		for _, step := range []struct {
			method string
			leaves instance.State
		}{
			{"PowerOff", instance.Stopped}, {"PowerOn", instance.Running}, {"Suspend", instance.Stopped}, {"PowerOn", instance.Running}, {"Reboot", instance.Running},
		} {
			dieCalling(t, r.dir, round, append([]string{step.method}, ids...)...)
			successor := openRig(t, r.dir)
			if step.method != "Reboot" { // That is not repeated, and happens once or not at all.
				successor.must(step.method, ids...)
			}
			var recorded []int
			for _, id := range ids {
				if successor.await(id, step.leaves); step.method != "PowerOff" {
					recorded = append(recorded, successor.pidOf(id))
				}
			}
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				var running []int
				for line := range strings.FieldsSeq(r.read("ran")) {
					if pid, _ := strconv.Atoi(line); isRunning(t, pid) {
						running = append(running, pid)
						require.Equal(c, step.method == "Suspend", isSuspended(pid))
					}
				}
				require.ElementsMatch(c, recorded, running)
			}, patience, tick, "round %d of %s", round, step.method)
			require.NoError(t, successor.Close())
		}
	}
}

func TestARestartThatIsNotRecordedNeverRuns(t *testing.T) {
	r := newRig(t)
	i := r.create(scaler("a", 1, "echo up; exec sleep 600"))
	r.awaitLog(i.ID, "up\n")
	r.must("PowerOff", i.ID)
	r.await(i.ID, instance.Stopped)
	require.NoError(t, r.Close())

	unsaved := *r.store.find(i.ID)
	gate, err := r.startAgain(&unsaved)
	require.NoError(t, err)
	require.NoError(t, gate.Close())
	require.Eventually(t, func() bool { return !isRunning(t, unsaved.PID) }, patience, tick)
	r.awaitLog(i.ID, "up\n")
}

func TestTheCommandOfAnUnrecordedLaunchIsRemoved(t *testing.T) {
	r := newRig(t)
	kept := r.create(scaler("a", 1, "true"))
	stray := (&record{ID: newID()}).recipeFile(r.dir)
	require.NoError(t, writePrivate(stray, nil))
	openRig(t, r.dir)
	require.NoFileExists(t, stray)
	require.FileExists(t, (&record{ID: kept.ID}).recipeFile(r.dir))
}
