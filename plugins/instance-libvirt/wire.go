package libvirt

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/digitalocean/go-libvirt/socket"
)

const (
	// headBytes is the size of a packet's length and header.
	headBytes      = 28
	maxPacketBytes = 32<<20 + 4
)

// packet is a message of libvirt's protocol.
type packet struct {
	socket.Header
	body []byte
}

func readPacket(r io.Reader) (p packet, err error) {
	head := make([]byte, headBytes)
	if _, err := io.ReadFull(r, head); err != nil {
		return p, err
	}
	length := binary.BigEndian.Uint32(head)
	if length < headBytes || length > maxPacketBytes {
		return p, fmt.Errorf("the host sent %q, which is not libvirt's protocol", head)
	}
	if _, err := binary.Decode(head[4:], binary.BigEndian, &p.Header); err != nil {
		return p, err
	}
	p.body = make([]byte, length-headBytes)
	_, err = io.ReadFull(r, p.body)
	return p, err
}

func (p packet) encode() []byte {
	length := binary.BigEndian.AppendUint32(nil, uint32(headBytes+len(p.body)))
	head, _ := binary.Append(length, binary.BigEndian, p.Header) // a header has a fixed size
	return slices.Concat(head, p.body)
}

// wire is a connection as go-libvirt reads it. It makes up for three things that the library lacks:
//
//   - It keeps the reason why the connection broke.
//   - The daemon may send a download's data ahead of its reply to the call. The library would take the data for the
//     reply, and then lose it or hang. So the data is held back.
//   - The library never confirms the end of a download, so the daemon would keep the file open.
type wire struct {
	net.Conn
	life context.Context
	end  context.CancelCauseFunc

	ready, early bytes.Buffer
	// answered is the highest serial that has had its reply.
	answered int32
}

func newWire(conn net.Conn) *wire {
	w := &wire{Conn: conn}
	w.life, w.end = context.WithCancelCause(context.Background())
	return w
}

func (w *wire) Read(b []byte) (int, error) {
	for w.ready.Len() == 0 {
		if err := w.receive(); err != nil {
			w.end(err)
			w.Close()
			return 0, io.EOF
		}
	}
	return w.ready.Read(b)
}

func (w *wire) receive() error {
	p, err := readPacket(w.Conn)
	switch {
	case err != nil:
	case p.Type == socket.Stream && p.Status == socket.StatusContinue && len(p.body) == 0:
		// The daemon's answer to this then ends the download.
		p.Status = socket.StatusOK
		_, err = w.Write(p.encode())
	case p.Type == socket.Stream && p.Serial > w.answered:
		w.early.Write(p.encode())
	case p.Type == socket.Reply:
		w.answered = max(w.answered, p.Serial)
		w.ready.Write(p.encode())
		_, err = w.early.WriteTo(&w.ready)
	default:
		w.ready.Write(p.encode())
	}
	return err
}
