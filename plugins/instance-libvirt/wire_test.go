package libvirt

import (
	"bytes"
	"context"
	"net"
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"
	"github.com/digitalocean/go-libvirt/socket/dialers"
	"github.com/stretchr/testify/require"
)

func TestADownloadThatOvertakesItsReplyIsWholeAndConfirmed(t *testing.T) {
	const procDownload = 209
	near, far := net.Pipe()
	defer near.Close()
	confirmed := make(chan packet, 1)
	go func() {
		send := func(p packet, kind, status uint32, body string) {
			p.Type, p.Status, p.body = kind, status, []byte(body)
			p.send(far)
		}
		for p, err := readPacket(far); err == nil; p, err = readPacket(far) {
			if p.Procedure != procDownload {
				send(p, socket.Reply, socket.StatusOK, "\x00\x00\x00\x00")
				continue
			}
			send(p, socket.Stream, socket.StatusContinue, "early, ")
			send(p, socket.Reply, socket.StatusOK, "")
			send(p, socket.Stream, socket.StatusContinue, "late")
			send(p, socket.Stream, socket.StatusContinue, "")
			answer, _ := readPacket(far)
			confirmed <- answer
			send(p, socket.Stream, socket.StatusOK, "")
		}
	}()
	client := virt.NewWithDialer(dialers.NewAlreadyConnected(newWire(near)))
	require.NoError(t, client.Connect())
	var got bytes.Buffer
	require.NoError(t, client.StorageVolDownload(virt.StorageVol{}, &got, 0, 0, 0))
	require.Equal(t, "early, late", got.String())
	require.Len(t, confirmed, 1)
	answer := <-confirmed
	require.Equal(t, []uint32{socket.Stream, socket.StatusOK}, []uint32{answer.Type, answer.Status})
}

func TestWhatALoginScriptPrintsIsQuoted(t *testing.T) {
	near, far := net.Pipe()
	go func() { _, _ = far.Write([]byte("Welcome to the hypervisor, and have a nice day\n")) }()
	w := newWire(near)
	_, err := w.Read(make([]byte, 4))
	require.Error(t, err)
	require.ErrorContains(t, context.Cause(w.life), `"Welcome to the hypervisor, a", which is not libvirt's protocol`)
}
