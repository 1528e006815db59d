package gce

import (
	"maps"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// provisional keeps VMs out of lists until their launch has made them. Compute Engine lists a VM before
// it knows that there is stock, and a full zone must read as a refusal, not as VMs that died young.
type provisional struct {
	mu         sync.Mutex
	calls      map[string]int       // of Create, by token
	shortfalls map[string]shortfall // by token
}

// shortfall is a launch that made less than it was asked for.
type shortfall struct {
	made map[string]bool
	// until is when lists have stopped showing the others.
	until time.Time
}

func newProvisional() *provisional {
	return &provisional{calls: map[string]int{}, shortfalls: map[string]shortfall{}}
}

func (p *provisional) begin(token string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls[token]++
}

// end takes the results of Create. After an unknown outcome nothing stays hidden.
func (p *provisional) end(token string, made []instance.Instance, err error, listLag time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.calls[token]--; p.calls[token] == 0 {
		delete(p.calls, token)
	}
	now := time.Now()
	maps.DeleteFunc(p.shortfalls, func(_ string, s shortfall) bool { return now.After(s.until) })
	if speaksForToken(err) {
		ids := lo.SliceToMap(made, func(i instance.Instance) (string, bool) { return i.ID, true })
		p.shortfalls[token] = shortfall{ids, now.Add(listLag)}
	}
}

// hides never holds for a VM that runs.
func (p *provisional) hides(vm *computepb.Instance) bool {
	if vm.GetStatus() == "RUNNING" {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	token := vm.GetLabels()[instance.TagLaunch]
	short := p.shortfalls[token]
	return p.calls[token] > 0 || time.Now().Before(short.until) && !short.made[idOf(vm).String()]
}

// speaksForToken reports an error after which a launch will make nothing more.
func speaksForToken(err error) bool {
	class := sdk.ClassOf(err)
	return class == sdk.Invalid || class == sdk.NoCapacity || class == sdk.Busy
}
