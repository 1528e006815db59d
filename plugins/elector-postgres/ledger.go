package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

const (
	// maxCommitBytes keeps a commit, in hexadecimal, well under PostgreSQL's 1 GiB a message.
	maxCommitBytes = 256 << 20
	// groupBytes bounds the commits that share a transaction, during which no renewal gets through.
	groupBytes = 4 << 20
)

func (p *provider) Read(ctx context.Context, number elector.Term) ([]elector.Entry, error) {
	t, err := p.term(number)
	if err != nil {
		return nil, err
	}
	var entries []elector.Entry
	args, tx := p.fenceArgs(t), p.db.begin()
	tx.add(`SELECT key, value FROM {schema}.ledger WHERE cluster = @cluster`, args).Query(func(rows pgx.Rows) error {
		var key, value []byte
		_, err := pgx.ForEachRow(rows, []any{&key, &value}, func() error {
			entries = append(entries, elector.Entry{Key: string(key), Value: value})
			return nil
		})
		return err
	})
	// A term that lasts after the read lasted throughout it.
	lasts := tx.scan(`SELECT true FROM {schema}.clusters WHERE `+fence, args, new(bool))
	if err := tx.commit(ctx, ledgerTimeout); err != nil {
		return nil, err
	}
	if !*lasts {
		return nil, t.end(whyFenced)
	}
	slices.SortFunc(entries, func(a, b elector.Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, nil
}

// commit is one call of Commit that waits for its turn.
type commit struct {
	values map[string][]byte // nil to delete the key
	bytes  int
	result chan error
}

func (p *provider) Commit(ctx context.Context, number elector.Term, changes elector.Changes) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t, err := p.term(number)
	if err != nil {
		return err
	}
	c, err := newCommit(changes)
	if err != nil {
		return err
	}
	// The commit runs on if the caller gives up, since breaking it off would cost the term.
	t.mu.Lock()
	if t.queue = append(t.queue, c); !t.writing {
		t.writing = true
		go p.drain(t)
	}
	t.mu.Unlock()
	select {
	case err := <-c.result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func newCommit(changes elector.Changes) (*commit, error) {
	if err := changes.Validate(); err != nil {
		return nil, err
	}
	c := &commit{values: map[string][]byte{}, result: make(chan error, 1)}
	for _, key := range changes.Keys() {
		c.values[key] = nil
		c.bytes += len(key)
	}
	for _, entry := range changes.Put {
		c.bytes += len(entry.Value)
	}
	if c.bytes > maxCommitBytes {
		return nil, sdk.Errorf(sdk.Invalid, "a commit of %d MiB is over the limit of %d MiB; change fewer groups at once", c.bytes>>20, maxCommitBytes>>20)
	}
	for _, entry := range changes.Put {
		c.values[entry.Key] = slices.Clone(entry.Value) // A commit may outlast the call that brought these bytes.
	}
	return c, nil
}

// drain writes the queue in order. Transactions take turns at the cluster's row, so the commits that arrive
// during one share the next, and its wait for the disk and the standby.
func (p *provider) drain(t *term) {
	for group := t.nextGroup(); len(group) > 0; group = t.nextGroup() {
		values := group[0].values
		for _, c := range group[1:] {
			maps.Copy(values, c.values)
		}
		err := p.write(t, values)
		for _, c := range group {
			c.result <- err
		}
	}
}

func (t *term) nextGroup() (group []*commit) {
	t.mu.Lock()
	defer t.mu.Unlock()
	bytes := 0
	for _, c := range t.queue {
		if bytes += c.bytes; bytes > groupBytes && len(group) > 0 {
			break
		}
		group = append(group, c)
	}
	t.queue, t.writing = slices.Delete(t.queue, 0, len(group)), len(group) > 0
	return group
}

// write runs one transaction. If its outcome is unknown, the term ends: the transaction could still
// arrive, on top of a later one, and only a new fence can rule that out.
func (p *provider) write(t *term, values map[string][]byte) error {
	if err := context.Cause(t.ctx); err != nil {
		return err
	}
	var keys, contents, deleted [][]byte
	for key, value := range values {
		if value == nil {
			deleted = append(deleted, []byte(key))
		} else {
			keys, contents = append(keys, []byte(key)), append(contents, value)
		}
	}
	args := p.fenceArgs(t)
	args["keys"], args["values"], args["deleted"] = keys, contents, deleted
	var at position
	tx := p.db.begin()
	lasts := tx.scan(`WITH fenced AS (
			UPDATE {schema}.clusters SET commits = commits + 1, `+vouch+`
			WHERE `+fence+` RETURNING name, epoch, commits
		), deleted AS (
			DELETE FROM {schema}.ledger
			WHERE cluster = (SELECT name FROM fenced) AND digest = ANY (ARRAY(SELECT sha256(unnest(@deleted::bytea[]))))
		), put AS (
			INSERT INTO {schema}.ledger (cluster, digest, key, value)
			SELECT name, sha256(key), key, value FROM fenced, unnest(@keys::bytea[], @values::bytea[]) AS entry (key, value)
			ON CONFLICT (cluster, digest) DO UPDATE SET value = excluded.value
		)
		SELECT epoch, commits FROM fenced`, args, &at.epoch, &at.commits)
	switch err := tx.commit(t.ctx, ledgerTimeout); {
	case err != nil && t.ctx.Err() != nil:
		// This is not ErrDeposed, which a caller may take to mean that nothing was written.
		return fmt.Errorf("the outcome of a write is unknown, since %s", context.Cause(t.ctx).Error())
	case err != nil:
		if sdk.ClassOf(err) == sdk.Unknown {
			_ = t.end("the outcome of a write is unknown: " + err.Error())
		}
		return err
	case !*lasts:
		return t.end(whyFenced)
	}
	p.witness(at, t.number)
	return nil
}
