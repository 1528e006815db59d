package pluginhost

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remuda/remuda/internal/wire"
)

// child is a plugin's process. It is go-plugin's runner in place of the stock one, which shares the
// core's stdin and process group, and misses an exit while a grandchild holds the output open.
type child struct {
	cmd *exec.Cmd
	out *output
	// lifeline is the plugin's stdin. It exits when that closes, as it does if the core is killed.
	lifeline  io.Closer
	handshake string
	exited    chan struct{}
}

// newChild prepares a process that is killed when life ends.
func newChild(life context.Context, plugin Plugin, out *output) *child {
	cmd := exec.CommandContext(life, plugin.Path)
	cmd.Env = slices.DeleteFunc(os.Environ(), isCoresOwn)
	for name, value := range plugin.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.SysProcAttr = processAttributes()
	cmd.WaitDelay = time.Second
	return &child{cmd: cmd, out: out, exited: make(chan struct{})}
}

// isCoresOwn picks the variables that no plugin inherits: secrets, and what would upset go-plugin.
func isCoresOwn(variable string) bool {
	private := []string{"REMUDA_TOKEN=", "REMUDA_LEDGER_KEY=", "REMUDA_VAR_", wire.AttachEnv + "=", "PLUGIN_CLIENT_CERT=", "PLUGIN_MULTIPLEX_GRPC=", "PLUGIN_UNIX_SOCKET_GROUP="}
	return slices.ContainsFunc(private, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// Start returns once the process has given a good handshake.
func (c *child) Start(context.Context) (err error) {
	firstLine, greeted := make(chan string, 1), false
	stdout := &lineWriter{emit: func(line string) {
		if greeted {
			c.out.stdout(line)
			return
		}
		greeted = true
		firstLine <- line
	}}
	stderr := &lineWriter{emit: c.out.stderr}
	c.cmd.Stdout, c.cmd.Stderr = stdout, stderr
	if c.lifeline, err = c.cmd.StdinPipe(); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return explainExec(c.cmd.Path, err)
	}
	go func() {
		_ = c.cmd.Wait() // ProcessState says how it ended
		stdout.flush()
		stderr.flush()
		close(firstLine)
		close(c.exited)
	}()

	var printed bool
	if c.handshake, printed = <-firstLine; !printed {
		return fmt.Errorf("exited (%s) before its handshake: check that it is a Remuda plugin, and that it runs by hand", c.cmd.ProcessState)
	}
	return checkHandshake(c.handshake)
}

// pid is zero if the process never started.
func (c *child) pid() int {
	if c.cmd.Process == nil {
		return 0
	}
	return c.cmd.Process.Pid
}

func (c *child) Wait(context.Context) error {
	if c.pid() != 0 {
		<-c.exited
	}
	return nil
}

func (c *child) Kill(context.Context) error { return c.cmd.Process.Kill() }

func (c *child) ID() string {
	if c.pid() == 0 {
		return ""
	}
	return strconv.Itoa(c.pid())
}

func (c *child) Name() string                    { return c.cmd.Path }
func (c *child) Diagnose(context.Context) string { return "" }

// The output goes to the log, so go-plugin sees only the handshake.
func (c *child) Stdout() io.ReadCloser { return io.NopCloser(strings.NewReader(c.handshake)) }
func (c *child) Stderr() io.ReadCloser { return io.NopCloser(strings.NewReader("")) }

func (c *child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
