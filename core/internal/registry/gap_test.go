package registry

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/sdk/state"
)

// unwatchable is one core's link to a state, whose watch a test can cut.
type unwatchable struct {
	*memory
	mu   sync.Mutex
	cut  bool
	stop context.CancelFunc
}

func (u *unwatchable) Watch(ctx context.Context, prefix string, emit func(state.Update)) error {
	u.mu.Lock()
	ctx, u.stop = context.WithCancel(ctx)
	cut := u.cut
	u.mu.Unlock()
	if cut {
		return down(ctx, prefix)
	}
	return u.memory.Watch(ctx, prefix, emit)
}

func (u *unwatchable) setCut(cut bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.cut = cut
	u.stop()
}

func TestAFormerLeaderLearnsWhatItsSuccessorDidDuringAGapInItsWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := &unwatchable{memory: newMemory()}
		former, successor := open(t, link, "a"), open(t, link.memory, "b")
		lead := func(r *Registry, size int) {
			p := r.Lead(t.Context())
			publish(p, steady("web"), running(size))
			pass(5 * time.Second)
			p.Close()
		}
		lead(former, 3)
		link.setCut(true)
		lead(successor, 1)
		assert.Len(t, nodes(former), 3)

		link.setCut(false)
		pass(time.Minute)
		assert.Len(t, nodes(former), 1)
	})
}

func TestALeaderThatHasYetToListWritesBackTheNodesOfALostState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		earlier := open(t, provider, "a")
		publish(earlier.Lead(t.Context()), steady("web"), running(3))
		pass(time.Second)
		earlier.Close()

		restarted := open(t, provider, "a")
		p := restarted.Lead(t.Context())
		p.Retain([]string{"web"})
		p.PublishGroup(steady("web"))
		pass(time.Second)
		provider.lose()
		pass(time.Minute)
		assert.Len(t, nodes(restarted), 3)
		assert.Len(t, provider.keys("node/"), 3)
	})
}
