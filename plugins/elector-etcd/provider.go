// Package etcd is the elector plugin that elects a leader, and keeps the ledger, in etcd.
//
// The leader is whoever created one key, on a lease that only the core's Renew extends. Other candidates
// hold nothing while they wait for the key to go, so none can win on a lease that has already run out.
package etcd

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

type provider struct {
	client     *client
	keys       keys
	core       string
	ttlSeconds int64
	log        hclog.Logger

	// life ends when Close is called. work counts what must finish before the client is closed.
	life context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	mu      sync.Mutex
	held    *term        // the latest term won, until it is resigned
	highest elector.Term // of all terms seen
}

// New returns the provider without waiting for etcd.
func New(_ context.Context, env sdk.Env, settings Settings) (elector.Provider, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	client, err := newClient(settings)
	if err != nil {
		return nil, err
	}
	p := &provider{
		client:     client,
		keys:       keysOf(settings.Prefix, env.Cluster),
		core:       env.Core,
		ttlSeconds: int64(math.Ceil(settings.TTL.Seconds())),
		log:        env.Log,
	}
	p.life, p.stop = context.WithCancel(context.Background())
	return p, nil
}

// term returns the term if this provider holds it and does not know it to have ended.
func (p *provider) term(number elector.Term) (*term, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == nil || p.held.number != number {
		return nil, elector.ErrDeposed
	}
	return p.held, p.held.ledger.Err()
}

func (p *provider) Renew(ctx context.Context, number elector.Term) (time.Duration, error) {
	t, err := p.term(number)
	if err != nil {
		return 0, err
	}
	// A lease can outlive the key that it was meant for.
	if _, err := t.read(ctx, askTimeout); err != nil {
		return 0, err
	}
	var granted time.Duration
	err = p.client.repeatable(ctx, askTimeout, func(ctx context.Context, etcd *clientv3.Client) error {
		reply, err := etcd.KeepAliveOnce(ctx, t.lease)
		if err == nil {
			granted = time.Duration(reply.TTL) * time.Second
		}
		return ignoreLostLease(err)
	})
	if err == nil && granted == 0 {
		err = t.ledger.End("its lease ran out")
	}
	return granted, err
}

func (p *provider) Resign(ctx context.Context, number elector.Term) error {
	t, _ := p.term(number)
	if t == nil {
		return p.resignInherited(ctx, number)
	}
	_ = t.ledger.End("it was resigned")
	if err := p.revoke(ctx, t.lease); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == t {
		p.held = nil
	}
	return nil
}

// resignInherited ends a term that this core won through a plugin process that has since been killed.
func (p *provider) resignInherited(ctx context.Context, number elector.Term) error {
	election, err := p.readElection(ctx)
	if err != nil || number == 0 || election.holder.Term != number || election.holder.Name != p.core {
		return err
	}
	return p.revoke(ctx, election.lease)
}

// revoke ends a lease, and with it the leader key if that is on it.
func (p *provider) revoke(ctx context.Context, lease clientv3.LeaseID) error {
	return p.client.repeatable(ctx, askTimeout, func(ctx context.Context, etcd *clientv3.Client) error {
		_, err := etcd.Revoke(ctx, lease)
		return ignoreLostLease(err)
	})
}

func ignoreLostLease(err error) error {
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return nil
	}
	return err
}

// begin ties a long call to the provider's life. Call done when it is over.
func (p *provider) begin(ctx context.Context) (_ context.Context, done func(), _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return nil, nil, errClosed
	}
	p.work.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	untie := context.AfterFunc(p.life, func() { cancel(errClosed) })
	return ctx, func() {
		untie()
		cancel(nil)
		p.work.Done()
	}, nil
}

// Close resigns at once, so that a core's death costs no lease's worth of waiting.
func (p *provider) Close() error {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.work.Wait() // A campaign may be just about to win.

	p.mu.Lock()
	held := p.held
	p.mu.Unlock()
	var err error
	if held != nil {
		ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
		defer cancel()
		err = p.Resign(ctx, held.number)
	}
	return errors.Join(err, p.client.close())
}
