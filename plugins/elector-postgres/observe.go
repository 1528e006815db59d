package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

const (
	// pollInterval is how often the election is read without a notification.
	pollInterval = time.Second
	// A pooler passes on no notifications, so behind one, candidates and observers look this often.
	pooledCampaignInterval = 50 * time.Millisecond
	pooledObserveInterval  = 250 * time.Millisecond

	// channel carries the name of a cluster whose leader has changed.
	channel = "remuda_elector"
)

// vacantFrom is when the next leader may be elected. A server that has restarted since the last election may be a
// restored copy, which knows nothing of a later lease.
const vacantFrom = `CASE WHEN started = pg_postmaster_start_time() THEN expires
	ELSE greatest(expires, pg_postmaster_start_time() + greatest(ttl, @ttl::interval)) END`

// election is the cluster's row at one instant.
type election struct {
	// leader is zero while nobody leads.
	leader elector.Leader
	// wait is how long it is until another may be elected.
	wait  time.Duration
	doubt string
}

func (p *provider) Observe(ctx context.Context, emit func(elector.Leader)) error {
	ctx, done, err := p.begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	var emitted *elector.Leader
	return p.follow(ctx, pooledObserveInterval, func(e election) (bool, error) {
		if emitted == nil || e.leader != *emitted {
			emitted = &e.leader
			emit(e.leader)
		}
		return false, nil
	})
}

// follow shows visit the election, now and whenever it may have changed, until visit is finished.
// Notifications only say when to look, so a lost one delays the truth by one poll.
func (p *provider) follow(ctx context.Context, pooledInterval time.Duration, visit func(election) (finished bool, err error)) error {
	listening, stop := context.WithCancel(ctx)
	defer stop()
	prompt := make(chan struct{}, 1)
	go func() {
		for again := true; again; again = sleep(listening, pollInterval) {
			if err := p.listen(listening, prompt, pooledInterval); err != nil && listening.Err() == nil {
				p.log.Debug("polling, for want of notifications", "error", err)
			}
		}
	}()
	for {
		e, err := p.readElection(ctx)
		if err != nil {
			return err
		}
		if finished, err := visit(e); finished || err != nil {
			return err
		}
		next := pollInterval
		if e.wait > 0 {
			next = min(next, e.wait)
		}
		select {
		case <-prompt:
		case <-time.After(next):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// listen prompts once it is listening, and then at each change of leader.
func (p *provider) listen(ctx context.Context, prompt chan<- struct{}, pooledInterval time.Duration) error {
	pooled, err := p.db.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer conn.Close(ctx)
	send := func() {
		select {
		case prompt <- struct{}{}:
		default:
		}
	}
	// A pooler makes up the process ID that it greets a client with. LISTEN would stick to a connection that it shares.
	var backend uint32
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&backend); err != nil {
		return err
	}
	if backend != conn.PgConn().PID() {
		_ = conn.Close(ctx)
		for send(); sleep(ctx, pooledInterval); {
			send()
		}
		return nil
	}
	if _, err := conn.Exec(ctx, "LISTEN "+channel); err != nil {
		return err
	}
	for send(); ; {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if notification.Payload == p.cluster {
			send()
		}
	}
}

// announce tells the listeners to look, once the transaction has committed.
func (p *provider) announce(tx *transaction) {
	tx.add(`SELECT pg_notify('`+channel+`', @cluster)`, pgx.NamedArgs{"cluster": p.cluster})
}

// readElection first puts right whatever is amiss: the tables, the row, or the row's history.
func (p *provider) readElection(ctx context.Context) (election, error) {
	const tries = 4 // one for each remedy, and one to read
	var err error
	for range tries {
		var e election
		e, err = p.look(ctx)
		var remedy func(context.Context) error
		switch {
		case hasCode(err, undefinedTable):
			remedy = p.db.createTables
		case errors.Is(err, errNoRow):
			remedy = p.enrol
		case errors.Is(err, errUnreconciled):
			remedy = p.reconcile
		default:
			return e, err
		}
		if err := remedy(ctx); err != nil {
			return election{}, err
		}
	}
	if hasCode(err, undefinedTable) {
		err = sdk.Errorf(sdk.Invalid, "%w; the schema %s has tables that Remuda did not make, or has lost one; choose another", err, p.db.schema)
	}
	return election{}, err
}

var (
	errNoRow        = errors.New("the cluster has no row in PostgreSQL")
	errUnreconciled = errors.New("the cluster's row in PostgreSQL keeps going back in time")
)

func (p *provider) look(ctx context.Context) (election, error) {
	var (
		e                  election
		at                 position
		held, unreconciled bool
	)
	tx := p.db.begin()
	tx.checkFormat()
	found := tx.scan(`SELECT term, holder, address, nonce IS NOT NULL AND expires > clock_timestamp(), `+vacantFrom+` - clock_timestamp(),
			coalesce(doubt, ''), epoch, confirmed, `+discordant+`
		FROM {schema}.clusters WHERE name = @cluster`, p.args(),
		&e.leader.Term, &e.leader.Name, &e.leader.Address, &held, &e.wait, &e.doubt, &at.epoch, &at.commits, &unreconciled)
	switch err := tx.commit(ctx, askTimeout); {
	case err != nil:
		return election{}, err
	case !*found:
		return election{}, errNoRow
	case unreconciled:
		return election{}, errUnreconciled
	}
	p.witness(at, e.leader.Term)
	if !held {
		e.leader = elector.Leader{}
	}
	return e, nil
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
