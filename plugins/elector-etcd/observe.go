package etcd

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda/remuda/sdk/elector"
)

// pollInterval is how often the leader key is read without a prompt from the watch.
const pollInterval = time.Second

// election is the state of the election at one revision.
type election struct {
	revision int64
	// holder is zero while nobody leads.
	holder record
	lease  clientv3.LeaseID
	// last and lastRevision are zero until the first election.
	last         record
	lastRevision int64
}

func (p *provider) Observe(ctx context.Context, emit func(elector.Leader)) error {
	ctx, done, err := p.begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	var emitted *elector.Leader
	return p.follow(ctx, func(s election) (bool, error) {
		if leader := s.holder.leader(); emitted == nil || leader != *emitted {
			emitted = &leader
			emit(leader)
		}
		return false, nil
	})
}

// follow shows visit the election, now and whenever it may have changed, until visit is finished.
//
// The watch only says when to look. Every look is a linearizable read, so compaction, a wiped etcd or a
// watch that hangs on a lost member can delay the truth by one poll, but cannot hide it.
func (p *provider) follow(ctx context.Context, visit func(election) (finished bool, err error)) error {
	prompt := make(chan struct{}, 1)
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	stopWatch := func() {}
	defer func() { stopWatch() }()

	for revision := int64(0); ; {
		s, err := p.readElection(ctx)
		if err != nil {
			return err
		}
		if finished, err := visit(s); finished || err != nil {
			return err
		}
		// After a wipe, the old watch would wait for a revision far in the future.
		if revision == 0 || s.revision < revision {
			stopWatch()
			stopWatch = p.watch(ctx, prompt)
		}
		revision = s.revision
		select {
		case <-prompt:
		case <-poll.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// watch prompts when the leader key changes, and each time that it begins to watch.
func (p *provider) watch(ctx context.Context, prompt chan<- struct{}) (stop func()) {
	ctx, stop = context.WithCancel(clientv3.WithRequireLeader(ctx))
	go func() {
		for again := true; again; again = sleep(ctx, pollInterval) {
			etcd, err := p.client.connect(ctx)
			if err != nil {
				continue
			}
			// A shared stream would keep the login token that it was opened with, which expires.
			watcher := clientv3.NewWatcher(etcd)
			for range watcher.Watch(ctx, p.keys.leader, clientv3.WithCreatedNotify()) {
				select {
				case prompt <- struct{}{}:
				default:
				}
			}
			_ = watcher.Close()
		}
	}()
	return stop
}

func (p *provider) readElection(ctx context.Context) (election, error) {
	var reply *clientv3.TxnResponse
	err := p.client.repeatable(ctx, askTimeout, func(ctx context.Context, etcd *clientv3.Client) (err error) {
		reply, err = etcd.Txn(ctx).Then(clientv3.OpGet(p.keys.leader), clientv3.OpGet(p.keys.last)).Commit()
		return err
	})
	if err != nil {
		return election{}, err
	}
	s := election{revision: reply.Header.Revision}
	for _, kv := range reply.Responses[0].GetResponseRange().Kvs {
		s.lease = clientv3.LeaseID(kv.Lease)
		if s.holder, err = decodeRecord(p.keys.leader, kv.Value); err != nil {
			return election{}, err
		}
	}
	for _, kv := range reply.Responses[1].GetResponseRange().Kvs {
		s.lastRevision = kv.ModRevision
		if s.last, err = decodeRecord(p.keys.last, kv.Value); err != nil {
			return election{}, err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.highest = max(p.highest, s.last.Term)
	return s, nil
}
