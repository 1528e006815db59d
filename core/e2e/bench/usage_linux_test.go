package bench_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// usageOf avoids getrusage, whose peak for a child starts at that of the process which launched it.
func usageOf(b *testing.B, pid int) (use usage, known bool) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, err = fmt.Sscan(peak, &kibibytes)
	require.NoError(b, err)

	// This is the clock that clock_getcpuclockid(3) would return.
	var cpu unix.Timespec
	require.NoError(b, unix.ClockGettime(int32(^pid<<3|2), &cpu))
	return usage{cpu: time.Duration(cpu.Nano()), peakBytes: kibibytes << 10}, true
}
