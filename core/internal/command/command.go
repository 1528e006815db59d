// Package command runs the programs that users name in hooks, health checks and metrics.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// pipeGrace is how long to wait for output once the program has exited. Only something that it left
// running in the background holds the pipes for that long.
const pipeGrace = time.Second

// Command is a program to run, without a shell.
type Command struct {
	// Argv starts with the program: a path, which may be relative to Dir, or a name that is looked
	// for on PATH and then beside the running executable.
	Argv []string
	Dir  string
	// Env holds NAME=value entries that are laid over this process's own, less its secrets.
	Env []string
	// Timeout is zero for no limit but the context's.
	Timeout time.Duration
	// Progress, unless nil, is given the combined output now and then, while the program runs and prints.
	Progress func(output string)
}

// Output is the last MaxOutput bytes of what a program printed. Text that was cut starts with "…".
type Output struct {
	// Combined is standard output and standard error together.
	Combined string
	Stdout   string
}

// Runner is what runs hooks and metric commands, so that a simulation can stand in for real processes.
type Runner func(context.Context, Command) (Output, error)

// In returns a Runner that runs real programs from a folder.
func In(dir string) Runner {
	return func(ctx context.Context, c Command) (Output, error) {
		c.Dir = dir
		return Run(ctx, c)
	}
}

// Run runs the command to its end, and returns its output even beside an error. When the timeout
// passes or ctx ends, it kills the program's whole process group. Errors name the program but never
// its arguments, which may be secret.
func Run(ctx context.Context, c Command) (Output, error) {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return Output{}, errors.New("the command is empty; name a program")
	}
	program, err := findProgram(c.Argv[0], c.Dir)
	if err != nil {
		return Output{}, err
	}
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("timed out after %s", c.Timeout))
		defer cancel()
	}

	var combined, stdout tail
	cmd := exec.CommandContext(ctx, program, c.Argv[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = slices.Concat(slices.DeleteFunc(cmd.Environ(), isSecret), widerPath(), c.Env)
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&combined, &stdout), &combined
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = pipeGrace

	stop := combined.follow(c.Progress)
	err = cmd.Run()
	stop()
	output := Output{Combined: combined.String(), Stdout: stdout.String()}
	switch {
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return output, nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, syscall.E2BIG):
		err = fmt.Errorf("its arguments and environment are more than the system allows: %w", err)
	case errors.Is(err, syscall.ENOEXEC), errors.Is(err, syscall.ENOENT):
		err = fmt.Errorf("%w; a script needs a #! line that names an installed program, and Unix line ends", err)
	}
	return output, fmt.Errorf("%s: %w", c.Argv[0], err)
}

func isSecret(entry string) bool {
	return strings.HasPrefix(entry, "REMUDA_TOKEN=") || strings.HasPrefix(entry, "REMUDA_LEDGER_KEY=") || strings.HasPrefix(entry, "REMUDA_VAR_")
}
