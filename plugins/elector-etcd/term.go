package etcd

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// term is a spell of leadership that this provider won. All of its transactions carry its fence.
type term struct {
	client *client
	keys   keys
	number elector.Term
	lease  clientv3.LeaseID
	fence  []clientv3.Cmp
	// ctx ends with the term. Its cause wraps elector.ErrDeposed.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// recovered is closed once the commits of earlier terms are tidied up.
	recovered chan struct{}

	mu         sync.Mutex
	busy       map[string]chan struct{} // ledger key -> closed when the commit that writes it is over
	longValues map[string]int           // ledger key -> its number of parts, if several
}

func newTerm(p *provider, number elector.Term, lease clientv3.LeaseID, fence []clientv3.Cmp) *term {
	t := &term{
		client: p.client, keys: p.keys, number: number, lease: lease, fence: fence,
		recovered: make(chan struct{}), busy: map[string]chan struct{}{}, longValues: map[string]int{},
	}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	return t
}

// end refuses all further use of the term, and returns the refusal. The lease stands until the core
// resigns, because the core may act for as long as its last renewal promised.
func (t *term) end(why string) error {
	t.cancel(fmt.Errorf("%w: %s", elector.ErrDeposed, why))
	return context.Cause(t.ctx)
}

// fenced returns a request for a transaction that does nothing unless the term lasts.
func (t *term) fenced(ops []clientv3.Op, reply **clientv3.TxnResponse) request {
	if len(ops) == 0 {
		// A member answers a transaction without operations from its own, perhaps stale, copy.
		ops = []clientv3.Op{clientv3.OpGet(t.keys.leader, clientv3.WithCountOnly())}
	}
	return func(ctx context.Context, etcd *clientv3.Client) (err error) {
		*reply, err = etcd.Txn(ctx).If(t.fence...).Then(ops...).Commit()
		return err
	}
}

const whyFenced = "its key is gone from etcd"

// read returns, at one revision, the cells that the gets find under data/.
func (t *term) read(ctx context.Context, timeout time.Duration, gets ...clientv3.Op) ([]cell, error) {
	var reply *clientv3.TxnResponse
	if err := t.client.repeatable(ctx, timeout, t.fenced(gets, &reply)); err != nil {
		return nil, err
	}
	if !reply.Succeeded {
		return nil, t.end(whyFenced)
	}
	var cells []cell
	for _, response := range reply.Responses {
		for _, kv := range response.GetResponseRange().Kvs {
			cells = append(cells, cell{strings.TrimPrefix(string(kv.Key), t.keys.data), kv.Value})
		}
	}
	return cells, nil
}

// write runs one transaction. If its outcome is unknown, the term ends: the transaction could still
// arrive, on top of a later one, and only a new fence can rule that out.
func (t *term) write(ops ...clientv3.Op) error {
	var reply *clientv3.TxnResponse
	err := t.client.once(t.ctx, writeTimeout, t.fenced(ops, &reply))
	switch {
	case err == nil && !reply.Succeeded:
		return t.end(whyFenced)
	case err != nil && t.ctx.Err() != nil:
		// This is not ErrDeposed, which a caller may take to mean that nothing was written.
		return fmt.Errorf("the outcome of a write is unknown, since %s", context.Cause(t.ctx).Error())
	case err != nil && sdk.ClassOf(err) == sdk.Unknown:
		_ = t.end("the outcome of a write is unknown: " + err.Error())
	}
	return err
}

// lock waits until no other commit writes any of the keys, and takes them all at once.
func (t *term) lock(ctx context.Context, keys []string) (unlock func(), err error) {
	over := make(chan struct{})
	for wait := t.recovered; wait != nil; wait = t.tryLock(keys, over) {
		select {
		case <-wait:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if err := context.Cause(t.ctx); err != nil {
			return nil, err
		}
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, key := range keys {
			delete(t.busy, key)
		}
		close(over)
	}, nil
}

// tryLock returns nil if it took the keys, and otherwise what to wait for.
func (t *term) tryLock(keys []string, over chan struct{}) chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range keys {
		if other, taken := t.busy[key]; taken {
			return other
		}
	}
	for _, key := range keys {
		t.busy[key] = over
	}
	return nil
}
