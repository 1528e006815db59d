package process

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// The fields of /proc/PID/stat, counted from the one after the program's name. See proc_pid_stat(5).
const (
	statState     = 0
	statGroup     = 2
	statThreads   = 17
	statStartTime = 19
)

// bootID is needed because start times count from boot.
var bootID = sync.OnceValues(func() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
})

func inspect(pid int) (proc, error) {
	boot, err := bootID()
	if err != nil {
		return proc{}, err
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// Permission is lacking only where /proc hides the processes of other users.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) || errors.Is(err, fs.ErrPermission) {
		return proc{}, nil
	}
	if err != nil {
		return proc{}, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= statStartTime {
		return proc{}, fmt.Errorf("/proc/%d/stat is too short", pid)
	}
	group, err := strconv.Atoi(fields[statGroup])
	// The main thread shows as a zombie while the others still hold the process's ports and files.
	threads, _ := strconv.Atoi(fields[statThreads])
	running := threads > 1 || fields[statState] != "Z" && fields[statState] != "X"
	return proc{pid: pid, group: group, birth: boot + "/" + fields[statStartTime], running: running}, err
}

func allProcs() ([]proc, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var procs []proc
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			found, err := inspect(pid)
			if err != nil {
				return nil, err
			}
			procs = append(procs, found)
		}
	}
	return procs, nil
}

// carries reports whether a process was started with the NAME=value entry in its environment.
func carries(pid int, entry string) bool {
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return bytes.Contains(environment, []byte(entry+"\x00"))
}
