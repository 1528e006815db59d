package pluginhost

import (
	"bufio"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
)

func TestLaunchErrorsSayWhatToDo(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	script := func(name, body string) Plugin { return Plugin{Path: b.write(name, "#!/bin/sh\n"+body+"\n", 0o755)} }
	foreign, err := binary.Append(nil, binary.LittleEndian, elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_IA_64), Version: 1, Ehsize: 64,
	})
	require.NoError(t, err)
	b.write("remuda-instance-plain", "#!/bin/sh\n", 0o644)

	for name, c := range map[string]struct {
		plugin Plugin
		want   []string
	}{
		"not installed":   {Plugin{Type: "pupet"}, []string{"remuda-instance-pupet was not found", "puppet", "--plugin-dir", b.dir}},
		"no such path":    {Plugin{Path: b.path("absent")}, []string{"not found", "correct the path"}},
		"path as type":    {Plugin{Type: "x/../../sh"}, []string{"cannot name a plugin"}},
		"folder":          {Plugin{Path: b.dir}, []string{"is a folder"}},
		"wrong kind":      {Plugin{Path: b.path("remuda-state-bolt")}, []string{"kind state, not instance", "remuda-state-TYPE"}},
		"newer protocol":  {script("newer", "echo '1|2|unix|/none|grpc'; exec cat"), []string{"speaks protocol 2", "upgrade Remuda"}},
		"older protocol":  {script("older", "echo '1|0|unix|/none|grpc'; exec cat"), []string{"speaks protocol 0", "upgrade the plugin"}},
		"tcp":             {script("tcp", "echo '1|1|tcp|127.0.0.1:1|grpc'; exec cat"), []string{"Unix socket"}},
		"not listening":   {script("deaf", `echo "1|1|unix|$PLUGIN_UNIX_SOCKET_DIR/s|grpc"; exec cat`), []string{"check that it is a Remuda plugin"}},
		"architecture":    {Plugin{Path: b.write("foreign", string(foreign), 0o755)}, []string{"built for linux/ia_64", "install the build for"}},
		"not a program":   {Plugin{Path: b.write("page", "<html>", 0o755)}, []string{"is not a program for", "#!"}},
		"CRLF script":     {Plugin{Path: b.write("crlf", "#!/bin/sh\r\n", 0o755)}, []string{"interpreter", "LF line ends"}},
		"not executable":  {Plugin{Type: "plain"}, []string{"-rw-r--r--", "chmod +x"}},
		"checksum":        {Plugin{Path: b.write("abc", "abc", 0o755), SHA256: "00ff"}, []string{"ba7816bf8f01cfea", "wants 00ff", "update sha256"}},
		"prints too soon": {script("chatty", "echo starting up; exec "+b.path("remuda-instance-puppet")), []string{`printed "starting up" before its handshake`, "stderr"}},
		"exits":           {script("broken", "echo no module named grpc >&2; exit 3"), []string{"exit status 3", "no module named grpc"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := b.StartInstance(t.Context(), Config{Plugin: c.plugin})
			for _, want := range c.want {
				assert.ErrorContains(t, err, want)
			}
		})
	}

	b.timing.launch = 100 * time.Millisecond
	_, err = b.Open(t.Context(), script("silent", "exec cat"))
	assert.ErrorContains(t, err, "did not answer within 100ms")
}

func TestChecksumHoldsAtEveryLaunch(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.timing.downWait = 10 * time.Millisecond
	wrapper := "#!/bin/sh\nexec " + b.path("remuda-instance-puppet")
	config := puppetConfig(b.dir)
	config.Plugin = Plugin{Path: b.write("wrapper", wrapper, 0o755), SHA256: fmt.Sprintf(" %X\n", sha256.Sum256([]byte(wrapper)))}
	p := start(t, b.StartInstance, config)

	b.write("wrapper", wrapper+" # changed", 0o755)
	kill(t, p.handle)
	await(t, func() bool { return strings.Contains(p.Status().Problem, "sha256") })
	_, err := p.List(t.Context(), instance.Filter{})
	assert.Equal(t, sdk.Throttled, sdk.ClassOf(err), "a call that was never sent")
	assert.ErrorContains(t, err, "sha256")
	assert.False(t, p.Status().Running)

	b.write("wrapper", wrapper, 0o755)
	await(t, func() bool { return p.Status().Problem == "" })
}

