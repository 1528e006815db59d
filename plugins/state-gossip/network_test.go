package gossip

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/memberlist"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/state"
)

// network carries real memberlists' traffic in memory, so that it can be cut and run on fake time.
type network struct {
	t *testing.T
	// carried counts the bytes written by those who dialled.
	carried atomic.Int64

	mu      sync.Mutex
	sockets map[string]*socket
	cutOff  map[string]bool
	// frozen sockets accept connections and read nothing.
	frozen map[string]bool
	// loss is the share of packets, and of whole connections, that vanish.
	loss   float64
	random *rand.Rand
}

func simulate(t *testing.T, test func(t *testing.T, n *network)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // last of all, memberlist's timeouts run out
		test(t, &network{
			t: t, sockets: map[string]*socket{}, cutOff: map[string]bool{}, frozen: map[string]bool{},
			random: rand.New(rand.NewPCG(1, 2)),
		})
	})
}

func (n *network) change(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

// partition puts these cores on one side and the rest on the other. With none, it heals.
func (n *network) partition(cores ...*core) {
	n.change(func() {
		clear(n.cutOff)
		for _, c := range cores {
			n.cutOff[c.address] = true
		}
	})
}

func (n *network) route(from, to string) (s *socket, lost, frozen bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.sockets[to], n.cutOff[from] != n.cutOff[to] || n.random.Float64() < n.loss, n.frozen[to]
}

func (n *network) listen(bind netip.AddrPort, _ *log.Logger) (memberlist.NodeAwareTransport, error) {
	s := &socket{network: n, address: bind, packets: make(chan *memberlist.Packet, 256), streams: make(chan net.Conn, 256)}
	n.change(func() { n.sockets[bind.String()] = s })
	return s, nil
}

type socket struct {
	network *network
	address netip.AddrPort
	packets chan *memberlist.Packet
	streams chan net.Conn
}

func (s *socket) PacketCh() <-chan *memberlist.Packet { return s.packets }
func (s *socket) StreamCh() <-chan net.Conn           { return s.streams }

func (s *socket) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return s.address.Addr().AsSlice(), int(s.address.Port()), nil
}

func (s *socket) Shutdown() error {
	s.network.change(func() { delete(s.network.sockets, s.address.String()) })
	return nil
}

func (s *socket) WriteTo(b []byte, address string) (time.Time, error) {
	if peer, lost, frozen := s.network.route(s.address.String(), address); peer != nil && !lost && !frozen {
		select {
		case peer.packets <- &memberlist.Packet{Buf: bytes.Clone(b), From: net.UDPAddrFromAddrPort(s.address), Timestamp: time.Now()}:
		default:
		}
	}
	return time.Now(), nil
}

func (s *socket) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	peer, lost, frozen := s.network.route(s.address.String(), address)
	if lost {
		time.Sleep(timeout)
		return nil, errors.New("dial memory: timeout")
	}
	if peer == nil {
		return nil, errors.New("dial memory: connection refused")
	}
	near, far := net.Pipe()
	if !frozen {
		peer.streams <- far
	}
	return countedConn{near, &s.network.carried}, nil
}

func (s *socket) WriteToAddress(b []byte, a memberlist.Address) (time.Time, error) {
	return s.WriteTo(b, a.Addr)
}

func (s *socket) DialAddressTimeout(a memberlist.Address, timeout time.Duration) (net.Conn, error) {
	return s.DialTimeout(a.Addr, timeout)
}

type countedConn struct {
	net.Conn
	count *atomic.Int64
}

func (c countedConn) Write(b []byte) (int, error) {
	c.count.Add(int64(len(b)))
	return c.Conn.Write(b)
}

// core is a provider under test.
type core struct {
	*provider
	t       testing.TB
	address string
	log     *logBuffer
}

// options are what sets one core apart.
type options struct {
	cluster, dir string
	keys         []string
	skew         time.Duration
}

// start runs core number i. Core 0 is everyone's only seed.
func (n *network) start(i int, o options) *core {
	n.t.Helper()
	c := &core{t: n.t, address: fmt.Sprintf("127.0.0.1:%d", 7000+i), log: &logBuffer{}}
	env := testEnv(n.t, o)
	env.Log = hclog.New(&hclog.LoggerOptions{Output: c.log})
	settings := Settings{Bind: c.address, Join: []string{"127.0.0.1:7000"}, Keys: o.keys}
	var err error
	c.provider, err = start(n.t.Context(), env, settings, host{listen: n.listen, now: func() time.Time { return time.Now().Add(o.skew) }})
	require.NoError(n.t, err)
	n.t.Cleanup(func() { require.NoError(n.t, c.Close()) })
	return c
}

// startAll runs cores that know each other.
func (n *network) startAll(count int, o options) []*core {
	cores := make([]*core, count)
	for i := range cores {
		cores[i] = n.start(i, o)
	}
	awaitPeers(n.t, cores)
	return cores
}

func testEnv(t testing.TB, o options) sdk.Env {
	env := sdk.Env{Cluster: o.cluster, Core: "core", DataDir: o.dir, Log: hclog.NewNullLogger()}
	if env.Cluster == "" {
		env.Cluster = "demo"
	}
	if env.DataDir == "" {
		env.DataDir = t.TempDir()
	}
	return env
}

func (c *core) put(key, value string) {
	c.t.Helper()
	require.NoError(c.t, c.Put(c.t.Context(), []state.Record{{Key: key, Value: []byte(value)}}))
}

func (c *core) delete(key string) {
	c.t.Helper()
	require.NoError(c.t, c.Delete(c.t.Context(), []string{key}))
}

func (c *core) contents() map[string]string {
	snapshot, _ := c.Snapshot(c.t.Context(), "")
	values := map[string]string{}
	for _, record := range snapshot.Records {
		values[record.Key] = string(record.Value)
	}
	return values
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(b)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
