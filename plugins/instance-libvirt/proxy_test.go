package libvirt

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/virttest"
)

// A fault is what the proxy does to one call.
type fault int

const (
	// kill lets the daemon carry the call out, and nothing more pass. To the host, the plugin has died.
	kill fault = iota
	// refuse answers with an error in the daemon's place.
	refuse
	// freeze passes nothing more, and keeps the connections open.
	freeze
)

// The numbers of libvirt's calls that change something, from its remote_protocol.x.
const procDomainCreate = 9

var changingCalls = map[uint32]string{
	procDomainCreate: "start", 11: "define", 12: "cut the power", 93: "make a volume", 94: "delete a volume", 208: "upload",
	231: "undefine", 258: "press the power button", 260: "resize", 264: "write metadata", 291: "reserve",
}

// proxy stands between a provider and the private daemon, and spoils one call.
type proxy struct {
	uri string

	mu    sync.Mutex
	conns []net.Conn
	// picks says whether a call is the one.
	picks   func(procedure uint32) bool
	fault   fault
	message string
	struck  bool
}

func newProxy(t *testing.T) *proxy {
	dir, err := os.MkdirTemp("/run", "proxy") // a socket's path must be short
	require.NoError(t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	require.NoError(t, err)
	x := &proxy{uri: "qemu:///system?socket=" + listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		x.hangUp()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go x.serve(client)
		}
	}()
	return x
}

func (x *proxy) arm(f fault, message string, picks func(procedure uint32) bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.fault, x.message, x.picks, x.struck = f, message, picks, false
}

// disarm lets all pass again, and reports whether the fault had struck.
func (x *proxy) disarm() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	struck := x.struck
	x.picks, x.struck = nil, false
	return struck
}

func (x *proxy) hangUp() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, conn := range x.conns {
		conn.Close()
	}
	x.conns = nil
}

// judge says whether to spoil a call, and whether the fault struck before it.
func (x *proxy) judge(procedure uint32) (f fault, message string, now, before bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	before = x.struck
	now = !before && x.picks != nil && x.picks(procedure)
	x.struck = before || now
	return x.fault, x.message, now, before
}

func (p packet) send(w io.Writer) {
	_, _ = w.Write(p.encode()) // the next read fails too
}

func (p packet) refusal(message string) packet {
	p.Type, p.Status = socket.Reply, socket.StatusError
	p.body, _ = binary.Append(nil, binary.BigEndian, []uint32{uint32(virt.ErrInternalError), 0, 1, uint32(len(message))})
	p.body = slices.Concat(p.body, []byte(message), make([]byte, -len(message)&3+4))
	return p
}

func (x *proxy) serve(client net.Conn) {
	defer client.Close()
	daemon, err := net.Dial("unix", virttest.Socket)
	if err != nil {
		return
	}
	defer daemon.Close()
	x.mu.Lock()
	x.conns = append(x.conns, client, daemon)
	x.mu.Unlock()

	var fatal sync.Map // the serial of the call whose answer never arrives
	go func() {
		defer client.Close()
		for p, err := readPacket(daemon); err == nil; p, err = readPacket(daemon) {
			if _, last := fatal.Load(p.Serial); last {
				x.hangUp()
			}
			p.send(client)
		}
	}()
	for p, err := readPacket(client); err == nil; p, err = readPacket(client) {
		if p.Type != socket.Call {
			p.send(daemon)
			continue
		}
		switch f, message, now, before := x.judge(p.Procedure); {
		case f == freeze && (now || before):
		case f == kill && before:
			return
		case f == kill && now:
			fatal.Store(p.Serial, true)
			p.send(daemon)
		case now:
			p.refusal(message).send(client)
		default:
			p.send(daemon)
		}
	}
}