func TestDiscoveryOrder(t *testing.T) {
	first, onPath := newBench(t), newBench(t)
	require.NoError(t, os.Remove(first.path("remuda-instance-mock")))
	first.write("remuda-instance-plain", "", 0o644)
	first.write("remuda-instance-mock.sha256", "", 0o644)
	here := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(here, "remuda-state-stray"), nil, 0o755))
	t.Chdir(here)
	t.Setenv("PATH", ".::/absent:"+onPath.dir)

	installed := first.Installed(t.Context())
	var paths []string
	for _, plugin := range installed {
		paths = append(paths, plugin.Path)
		found, err := first.Find(Plugin{Kind: plugin.Kind, Type: plugin.Type})
		require.NoError(t, err)
		assert.Equal(t, plugin.Path, found)
		assert.Equal(t, plugin.Type == "plain", strings.Contains(plugin.Problem, "chmod"), plugin.Problem)
		assert.Equal(t, plugin.Type == "plain", plugin.Version == "")
	}
	assert.Equal(t, []string{
		first.path("remuda-elector-bolt"), first.path("remuda-elector-usher"), onPath.path("remuda-instance-mock"), first.path("remuda-instance-plain"),
		first.path("remuda-instance-puppet"), first.path("remuda-instance-stagehand"), first.path("remuda-state-bolt"),
	}, paths)
	_, err := first.Find(Plugin{Kind: KindState, Type: "stray"})
	assert.ErrorIs(t, err, ErrNotFound)
}

func TestEnvironment(t *testing.T) {
	b := newBench(t)
	for _, name := range []string{"REMUDA_TOKEN", "REMUDA_LEDGER_KEY", "REMUDA_VAR_key", "INHERITED", "OVERRIDDEN"} {
		t.Setenv(name, "core")
	}
	config := puppetConfig(b.dir)
	config.Plugin.Env = map[string]string{"OVERRIDDEN": "plugin"}
	config.Env = sdk.Env{Cluster: "demo", Core: "one", ConfigDir: "/etc/remuda", DataDir: b.path("data/puppet")}
	listed, err := start(t, b.StartInstance, config).List(t.Context(), instance.Filter{Tags: map[string]string{"list": "env"}})
	require.NoError(t, err)

	env := listed[0].Tags
	assert.Subset(t, env, map[string]string{
		"INHERITED": "core", "OVERRIDDEN": "plugin", "cluster": "demo", "core": "one", "config": "/etc/remuda", "data": b.path("data/puppet"),
	})
	assert.DirExists(t, env["data"])
	for _, name := range []string{"REMUDA_TOKEN", "REMUDA_LEDGER_KEY", "REMUDA_VAR_key", "REMUDA_PLUGIN"} {
		assert.Empty(t, env[name], name)
	}
}

func TestSocketFitsAnyTempDirAndLeavesNothing(t *testing.T) {
	b := newBench(t)
	long := b.path(strings.Repeat("x", 150))
	require.NoError(t, os.Mkdir(long, 0o700))
	short, err := os.MkdirTemp("/tmp", "")
	require.NoError(t, err)
	defer os.RemoveAll(short)
	for _, dir := range []string{long, short} {
		t.Setenv("TMPDIR", dir)
		_, err := b.puppet().List(t.Context(), instance.Filter{})
		require.NoError(t, err)
		litter, _ := os.ReadDir(dir)
		assert.Empty(t, litter)
	}
}

