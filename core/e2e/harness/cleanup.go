package harness

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"
)

// Alive reports whether a process that the lab started, however indirectly, is still running.
func (l *Lab) Alive(pid int) bool {
	return slices.Contains(strings.Split(environmentOf(pid), "\x00"), l.mark())
}

// Signal signals a process that the lab started indirectly, such as a plugin or an instance.
func (l *Lab) Signal(pid int, signal syscall.Signal) {
	l.t.Helper()
	require.True(l.t, l.Alive(pid), "process %d is not running in this lab", pid)
	l.noteDescendants(pid)
	require.NoError(l.t, syscall.Kill(pid, signal))
}

// InstancePIDs returns, by instance ID, the processes that the lab's process providers have running.
func (l *Lab) InstancePIDs() map[string]int {
	pids := map[string]int{}
	// Folders come and go during the walk, and a test may have damaged a table on purpose.
	_ = filepath.WalkDir(l.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "instances.json" {
			return nil
		}
		var table struct {
			Instances []struct {
				ID  string
				PID int
			}
		}
		text, _ := os.ReadFile(path)
		_ = json.Unmarshal(text, &table)
		for _, record := range table.Instances {
			if l.Alive(record.PID) {
				pids[record.ID] = record.PID
			}
		}
		return nil
	})
	return pids
}

// noteDescendants remembers processes that could no longer be traced once their ancestor has died.
func (l *Lab) noteDescendants(ancestor int) {
	family, children := []int{ancestor}, childrenByParent()
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.strays = append(l.strays, family...)
}

func (l *Lab) close() {
	if l.t.Failed() {
		for _, core := range l.cores {
			l.t.Logf("the log of core %s:\n%s", core.Name, tail(core.Log()))
		}
	}
	for _, p := range l.processes {
		if !p.Exited() {
			// Frozen first, so that it starts nothing between the look and the kill.
			_ = p.cmd.Process.Signal(syscall.SIGSTOP)
			l.noteDescendants(p.PID())
			_ = p.cmd.Process.Kill()
			<-p.exited
		}
	}
	l.endStrays()
	// Only now, with the plugins gone, is the list of instances final.
	for _, pid := range l.InstancePIDs() {
		l.noteDescendants(pid)
	}
	l.endStrays()
}

func (l *Lab) endStrays() {
	Eventually(l.t, "the lab's processes to end", func() bool {
		l.strays = slices.DeleteFunc(l.strays, func(pid int) bool { return !l.Alive(pid) })
		for _, pid := range l.strays {
			if group, err := syscall.Getpgid(pid); err == nil && group == pid {
				pid = -group
			}
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have exited
		}
		return len(l.strays) == 0
	})
}
