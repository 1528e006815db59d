package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/remuda/remuda/sdk"
)

// gateScript holds a new process back until its record is saved, and then becomes the user's program,
// keeping its PID. If the plugin dies first, the read fails and the table decides. So a program runs
// if and only if it has a record. $0 is the table, and $1 what it has only once this very process is
// recorded; the user's words are only ever arguments.
const gateScript = `read -r remuda_gate || command -p grep -qF -e "$1" "$0" || exit; shift; exec "$@" </dev/null`

// start gives a record a process, which waits until the returned gate is opened.
func (p *provider) start(r *record, recipe recipe) (gate *os.File, err error) {
	pid, gate, err := p.spawn(r, recipe)
	if err != nil {
		return nil, err
	}
	leader, err := inspect(pid)
	if err == nil && leader.birth == "" {
		err = errors.New("it has vanished")
	}
	if err != nil {
		gate.Close()
		return nil, fmt.Errorf("identifying process %d: %w", pid, err)
	}
	r.PID, r.Birth = pid, leader.birth
	return gate, nil
}

// release saves the table, and lets the waiting processes go if that worked.
func (p *provider) release(gates []*os.File) error {
	err := p.store.save()
	for _, gate := range gates {
		if err == nil {
			_, _ = gate.WriteString("\n") // This fails only if the process has died, which the patrol notices.
		}
		gate.Close()
	}
	return err
}

// spawn starts a process in a session of its own, and returns the pipe that opens its gate.
func (p *provider) spawn(r *record, recipe recipe) (pid int, gate *os.File, err error) {
	variables := r.variables(p.dir)
	var argv []string
	for _, word := range recipe.Command {
		argv = append(argv, expand(word, variables))
	}
	program, err := findProgram(argv[0], recipe.Dir)
	if err != nil {
		return 0, nil, sdk.FieldErrorf("command", "%w", err)
	}

	if err := errors.Join(os.MkdirAll(r.folder(p.dir), 0o700), os.MkdirAll(filepath.Dir(r.logFile(p.dir)), 0o755)); err != nil {
		return 0, nil, err
	}
	log, err := os.OpenFile(r.logFile(p.dir), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, nil, err
	}
	defer log.Close()
	waiting, gate, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer waiting.Close()

	cmd := exec.Command("/bin/sh", append([]string{"-c", gateScript, p.store.path, cmp.Or(r.Run, r.ID), program}, argv[1:]...)...)
	cmd.Dir = recipe.Dir
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), isPrivate), widerPath()...)
	for name, value := range recipe.Env {
		cmd.Env = append(cmd.Env, name+"="+expand(value, variables))
	}
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = waiting, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		gate.Close()
		if errors.Is(err, syscall.E2BIG) {
			return 0, nil, sdk.FieldErrorf("command", "with env, it is more than the system allows: %w", err)
		}
		return 0, nil, fmt.Errorf("starting %s: %w", argv[0], err)
	}
	pid = cmd.Process.Pid
	p.children[pid] = r.ID
	_ = cmd.Process.Release() // It cannot fail on Unix. The patrol reaps, so no thread waits on each child.
	return pid, gate, nil
}

// isPrivate reports whether an inherited variable belongs to Remuda or to its plugin protocol.
func isPrivate(entry string) bool {
	return strings.HasPrefix(entry, "REMUDA_") || strings.HasPrefix(entry, "PLUGIN_")
}

// widerPath puts this plugin's folder at the end of PATH, so that a wrapper script finds what a bare
// command would. Without a PATH it sets none, which leaves a shell its default.
func widerPath() []string {
	plugin, err := os.Executable()
	if path := os.Getenv("PATH"); err == nil && path != "" {
		return []string{"PATH=" + path + ":" + filepath.Dir(plugin)}
	}
	return nil
}

// findProgram looks for a path from dir, and for a bare name on PATH and then beside this plugin.
func findProgram(name, dir string) (string, error) {
	if filepath.IsAbs(name) {
		return exec.LookPath(name)
	}
	if strings.Contains(name, "/") {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	places := []string{name}
	if plugin, err := os.Executable(); err == nil {
		places = append(places, filepath.Join(filepath.Dir(plugin), name))
	}
	for _, place := range places {
		if path, err := exec.LookPath(place); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q is neither on PATH nor beside the plugin; for a file in %s, write %q", name, dir, "./"+name)
}

// sealDescriptors keeps the descriptors that the plugin itself inherited from reaching instances.
// Those that Go opens are sealed already.
func sealDescriptors() error {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
