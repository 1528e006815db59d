package gossip

import (
	"sync"

	"github.com/remuda/remuda/plugins/state-gossip/internal/replica"
	"github.com/remuda/remuda/plugins/state-gossip/internal/wire"
)

// maxBacklog is how many bytes of writes wait for a slow peer. Beyond it they are dropped, and the peer pulls them.
const maxBacklog = 16 << 20

// link sends this core's writes to one peer. Writes made during a send go together in the next,
// so a slow peer delays neither the writer nor another peer.
type link struct {
	send func(wire.Message)

	mu      sync.Mutex
	backlog replica.Changes
	size    int
	// sending is nil when there is nothing to send, and closed when that is next so.
	sending chan struct{}
}

// add queues the delta that follows the last one added.
func (l *link) add(delta replica.Changes) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size == 0 || l.size > maxBacklog {
		l.backlog, l.size = replica.Changes{Base: delta.Base}, 0
	}
	l.backlog.Seen = delta.Seen
	l.backlog.Entries = append(l.backlog.Entries, delta.Entries...)
	l.size += wire.Size(delta.Entries)
	if l.sending == nil {
		l.sending = make(chan struct{})
		go l.drain()
	}
}

func (l *link) drain() {
	for {
		delta, ok := l.take()
		if !ok {
			return
		}
		l.send(wire.Message{Kind: wire.Delta, Changes: delta})
	}
}

func (l *link) take() (delta replica.Changes, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delta, ok = l.backlog, l.size > 0
	l.backlog, l.size = replica.Changes{}, 0
	if !ok {
		close(l.sending)
		l.sending = nil
	}
	return delta, ok
}

// flush returns when the backlog has been sent, or giveUp is closed.
func (l *link) flush(giveUp <-chan struct{}) {
	l.mu.Lock()
	sending := l.sending
	l.mu.Unlock()
	if sending != nil {
		select {
		case <-sending:
		case <-giveUp:
		}
	}
}
