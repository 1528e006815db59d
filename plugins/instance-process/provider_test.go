package process

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/instance"
)

func TestConformance(t *testing.T) {
	suite := conformance.NewInstanceSuite(t, New, conformance.Values{"dir": newRig(t).dir}, conformance.Values{"command": []string{"sleep", "600"}})
	suite.MaxInstances = 8
	suite.Test(t)
}

func TestAnInstanceGetsItsVariablesAndNothingPrivate(t *testing.T) {
	for _, name := range []string{"REMUDA_TOKEN", "REMUDA_VAR_key", "REMUDA_PLUGIN", "PLUGIN_CLIENT_CERT"} {
		t.Setenv(name, "secret")
	}
	inherited, err := syscall.Dup(syscall.Stdin)
	require.NoError(t, err)
	defer syscall.Close(inherited)
	r := newRig(t)
	script := fmt.Sprintf("#!/bin/sh\ntest -e /dev/fd/%d && echo leak\n", inherited) +
		`echo "$1|$2|$DATA|$REMUDA_MEMBER|$REMUDA_INSTANCE_ID|$REMUDA_TOKEN$REMUDA_VAR_key$REMUDA_PLUGIN$PLUGIN_CLIENT_CERT|$(pwd -P)"`
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "my script"), []byte(script), 0o755))

	launch := member("a", "db-0", "")
	launch.Template.Command = []string{"./my script", "$(REMUDA_ADDRESS):$(REMUDA_PORT)", "$(id); $HOME *"}
	launch.Template.Env = map[string]string{"DATA": "$(REMUDA_INSTANCE_DIR)/data"}
	i := r.create(launch)
	require.Equal(t,
		fmt.Sprintf("127.0.0.1:%d|$(id); $HOME *|%s/members/c/db/db-0/data|db-0|%s||%[2]s", i.Port, r.dir, i.ID),
		r.read("logs/"+i.ID+".log"))
}

func TestAnExitIsAnEventAndStaysListed(t *testing.T) {
	r := newRig(t)
	events := r.watch()
	i := r.create(scaler("a", 1, "exit 2"))
	require.Equal(t, instance.Pending, i.State)
	require.Equal(t, "exit status 2; see "+r.dir+"/logs/"+i.ID+".log", until(events, instance.Stopped).Detail)
	require.Equal(t, instance.Stopped, r.list()[0].State)
	require.NoError(t, r.Destroy(t.Context(), []string{i.ID, "unknown"}))
	until(events, instance.Gone)

	again := r.create(scaler("a", 1, "exit 2"))
	require.Equal(t, []any{i.ID, instance.Gone}, []any{again.ID, again.State})
}

func TestAnExitQuotesTheLastWholeLineOfTheLog(t *testing.T) {
	r := newRig(t)
	for script, ending := range map[string]string{
		`seq 1000; printf 'port in use\r\n\n' >&2`: ", which ends: port in use",
		`printf 'caf\351'`:                         ", which ends: caf\uFFFD",
		`echo first; printf '%0600d\n' 0`:          "",
	} {
		i := r.create(scaler(script, 1, script))
		require.Equal(t, "exit status 0; see "+r.dir+"/logs/"+i.ID+".log"+ending, r.await(i.ID, instance.Stopped).Detail)
	}
}

func TestAScriptFindsProgramsBesideThePlugin(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	r := newRig(t)
	i := r.create(scaler("a", 1, "command -v "+filepath.Base(self)))
	require.Equal(t, self, r.read("logs/"+i.ID+".log"))
}

func TestAnInstanceIsPendingUntilItSettles(t *testing.T) {
	r := newRig(t)
	i := r.await(r.create(scaler("a", 1, "exec sleep 600")).ID, instance.Running)
	require.GreaterOrEqual(t, time.Since(i.LaunchedAt), settleTime)
	require.NoError(t, r.Tag(t.Context(), i.ID, map[string]string{"team": "x"}))
	require.Equal(t, map[string]string{instance.TagCluster: "c", instance.TagGroup: "db", "team": "x"}, r.list()[0].Tags)
	require.NotContains(t, i.Tags, "team")
}

