package pluginhost

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
)

// processAttributes keeps signals meant for the core's group from the plugin, and wakes a frozen
// plugin when the core dies, so that it sees its stdin close. Linux also sends that signal when just
// the launching thread ends, which SIGCONT makes harmless.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGCONT}
}

// isStopped reports whether a signal has stopped the process.
func isStopped(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The state follows the program's name, which may itself hold brackets.
	return err == nil && bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" T"))
}
