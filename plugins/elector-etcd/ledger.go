package etcd

import (
	"context"
	"crypto/rand"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda/remuda/sdk/elector"
)

func (p *provider) Read(ctx context.Context, number elector.Term) ([]elector.Entry, error) {
	t, err := p.term(number)
	if err != nil {
		return nil, err
	}
	stored, err := t.read(ctx, readTimeout, clientv3.OpGet(p.keys.data, clientv3.WithPrefix()))
	if err != nil {
		return nil, err
	}
	return entriesOf(stored)
}

func (p *provider) Commit(ctx context.Context, number elector.Term, changes elector.Changes) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t, err := p.term(number)
	if err != nil {
		return err
	}
	if err := changes.Validate(); err != nil {
		return err
	}
	unlock, err := t.lock(ctx, changes.Keys())
	if err != nil {
		return err
	}
	t.mu.Lock()
	cells := cellsOf(changes, t.longValues)
	t.mu.Unlock()

	// The commit runs on if the caller gives up, since breaking it off would cost the term.
	result := make(chan error, 1)
	go func() {
		defer unlock()
		result <- t.commit(cells)
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commit writes cells in one transaction if they fit. If not, it stages them, passes a commit point
// and copies them into place. Readers see staged cells from the commit point on, and a successor
// finishes or discards whatever a crash leaves.
func (t *term) commit(cells []cell) error {
	batches := batchesOf(cells)
	if len(batches) == 1 {
		return t.place(batches)
	}
	id := rand.Text()
	staged, committed := t.keys.data+stagedDir+id+"/", t.keys.data+committedDir+id
	tidy := []clientv3.Op{clientv3.OpDelete(staged, clientv3.WithPrefix()), clientv3.OpDelete(committed)}

	if err := t.stage(batches, staged, committed); err != nil {
		_ = t.write(tidy...) // If the term has ended, this is left to the next.
		return err
	}
	err := t.place(batches)
	if err == nil {
		err = t.write(tidy...)
	}
	if err != nil {
		// The commit stands, but its staged cells would hide later writes until a new term clears them.
		_ = t.end("a large commit could not be tidied up: " + err.Error())
	}
	return nil
}

// stage uses the same batches as place, with longer keys. So an etcd with tight limits refuses a
// commit before its commit point, never after.
func (t *term) stage(batches [][]cell, staged, committed string) error {
	for _, batch := range batches {
		ops := make([]clientv3.Op, len(batch))
		for i, c := range batch {
			ops[i] = clientv3.OpPut(staged+c.key, string(c.value))
		}
		if err := t.write(ops...); err != nil {
			return err
		}
	}
	return t.write(clientv3.OpPut(committed, ""))
}

// place writes cells where they belong.
func (t *term) place(batches [][]cell) error {
	for _, batch := range batches {
		ops := make([]clientv3.Op, len(batch))
		for i, c := range batch {
			if len(c.value) == 0 {
				ops[i] = clientv3.OpDelete(t.keys.data + c.key)
			} else {
				ops[i] = clientv3.OpPut(t.keys.data+c.key, string(c.value))
			}
		}
		if err := t.write(ops...); err != nil {
			return err
		}
		for _, c := range batch {
			t.notePart(c.key, len(c.value) > 0)
		}
	}
	return nil
}

// notePart keeps longValues true, so that a shorter value can delete the parts that it does not need.
// A value's parts run from zero without a gap, so the order of the notes does not matter.
func (t *term) notePart(cellKey string, present bool) {
	key, part, ok := parsePartKey(cellKey)
	if !ok || part == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if present {
		t.longValues[key] = max(t.longValues[key], part+1)
	} else if t.longValues[key] = min(t.longValues[key], part); t.longValues[key] <= 1 {
		delete(t.longValues, key)
	}
}

// recover readies the term for commits, or ends it.
func (t *term) recover() {
	defer close(t.recovered)
	if err := t.finishEarlierCommits(); err != nil {
		_ = t.end("checking for unfinished commits: " + err.Error())
	}
}

func (t *term) finishEarlierCommits() error {
	staged, committed := t.keys.data+stagedDir, t.keys.data+committedDir
	stored, err := t.read(t.ctx, readTimeout,
		clientv3.OpGet(t.keys.data+partsDir, clientv3.WithPrefix(), clientv3.WithKeysOnly()),
		clientv3.OpGet(staged, clientv3.WithPrefix()),
		clientv3.OpGet(committed, clientv3.WithPrefix()))
	if err != nil {
		return err
	}
	leftovers := false
	for _, c := range stored {
		t.notePart(c.key, true)
		leftovers = leftovers || !strings.HasPrefix(c.key, partsDir)
	}
	if !leftovers {
		return nil
	}
	if err := t.place(batchesOf(committedCells(stored))); err != nil {
		return err
	}
	return t.write(clientv3.OpDelete(staged, clientv3.WithPrefix()), clientv3.OpDelete(committed, clientv3.WithPrefix()))
}