func TestAMemberKeepsItsFolderAndPortUntilItRetires(t *testing.T) {
	r := newRig(t)
	const script = `echo life >>"$REMUDA_INSTANCE_DIR/data"; grep -c life "$REMUDA_INSTANCE_DIR/data"; exec sleep 600`
	live := func(token string, lives int) instance.Instance {
		i := r.create(member(token, "../a", script))
		require.Equal(t, strconv.Itoa(lives), r.read("logs/"+i.ID+".log"))
		return i
	}
	first := live("1", 1)
	r.refuses(member("2", "../a", script), sdk.Busy, first.ID)
	require.Equal(t, sdk.Busy, sdk.ClassOf(r.Retire(t.Context(), "c", "db", "../a")))
	r.destroy(first.ID)

	r = openRig(t, r.dir)
	second := live("2", 2)
	require.Equal(t, first.Port, second.Port)
	r.destroy(second.ID)
	for range 2 {
		require.NoError(t, r.Retire(t.Context(), "c", "db", "../a"))
	}
	kept, err := filepath.Glob(filepath.Join(r.dir, "retired/c/db/*/data"))
	require.NoError(t, err)
	require.Len(t, kept, 1)
	live("3", 1)
}

func TestPorts(t *testing.T) {
	r := newRig(t)
	other, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer other.Close()
	launch := member("a", "a", "exec sleep 600")
	launch.Template.Port = other.Addr().(*net.TCPAddr).Port
	r.refuses(launch, sdk.Busy, "another program")
	holder := r.create(scaler("b", 1, "exec sleep 600"))
	launch.Template.Port = holder.Port
	r.refuses(launch, sdk.Busy, holder.ID)

	// A port that is neither bound nor claimed is still its instance's.
	require.NoError(t, r.transact(t.Context(), func() error {
		r.store.Records[0].Port = firstPort
		return nil
	}))
	r.reserveAllPortsBut(firstPort)
	r.refuses(scaler("c", 1, "true"), sdk.NoCapacity, "no port")
}

func TestBadTemplatesAreInvalidAndStartNothing(t *testing.T) {
	r := newRig(t)
	for words, spoil := range map[string]func(*Template){
		"neither on PATH":        func(t *Template) { t.Command = []string{"remuda-no-such-program"} },
		"no such file":           func(t *Template) { t.Command = []string{"./missing"} },
		"start with a program":   func(t *Template) { t.Command = nil },
		"$(REMUDA_PROT) is none": func(t *Template) { t.Command[2] = "$(REMUDA_PROT)" },
		"NUL":                    func(t *Template) { t.Env = map[string]string{"A": "\x00"} },
		"not a name":             func(t *Template) { t.Env = map[string]string{"a=b": ""} },
		"set by Remuda":          func(t *Template) { t.Env = map[string]string{"REMUDA_PORT": "1"} },
		"65535":                  func(t *Template) { t.Port = 70000 },
		"cannot be shared":       func(t *Template) { t.Port = 7100 },
		"IP address":             func(t *Template) { t.Address = "somewhere" },
	} {
		launch := scaler("a", 2, "true")
		spoil(&launch.Template)
		r.refuses(launch, sdk.Invalid, words)
	}
	require.Empty(t, r.list())

	fixed := Template{Command: []string{"true"}, Address: "::1", Port: 7100}
	require.NoError(t, fixed.Validate(instance.Use{Member: "a"}))
	require.ErrorContains(t, fixed.Validate(instance.Use{}), "port: cannot be shared")
}

func TestWhatGoneInstancesLeaveIsBounded(t *testing.T) {
	r := newRig(t)
	r.destroy(r.create(member("m", "a", "true")).ID)
	for _, token := range []string{"a", "b"} {
		r.create(scaler(token, keptFiles/2+5, "true"))
	}
	for _, i := range r.list() {
		r.destroy(i.ID)
	}
	for _, folder := range []string{"logs", "instances"} {
		entries, err := os.ReadDir(filepath.Join(r.dir, folder))
		require.NoError(t, err)
		require.Len(t, entries, keptFiles)
	}
	require.DirExists(t, filepath.Join(r.dir, "members/c/db/a"))

	require.NoError(t, r.transact(t.Context(), func() error {
		for i := range keptRecords {
			r.store.Records = append(r.store.Records, &record{ID: fmt.Sprint("p-", i), PID: 2, State: instance.Gone, Ended: true, Swept: true})
		}
		r.store.dirty = true
		r.sweep()
		require.Len(t, r.store.Records, keptRecords)
		require.Equal(t, "m", r.store.Records[0].Token, "the longest gone are forgotten first")
		return nil
	}))
}
