package pluginhost

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// processAttributes keeps signals meant for the core's group from the plugin. If the core dies, the
// system sends SIGHUP and SIGCONT to a frozen plugin, as to any orphaned group.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

// isStopped reports whether a signal has stopped the process.
func isStopped(pid int) bool {
	const stopped = 4 // SSTOP in sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && info.Proc.P_stat == stopped
}
