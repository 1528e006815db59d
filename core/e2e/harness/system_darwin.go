package harness

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func processAttributes() *syscall.SysProcAttr { return nil }

// environmentOf returns a process's arguments and entries, separated by NUL. One that has exited has none.
func environmentOf(pid int) string {
	text, _ := unix.SysctlRaw("kern.procargs2", pid)
	return string(text)
}

func childrenByParent() map[int][]int {
	children := map[int][]int{}
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, p := range processes {
		children[int(p.Eproc.Ppid)] = append(children[int(p.Eproc.Ppid)], int(p.Proc.P_pid))
	}
	return children
}
