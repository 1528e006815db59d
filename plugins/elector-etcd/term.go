package etcd

import (
	"context"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda/remuda/sdk/elector"
)

var errFenced = fmt.Errorf("%w: its key is gone from etcd", elector.ErrDeposed)

// term is a spell of leadership that this provider won, and the store of its ledger.
// All of its transactions carry its fence.
type term struct {
	client *client
	keys   keys
	number elector.Term
	lease  clientv3.LeaseID
	fence  []clientv3.Cmp
	ledger *elector.StagedLedger
}

func newTerm(p *provider, number elector.Term, lease clientv3.LeaseID, fence []clientv3.Cmp) *term {
	t := &term{client: p.client, keys: p.keys, number: number, lease: lease, fence: fence}
	t.ledger = elector.NewStagedLedger(t, limits)
	return t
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

// read runs a transaction that changes nothing.
func (t *term) read(ctx context.Context, timeout time.Duration, gets ...clientv3.Op) (reply *clientv3.TxnResponse, err error) {
	if err = t.client.repeatable(ctx, timeout, t.fenced(gets, &reply)); err == nil && !reply.Succeeded {
		err = errFenced
	}
	return reply, err
}

func (t *term) Get(ctx context.Context, scans ...elector.Scan) ([]elector.Entry, error) {
	gets := make([]clientv3.Op, len(scans))
	for i, scan := range scans {
		options := []clientv3.OpOption{clientv3.WithPrefix()}
		if scan.KeysOnly {
			options = append(options, clientv3.WithKeysOnly())
		}
		gets[i] = clientv3.OpGet(t.keys.data+scan.Prefix, options...)
	}
	reply, err := t.read(ctx, readTimeout, gets...)
	if err != nil {
		return nil, err
	}
	var entries []elector.Entry
	for _, response := range reply.Responses {
		for _, kv := range response.GetResponseRange().Kvs {
			entries = append(entries, elector.Entry{Key: strings.TrimPrefix(string(kv.Key), t.keys.data), Value: kv.Value})
		}
	}
	return entries, nil
}

func (t *term) Write(ctx context.Context, changes elector.Changes) error {
	var ops []clientv3.Op
	for _, entry := range changes.Put {
		ops = append(ops, clientv3.OpPut(t.keys.data+entry.Key, string(entry.Value)))
	}
	for _, key := range changes.Delete {
		ops = append(ops, clientv3.OpDelete(t.keys.data+key))
	}
	var reply *clientv3.TxnResponse
	err := t.client.once(ctx, writeTimeout, t.fenced(ops, &reply))
	if err == nil && !reply.Succeeded {
		return errFenced
	}
	return err
}
