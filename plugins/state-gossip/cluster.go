package gossip

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/memberlist"

	"github.com/remuda/remuda/plugins/state-gossip/internal/replica"
	"github.com/remuda/remuda/plugins/state-gossip/internal/wire"
	"github.com/remuda/remuda/sdk"
)

// A closing core spends at most this long on its last writes, and then on saying goodbye.
const (
	flushTimeout = 700 * time.Millisecond
	leaveTimeout = 300 * time.Millisecond
)

// knowsHorizon is what a core announces of itself. The first release announces nothing.
const knowsHorizon = 1

// listener is told what the peers do.
type listener interface {
	peerJoined(peer netip.AddrPort)
	receive(frame []byte)
}

// cluster knows the other cores, by address, and sends to them.
type cluster struct {
	log       hclog.Logger
	config    config
	warnings  warnings
	assembler wire.Assembler

	self     netip.AddrPort
	listener listener
	// opened is closed once members is set. Memberlist may deliver a message before it is even returned.
	opened  chan struct{}
	members *memberlist.Memberlist

	mu sync.Mutex
	// alive holds the address of each live peer by its name. While a renamed core's old name lingers, two share one.
	alive map[string]netip.AddrPort
	// outdated holds the names of the live peers that do not announce knowsHorizon.
	outdated map[string]bool
	links    map[netip.AddrPort]*link
	// lost holds when each former peer was last alive.
	lost map[netip.AddrPort]time.Time
	// joining holds the addresses that are being tried.
	joining map[netip.AddrPort]bool
}

func newCluster(log hclog.Logger, config config) *cluster {
	return &cluster{
		log:      log,
		config:   config,
		warnings: warnings{log: log},
		opened:   make(chan struct{}),
		alive:    map[string]netip.AddrPort{},
		outdated: map[string]bool{},
		links:    map[netip.AddrPort]*link{},
		lost:     map[netip.AddrPort]time.Time{},
		joining:  map[netip.AddrPort]bool{},
	}
}

// bindPatience outlasts the plugin of a core that was just killed, which holds the port while it says goodbye.
const bindPatience = 3 * time.Second

func (c *cluster) open(env sdk.Env, listen listenFunc, l listener) error {
	// Memberlist reports every lost packet, and what matters is reported here in the user's terms.
	quiet := env.Log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Trace})
	transport, err := listen(c.config.bind, quiet)
	for deadline := time.Now().Add(bindPatience); err != nil && time.Now().Before(deadline); {
		time.Sleep(bindPatience / 30)
		transport, err = listen(c.config.bind, quiet)
	}
	if err != nil {
		return sdk.FieldErrorf("bind", "cannot listen on %s; each core needs an address of its own: %w", c.config.bind, err)
	}
	if c.self, err = advertised(transport, c.config.advertise); err != nil {
		_ = transport.Shutdown()
		return sdk.FieldErrorf("advertise", "set it to this core's address, which could not be worked out: %w", err)
	}
	c.listener = l

	settings := memberlist.DefaultLANConfig()
	// With the address in the name, a core that comes back elsewhere does not conflict with its old self.
	settings.Name = env.Core + "@" + c.self.String()
	settings.Label = env.Cluster
	settings.Keyring = c.config.keyring
	settings.Transport = deadlineTransport{transport, settings.TCPTimeout}
	settings.AdvertiseAddr, settings.AdvertisePort = c.self.Addr().String(), int(c.self.Port())
	settings.EnableCompression = false // it costs more time than it saves on a local network
	settings.Logger = quiet
	settings.Delegate, settings.Events = delegate{c}, delegate{c}
	if c.members, err = memberlist.Create(settings); err != nil {
		_ = transport.Shutdown()
		return fmt.Errorf("starting gossip on %s: %w", c.self, err)
	}
	close(c.opened)
	c.log.Info("gossiping", "address", c.self.String(), "encrypted", c.config.keyring != nil)
	return nil
}

// advertised fills in what the user left out from the address that is bound.
func advertised(transport memberlist.Transport, wanted netip.AddrPort) (netip.AddrPort, error) {
	if wanted.Port() != 0 {
		return wanted, nil
	}
	ip, port, err := transport.FinalAdvertiseAddr("", 0)
	bound, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(cmp.Or(wanted.Addr(), bound.Unmap()), uint16(port)), err
}

func (c *cluster) close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	c.mu.Lock()
	links := slices.Collect(maps.Values(c.links))
	c.mu.Unlock()
	for _, l := range links {
		l.flush(ctx.Done())
	}
	_ = c.members.Leave(leaveTimeout) // peers that miss it find out by probing
	_ = c.members.Shutdown()          // it has no error to return
}

func (c *cluster) peers() []netip.AddrPort {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.links))
}

func (c *cluster) allKnowHorizon() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.outdated) == 0
}

func (c *cluster) isOutdated(peer netip.AddrPort) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.outdated {
		if c.alive[name] == peer {
			return true
		}
	}
	return false
}

// broadcast sends a delta to every peer, without waiting.
func (c *cluster) broadcast(delta replica.Changes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.links {
		l.add(delta)
	}
}

// send reports whether the message left. It may still not arrive, and nobody retries: repair makes up for it.
func (c *cluster) send(peer netip.AddrPort, message wire.Message) bool {
	<-c.opened
	encoded := message.Encode()
	if len(encoded) > wire.MaxMessage {
		c.warnings.raise("size", "the state is too large to send to another core", "bytes", len(encoded), "limit", wire.MaxMessage)
		return false
	}
	node := &memberlist.Node{Addr: peer.Addr().AsSlice(), Port: peer.Port()}
	for frame := range wire.Split(c.self, rand.Uint64(), encoded) {
		if err := c.members.SendReliable(node, frame); err != nil {
			c.log.Debug("could not send to a core", "address", peer.String(), "error", err)
			return false
		}
	}
	return true
}

// delegate is what memberlist calls. Its broadcast queue and its exchange of state go unused:
// the one loses messages above a packet's size, and the other is slow and capped.
type delegate struct{ *cluster }

func (d delegate) NotifyMsg(frame []byte)        { d.listener.receive(frame) }
func (delegate) NodeMeta(int) []byte             { return []byte{knowsHorizon} }
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

// NotifyUpdate is how a core that restarts as another release, too quickly to be missed, is noticed.
func (d delegate) NotifyUpdate(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.outdated, node.Name)
	if len(node.Meta) == 0 {
		d.outdated[node.Name] = true
	}
}

func (d delegate) NotifyJoin(node *memberlist.Node) {
	ip, _ := netip.AddrFromSlice(node.Addr)
	peer := netip.AddrPortFrom(ip.Unmap(), node.Port)
	if peer == d.self {
		return
	}
	d.log.Info("a core joined", "core", node.Name)
	d.NotifyUpdate(node)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.alive[node.Name] = peer
	delete(d.lost, peer)
	if d.links[peer] == nil {
		d.links[peer] = &link{send: func(m wire.Message) { d.send(peer, m) }}
	}
	d.warnings.clear(peer.String())
	d.warnings.clear(refusedBy(peer))
	d.listener.peerJoined(peer)
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	peer, known := d.alive[node.Name]
	delete(d.alive, node.Name)
	delete(d.outdated, node.Name)
	if known && !slices.Contains(slices.Collect(maps.Values(d.alive)), peer) {
		d.log.Info("a core left or stopped answering", "core", node.Name)
		delete(d.links, peer)
		d.lost[peer] = time.Now()
	}
}
