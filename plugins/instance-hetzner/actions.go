package hetzner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"
)

const (
	actionsPerRequest = 25
	// actionPatience is how long a call follows an action.
	actionPatience = 3 * time.Minute
)

// actions follows what Hetzner has accepted to its end. One poll asks about all that any call is waiting for.
type actions struct {
	api     *api
	awaited sync.Map // ID -> nil
	poll    *shared[map[int64]*hcloud.Action]
}

func newActions(api *api) *actions {
	a := &actions{api: api}
	a.poll = newShared(api.polls, a.read)
	return a
}

// await returns an hcloud.ActionError as soon as one of the actions has failed. Any other error means that
// they were not seen to end within the given time.
func (a *actions) await(ctx context.Context, patience time.Duration, started ...*hcloud.Action) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	left := lo.KeyBy(lo.Compact(started), func(action *hcloud.Action) int64 { return action.ID })
	for id := range left {
		a.awaited.Store(id, nil)
		defer a.awaited.Delete(id)
	}
	for pause := a.api.tick(); ; pause = min(2*pause, 4*a.api.tick()) {
		for _, id := range slices.Sorted(maps.Keys(left)) {
			if err := left[id].Error(); err != nil {
				return err
			}
			if left[id].Status == hcloud.ActionStatusSuccess {
				delete(left, id)
				a.awaited.Delete(id)
			}
		}
		if len(left) == 0 {
			return nil
		}
		asked := time.Now()
		if err := sleep(ctx, pause); err != nil {
			return fmt.Errorf("%s has not been seen to end: %w", lo.Values(left)[0].Command, err)
		}
		news, _ := a.poll.after(ctx, asked) // a poll that fails is only no news
		for id := range left {
			if news[id] != nil {
				left[id] = news[id]
			}
		}
	}
}

func (a *actions) read(ctx context.Context) (map[int64]*hcloud.Action, error) {
	var ids []int64
	for id := range a.awaited.Range {
		ids = append(ids, id.(int64))
	}
	news := map[int64]*hcloud.Action{}
	for some := range slices.Chunk(ids, actionsPerRequest) {
		found, _, err := a.api.Action.List(withPriority(ctx, ordinary), hcloud.ActionListOpts{ID: some})
		if err != nil {
			return news, err
		}
		for _, action := range found {
			news[action.ID] = action
		}
	}
	return news, nil
}

// run makes a request that starts an action, and follows that.
func (a *actions) run(ctx context.Context, start func() (*hcloud.Action, *hcloud.Response, error)) error {
	action, _, err := start()
	if err != nil {
		return err
	}
	return a.await(ctx, actionPatience, action)
}
