package wire

import (
	"bytes"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/state-gossip/internal/replica"
)

var (
	sender  = netip.MustParseAddrPort("127.0.0.1:7946")
	entries = []replica.Entry{
		{Key: "kept", Value: []byte("value"), Stamp: replica.Stamp{Time: 1_800_000_000_000_000_000, Origin: 1}},
		{Key: "deleted", Stamp: replica.Stamp{Time: 20, Origin: 1 << 63}},
	}
	seen     = replica.Vector{1: 1_800_000_000_000_000_000, 1 << 63: 20}
	complete = replica.Changes{Base: replica.Vector{}, Seen: seen, Entries: entries, Complete: true, Collected: replica.Vector{1: 5}}
	// samples holds what each frozen frame says.
	samples = map[string]Message{
		"v1-delta.frame":   {Kind: Delta, Changes: replica.Changes{Base: replica.Vector{1: 10}, Seen: seen, Entries: entries}},
		"v1-request.frame": {Kind: Request, Digest: replica.Digest{Seen: seen, Checksum: 1<<64 - 1}},
		"v1-reply.frame":   {Kind: Reply, Changes: complete},
	}
)

func sample(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return content
}

func TestVersion1FramesAreStillSpoken(t *testing.T) {
	for name, want := range samples {
		frame, err := DecodeFrame(sample(t, name))
		require.NoError(t, err)
		assert.Equal(t, sender, frame.From)
		message, err := DecodeMessage(frame.Payload)
		require.NoError(t, err)
		assert.Equal(t, want, message)
		assert.Equal(t, [][]byte{sample(t, name)}, slices.Collect(Split(sender, 7, want.Encode())))
	}
}

func TestVersion1SnapshotIsStillRead(t *testing.T) {
	snapshot, err := DecodeSnapshot(sample(t, "v1.snapshot"))
	require.NoError(t, err)
	assert.Equal(t, Snapshot{Cluster: "demo", Changes: complete}, snapshot)
}

func TestNewerVersionsAreRefusedByName(t *testing.T) {
	_, err := DecodeFrame([]byte{Version + 1, 0xff})
	assert.ErrorIs(t, err, ErrNewer)
	_, err = DecodeSnapshot(append([]byte(snapshotMagic), Version+1))
	assert.ErrorContains(t, err, "version 2, while this plugin reads version 1")
}

func TestAnyDamageToASnapshotIsNoticed(t *testing.T) {
	whole := sample(t, "v1.snapshot")
	for i := range whole {
		_, err := DecodeSnapshot(whole[:i])
		assert.ErrorIs(t, err, ErrMalformed, "cut at %d", i)
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		_, err = DecodeSnapshot(flipped)
		assert.ErrorIs(t, err, ErrMalformed, "flipped at %d", i)
	}
}

func TestLongMessagesAreAssembledInAnyOrder(t *testing.T) {
	message := bytes.Repeat([]byte("0123456"), framePayload/2)
	var frames []Frame
	for raw := range Split(sender, 1, message) {
		frame, err := DecodeFrame(raw)
		require.NoError(t, err)
		frames = append(frames, frame)
	}
	require.Len(t, frames, 4)

	var assembler Assembler
	now := time.Now()
	for _, i := range []int{3, 0, 0, 2} {
		require.Nil(t, assembler.Add(frames[i], now))
	}
	assert.True(t, bytes.Equal(message, assembler.Add(frames[1], now)))

	assembler.Add(frames[0], now)
	assembler.Add(Frame{Count: 1}, now.Add(abandonAfter+time.Second))
	assert.Empty(t, assembler.unfinished, "a message that lost a frame is dropped")
}

func TestAnOversizedMessageIsRefusedAtItsFirstFrame(t *testing.T) {
	_, err := DecodeFrame(Frame{From: sender, Count: MaxMessage/framePayload + 1, Payload: []byte{1}}.encode())
	assert.ErrorContains(t, err, "above the limit")
}

// FuzzDecode checks that no bytes cause a panic, and that whatever decodes survives another round trip.
func FuzzDecode(f *testing.F) {
	for name, message := range samples {
		f.Add(sample(f, name))
		f.Add(message.Encode())
	}
	f.Add(sample(f, "v1.snapshot"))
	f.Fuzz(func(t *testing.T, b []byte) {
		if frame, err := DecodeFrame(b); err == nil {
			again, err := DecodeFrame(frame.encode())
			require.NoError(t, err)
			require.Equal(t, frame, again)
			new(Assembler).Add(frame, time.Now())
		}
		if message, err := DecodeMessage(b); err == nil {
			again, err := DecodeMessage(message.Encode())
			require.NoError(t, err)
			require.Equal(t, message, again)
			r := replica.New(1)
			r.Merge(message.Changes)
			_, err = DecodeSnapshot(Snapshot{Changes: r.All()}.Encode())
			require.NoError(t, err, "a message made the replica unsavable")
		}
		if snapshot, err := DecodeSnapshot(b); err == nil {
			again, err := DecodeSnapshot(snapshot.Encode())
			require.NoError(t, err)
			require.Equal(t, snapshot, again)
		}
	})
}
