package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Ports that must be known in advance come from below those that the process provider and the system hand out,
// so that nothing takes one before its program binds it.
const firstPort, portCount = 10000, 9000

var (
	portOffset = rand.IntN(portCount)
	portsTaken atomic.Int64
)

// FreePorts returns the first of a run of free ports that no other test of the package has been given.
func FreePorts(t testing.TB, count int) int {
	t.Helper()
	for range 100 {
		first, free := firstPort+(portOffset+int(portsTaken.Add(int64(count)))-count)%portCount, 0
		for port := first; port < first+count; port++ {
			if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
				require.NoError(t, listener.Close())
				free++
			}
		}
		if free == count {
			return first
		}
	}
	require.FailNow(t, "found no free ports")
	return 0
}

// FreeAddress returns a loopback address with a port from FreePorts.
func FreeAddress(t testing.TB) string {
	t.Helper()
	return Loopback(FreePorts(t, 1))
}

// Loopback returns the address of a port on 127.0.0.1.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
