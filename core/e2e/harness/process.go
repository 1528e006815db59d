package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// Command is a program to run in a lab.
type Command struct {
	// Program is a path. The default is remuda.
	Program string
	Args    []string
	// Env holds further NAME=value entries.
	Env   []string
	Stdin string
	// Input takes the place of Stdin, for what is not known when the command starts.
	Input io.Reader
}

// Result is how a command ended. Code is -1 after a signal.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Output returns all that the command printed.
func (r Result) Output() string { return r.Stdout + r.Stderr }

func (r Result) String() string { return fmt.Sprintf("exit code %d\n%s", r.Code, r.Output()) }

// Process is a command that has been started.
type Process struct {
	lab            *Lab
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
}

// Spawn starts a command and does not wait for it.
func (l *Lab) Spawn(command Command) *Process {
	l.t.Helper()
	if command.Program == "" {
		command.Program = l.remuda
	}
	cmd := exec.Command(command.Program, command.Args...)
	p := &Process{lab: l, cmd: cmd, exited: make(chan struct{})}
	cmd.Dir, cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = l.Dir, l.environment(command.Env), processAttributes(), time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(command.Stdin), &p.stdout, &p.stderr
	if command.Input != nil {
		cmd.Stdin = command.Input
	}
	require.NoError(l.t, cmd.Start())
	go func() {
		_ = cmd.Wait() // ProcessState says how it ended
		close(p.exited)
	}()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.processes = append(l.processes, p)
	return p
}

// Run runs remuda to its end, aimed at no particular core.
func (l *Lab) Run(args ...string) Result {
	l.t.Helper()
	return l.Spawn(Command{Args: args}).Wait()
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has logged so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.lab.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.lab.t.Fatalf("%s is still running after %s; it printed:\n%s%s", p.cmd, Patience, tail(p.Stdout()), tail(p.Stderr()))
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), Code: p.cmd.ProcessState.ExitCode()}
}

// Must waits for the process to succeed, and returns its standard output.
func (p *Process) Must() string {
	p.lab.t.Helper()
	result := p.Wait()
	require.Zero(p.lab.t, result.Code, "%s: %s", p.cmd, result)
	return result.Stdout
}

// Decode waits for the process to succeed, and decodes its standard output as JSON.
func (p *Process) Decode(into any) {
	p.lab.t.Helper()
	require.NoError(p.lab.t, json.Unmarshal([]byte(p.Must()), into), "the output of %s", p.cmd)
}

// Signal sends a signal to the process alone.
func (p *Process) Signal(signal syscall.Signal) {
	p.lab.t.Helper()
	require.NoError(p.lab.t, p.cmd.Process.Signal(signal), "signalling %s", p.cmd)
}

// Freeze sends SIGSTOP.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw sends SIGCONT.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Stop sends SIGTERM and waits for the end.
func (p *Process) Stop() Result {
	p.lab.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill is kill -9, and waits for the end. The process's children are left to fend for themselves.
func (p *Process) Kill() {
	p.lab.t.Helper()
	p.lab.noteDescendants(p.PID())
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// transcript is output that may be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// tail shortens a log to what a failure can usefully show.
func tail(text string) string {
	const kept = 60
	lines := strings.SplitAfter(text, "\n")
	if len(lines) <= kept {
		return text
	}
	return fmt.Sprintf("(%d earlier lines)\n%s", len(lines)-kept, strings.Join(lines[len(lines)-kept:], ""))
}
