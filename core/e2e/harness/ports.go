package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// Ports that must be known in advance come from below those that the process provider and the system hand out,
// so that nothing takes one before its program binds it.
const firstPort, blockCount, blockSize = 10000, 450, 20

// FreePorts returns the first of a run of free ports, which are the test's own until it ends. It claims
// their block by listening on its first port, which also keeps out the tests of other packages.
func FreePorts(t testing.TB, count int) int {
	t.Helper()
	require.Less(t, count, blockSize)
	for _, block := range rand.Perm(blockCount) {
		first := firstPort + block*blockSize
		claim, err := net.Listen("tcp", Loopback(first))
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if areFree(first+1, count) {
			return first + 1
		}
	}
	require.FailNow(t, "found no free ports")
	return 0
}

func areFree(first, count int) bool {
	for port := first; port < first+count; port++ {
		listener, err := net.Listen("tcp", Loopback(port))
		if err != nil || listener.Close() != nil {
			return false
		}
	}
	return true
}

// FreeAddress returns a loopback address with a port from FreePorts.
func FreeAddress(t testing.TB) string {
	t.Helper()
	return Loopback(FreePorts(t, 1))
}

// Loopback returns the address of a port on 127.0.0.1.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
