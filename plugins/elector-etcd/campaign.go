package etcd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// abandonTimeout is short because the caller is waiting, and the lease would run out anyway.
const abandonTimeout = time.Second

func (p *provider) Campaign(ctx context.Context, candidate elector.Candidate) (elector.Term, error) {
	ctx, done, err := p.begin(ctx)
	if err != nil {
		return 0, err
	}
	defer done()
	var won elector.Term
	err = p.follow(ctx, func(s election) (_ bool, err error) {
		if s.last.Format > format {
			return false, sdk.Errorf(sdk.Invalid, "etcd key %s has format %d, and this plugin reads up to %d; upgrade remuda-elector-etcd",
				p.keys.last, s.last.Format, format)
		}
		if s.holder.Term == 0 {
			won, err = p.claim(ctx, candidate, s)
		}
		return won != 0, err
	})
	return won, err
}

// claim tries for vacant leadership on a fresh lease. It returns zero if another candidate was quicker.
func (p *provider) claim(ctx context.Context, candidate elector.Candidate, free election) (elector.Term, error) {
	number := p.nextTerm()
	value, err := json.Marshal(record{
		Format: format, Term: number, Name: candidate.Name, Address: candidate.Address, Nonce: rand.Text(),
	})
	if err != nil {
		return 0, err
	}
	var lease clientv3.LeaseID
	err = p.client.repeatable(ctx, askTimeout, func(ctx context.Context, etcd *clientv3.Client) error {
		granted, err := etcd.Grant(ctx, p.ttlSeconds)
		if err == nil {
			lease = granted.ID
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	var reply *clientv3.TxnResponse
	err = p.client.once(ctx, askTimeout, func(ctx context.Context, etcd *clientv3.Client) (err error) {
		reply, err = etcd.Txn(ctx).If(
			clientv3.Compare(clientv3.CreateRevision(p.keys.leader), "=", 0),
			clientv3.Compare(clientv3.ModRevision(p.keys.last), "=", free.lastRevision),
		).Then(
			clientv3.OpPut(p.keys.leader, string(value), clientv3.WithLease(lease)),
			clientv3.OpPut(p.keys.last, string(value)),
		).Commit()
		return err
	})
	if err != nil || !reply.Succeeded {
		p.abandon(ctx, lease)
		return 0, err
	}
	p.hold(newTerm(p, number, lease, []clientv3.Cmp{
		clientv3.Compare(clientv3.CreateRevision(p.keys.leader), "=", reply.Header.Revision),
		clientv3.Compare(clientv3.Value(p.keys.leader), "=", string(value)),
	}))
	return number, nil
}

// nextTerm starts from the clock, in milliseconds, so that terms rise even after etcd has lost its
// data or gone back to a snapshot. A wrong clock is harmless: the fence does not depend on the number.
func (p *provider) nextTerm() elector.Term {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.highest = max(p.highest+1, elector.Term(time.Now().UnixMilli()))
	return p.highest
}

// abandon undoes a claim that failed, or that may have succeeded unheard.
func (p *provider) abandon(ctx context.Context, lease clientv3.LeaseID) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
	defer cancel()
	if err := p.revoke(ctx, lease); err != nil {
		p.log.Debug("leaving an unused lease to run out", "error", err)
	}
}

func (p *provider) hold(t *term) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held != nil {
		_ = p.held.ledger.End("a later term began")
	}
	p.held = t
}
