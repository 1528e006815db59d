package process

import (
	"bytes"
	"fmt"

	"golang.org/x/sys/unix"
)

// zombie is SZOMB in <sys/proc.h>.
const zombie = 5

func inspect(pid int) (proc, error) {
	procs, err := queryProcs("kern.proc.pid", pid)
	if len(procs) == 0 {
		return proc{}, err
	}
	return procs[0], nil
}

func allProcs() ([]proc, error) { return queryProcs("kern.proc.all") }

func queryProcs(name string, args ...int) ([]proc, error) {
	infos, err := unix.SysctlKinfoProcSlice(name, args...)
	procs := make([]proc, len(infos))
	for i, info := range infos {
		procs[i] = proc{
			pid:     int(info.Proc.P_pid),
			group:   int(info.Eproc.Pgid),
			birth:   fmt.Sprintf("%d.%06d", info.Proc.P_starttime.Sec, info.Proc.P_starttime.Usec),
			running: info.Proc.P_stat != zombie,
		}
	}
	return procs, err
}

// carries reports whether a process was started with the NAME=value entry in its environment.
func carries(pid int, entry string) bool {
	argumentsAndEnvironment, _ := unix.SysctlRaw("kern.procargs2", pid)
	return bytes.Contains(argumentsAndEnvironment, []byte(entry+"\x00"))
}
