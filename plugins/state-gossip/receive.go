package gossip

import (
	"errors"
	"net/netip"
	"time"

	"github.com/remuda/remuda/plugins/state-gossip/internal/replica"
	"github.com/remuda/remuda/plugins/state-gossip/internal/wire"
)

// peerJoined is called under memberlist's lock, and must not block.
func (p *provider) peerJoined(peer netip.AddrPort) { p.repair.want(peer) }

// receive handles one frame, on a goroutine of its own.
func (p *provider) receive(raw []byte) {
	if err := p.handle(raw); errors.Is(err, wire.ErrNewer) {
		p.cluster.warnings.raise("newer", "ignoring another core's records; upgrade this core's plugin", "error", err)
	} else if err != nil {
		p.cluster.warnings.raise("unreadable", "ignoring a message from another core", "error", err)
	}
}

func (p *provider) handle(raw []byte) error {
	frame, err := wire.DecodeFrame(raw)
	if err != nil {
		return err
	}
	p.cluster.heardFrom(frame.From)
	if frame.Count > 1 {
		p.repair.progressed(frame.From)
	}
	whole := p.cluster.assembler.Add(frame, time.Now())
	if whole == nil {
		return nil
	}
	message, err := wire.DecodeMessage(whole)
	if err != nil {
		return err
	}
	switch message.Kind {
	case wire.Request:
		p.cluster.send(frame.From, wire.Message{Kind: wire.Reply, Changes: p.missing(message.Digest)})
	case wire.Delta:
		if !p.merge(message.Changes) {
			p.repair.want(frame.From) // an earlier delta was lost or overtaken
		}
	case wire.Reply:
		p.merge(message.Changes)
		p.repair.answered(frame.From)
	}
	return nil
}

func (p *provider) merge(changes replica.Changes) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	update, ok := p.replica.Merge(changes)
	p.feed.Publish(update)
	return ok
}

func (p *provider) missing(digest replica.Digest) replica.Changes {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.replica.Missing(digest)
}

func (p *provider) digest() replica.Digest {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.replica.Digest()
}