func TestInspectorNeverConfigures(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	inspector, err := b.Open(t.Context(), Plugin{Path: b.path("remuda-instance-puppet")})
	require.NoError(t, err)
	defer inspector.Close()
	assert.Equal(t, KindInstance, inspector.Kind())
	settings, _ := schema.Of[puppetSettings]()
	template, _ := schema.Of[puppetTemplate]()
	assert.Equal(t, schema.Plugin{Settings: settings, Template: template}, inspector.Schema())

	expect := func(want ...Problem) func([]Problem, error) {
		return func(got []Problem, err error) {
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
	expect()(inspector.ValidateSettings(t.Context(), puppetConfig(b.dir).Settings))
	expect(Problem{"dir", "is required"})(inspector.ValidateSettings(t.Context(), nil))
	expect(Problem{"zones", "must be at least 1"})(inspector.ValidateSettings(t.Context(), json.RawMessage(`{"dir": "d", "zones": 0}`)))
	disk := json.RawMessage(`{"volumes": [{"id": "v"}]}`)
	expect()(inspector.ValidateTemplate(t.Context(), disk, instance.Use{Member: "db-0"}))
	expect(Problem{"volumes.0.id", "cannot be shared"}, Problem{"", "use members"})(inspector.ValidateTemplate(t.Context(), disk, instance.Use{}))

	require.NoError(t, inspector.Close())
	assert.NoFileExists(t, b.path("closed"), "a provider was made")
}

func TestRunByHand(t *testing.T) {
	t.Parallel()
	out, err := exec.Command(newBench(t).path("remuda-instance-puppet")).CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(out), "is a Remuda instance plugin")
	assert.Contains(t, string(out), `instance "puppet"`)
}

// debug starts a plugin as a person would, with its input left open, and returns the setting that attaches a core.
func (b bench) debug(program string, args ...string) (*exec.Cmd, string) {
	cmd := exec.Command(b.path(program), append([]string{"--debug"}, args...)...)
	_, err := cmd.StdinPipe()
	require.NoError(b.t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(b.t, err)
	require.NoError(b.t, cmd.Start())
	b.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if _, setting, ok := strings.Cut(lines.Text(), "REMUDA_ATTACH="); ok {
			setting = strings.Trim(setting, "'")
			if _, socket, _ := strings.Cut(setting, "="); len(args) == 0 { // it made a folder for the socket
				b.t.Cleanup(func() { _ = os.RemoveAll(filepath.Dir(socket)) })
			}
			return cmd, setting
		}
	}
	require.FailNow(b.t, "the plugin did not say how to attach")
	return nil, ""
}

func TestAttachToPluginUnderDebugger(t *testing.T) {
	b := newBench(t)
	b.timing.ping, b.timing.cloudCall = 20*time.Millisecond, time.Nanosecond
	first, setting := b.debug("remuda-instance-puppet")
	_, socket, _ := strings.Cut(setting, "=")
	t.Setenv("REMUDA_ATTACH", setting)

	b.Dirs = nil // it need not be installed
	p := b.puppet()
	_, err := p.List(t.Context(), instance.Filter{})
	require.NoError(t, err, "calls have no deadline")
	other := puppetConfig(b.dir)
	other.Name = "puppet.b"
	_, err = b.StartInstance(t.Context(), other)
	assert.ErrorContains(t, err, "cannot share")

	require.NoError(t, first.Process.Kill())
	_ = first.Wait()
	second, _ := b.debug("remuda-instance-puppet", socket)
	await(t, func() bool {
		_, err := p.List(t.Context(), instance.Filter{})
		return err == nil
	})

	require.NoError(t, p.Close())
	assert.False(t, gone(second.Process.Pid), "the plugin outlives the core")
	_, err = b.puppet().List(t.Context(), instance.Filter{})
	require.NoError(t, err)
	assert.FileExists(t, b.path("closed"), "the earlier core's provider was closed")

	t.Setenv("REMUDA_ATTACH", socket)
	_, err = b.StartInstance(t.Context(), other)
	assert.ErrorContains(t, err, "write KIND.TYPE=SOCKET")
}
