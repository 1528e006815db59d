package conformance

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk/instance"
)

// sweep removes what the lab has made, even through a provider that is broken.
func (l lab[Template]) sweep(t *trial) {
	l.trial = t
	l = l.current()
	if empty(l.answered) {
		return // nothing was launched
	}
	var known []string
	for id := range l.created.Range {
		if id != "" {
			known = append(known, id.(string))
		}
	}
	// These go first, in case List is what is broken.
	var refusal error
	for batch := range slices.Chunk(known, l.batch()) {
		refusal = errors.Join(refusal, l.retryBatch(l.provider.Destroy, batch))
	}
	shown := time.Now().Add(l.info.ListLag)
	l.await(fmt.Sprintf("them to go (the first Destroy returned %v)", refusal), func() bool {
		late := !time.Now().Before(shown)
		left := lo.Filter(l.selected(l.inCluster()),
			func(i instance.Instance, _ int) bool { return exists(i) })
		for _, i := range left {
			if i.State == instance.Stopping {
				continue
			}
			// While lists lag, this may repeat a Destroy that worked. Refusing that is for another check to blame.
			err := l.retryBatch(l.provider.Destroy, []string{i.ID})
			l.require(err == nil || !late, "Destroy failed: %w", err)
		}
		// Lists may have yet to show what an unanswered launch started, or what was too new to be destroyed.
		return len(left) == 0 && (late || allTrue(l.answered) && allTrue(l.created))
	})
	if instance.AbilitiesOf(l.provider).Retire {
		for key := range l.members.Range {
			// What a member keeps runs no machine, and a Retire that fails has a check of its own.
			_ = l.provider.(instance.Retirer).Retire(l.ctx, l.cluster, key.(member).group, key.(member).name)
		}
	}
}

func empty(m *sync.Map) bool {
	for range m.Range {
		return false
	}
	return true
}

func allTrue(flags *sync.Map) bool {
	for _, flag := range flags.Range {
		if !flag.(bool) {
			return false
		}
	}
	return true
}
