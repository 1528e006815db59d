//go:build chaos && linux

package chaos_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// network is hosts on one bridge. The test itself sits on the bridge, and always reaches every host.
type network struct {
	t     *testing.T
	hosts []host
	cuts  map[[2]host]bool
}

// host is a network namespace.
type host struct{ name, address string }

func newNetwork(t *testing.T) *network {
	n := &network{t: t, cuts: map[[2]host]bool{}}
	n.ip("link", "set", "lo", "up")
	n.ip("link", "add", "bridge0", "address", "02:00:00:00:00:01", "up", "type", "bridge")
	n.ip("address", "add", "192.0.2.254/24", "dev", "bridge0")
	return n
}

func (n *network) ip(args ...string) {
	n.t.Helper()
	out, err := exec.Command("ip", args...).CombinedOutput()
	require.NoError(n.t, err, "ip %v: %s", args, out)
}

func (n *network) add(name string) host {
	h := host{name: name, address: fmt.Sprintf("192.0.2.%d", len(n.hosts)+1)}
	n.hosts = append(n.hosts, h)
	n.ip("netns", "add", name)
	n.ip("link", "add", "to-"+name, "master", "bridge0", "up", "type", "veth", "peer", "name", "eth0", "netns", name)
	n.ip("-netns", name, "address", "add", h.address+"/24", "dev", "eth0")
	n.ip("-netns", name, "link", "set", "eth0", "up")
	n.ip("-netns", name, "link", "set", "lo", "up")
	return h
}

// on puts the processes that start starts on a host.
func (n *network) on(h host, start func()) {
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	require.NoError(n.t, err)
	defer home.Close()
	away, err := os.Open("/run/netns/" + h.name)
	require.NoError(n.t, err)
	defer away.Close()
	require.NoError(n.t, unix.Setns(int(away.Fd()), unix.CLONE_NEWNET))
	start()
	require.NoError(n.t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread() // not deferred: a thread that is still away must end with its goroutine
}

// drop loses one host's packets to another, in silence, by sending them to a MAC address that nobody has.
func (n *network) drop(from, to host) {
	n.ip("-netns", from.name, "neighbour", "replace", to.address, "lladdr", "02:00:00:00:00:ff", "dev", "eth0", "nud", "permanent")
	n.cuts[[2]host{from, to}] = true
}

// split parts two sets of hosts.
func (n *network) split(these, those []host) {
	for _, a := range these {
		for _, b := range those {
			if a != b {
				n.drop(a, b)
				n.drop(b, a)
			}
		}
	}
}

func (n *network) heal() {
	for cut := range n.cuts {
		n.ip("-netns", cut[0].name, "neighbour", "delete", cut[1].address, "dev", "eth0")
	}
	clear(n.cuts)
}
