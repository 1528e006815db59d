package postgres

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/jackc/pgx/v5"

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
	err = p.follow(ctx, pooledCampaignInterval, func(e election) (_ bool, err error) {
		if e.doubt != "" {
			return false, p.refusal(e.doubt)
		}
		if e.wait <= 0 {
			// A claim that was broken off could still win, and hold up the others for a whole lease.
			won, err = p.claim(context.WithoutCancel(ctx), candidate)
		}
		return won != 0, err
	})
	return won, err
}

// claim tries for vacant leadership. It returns zero if another candidate was quicker.
func (p *provider) claim(ctx context.Context, candidate elector.Candidate) (elector.Term, error) {
	t := newTerm(rand.Text())
	args := p.args()
	args["holder"], args["address"], args["nonce"] = candidate.Name, candidate.Address, t.nonce
	var (
		at     position
		unsafe bool
	)
	tx := p.db.begin()
	won := tx.scan(`UPDATE {schema}.clusters SET
			term = greatest(term + 1, `+nowInMilliseconds+`), holder = @holder, address = @address, nonce = @nonce,
			ttl = @ttl::interval, expires = clock_timestamp() + @ttl::interval,
			started = pg_postmaster_start_time(), synchronous = `+waitsForStandby+`
		WHERE name = @cluster AND `+vacantFrom+` <= clock_timestamp() AND `+sound+`
		RETURNING term, epoch, commits, NOT synchronous AND EXISTS (SELECT FROM pg_stat_replication)`, args,
		&t.number, &at.epoch, &at.commits, &unsafe)
	p.announce(tx)
	if err := p.contend(ctx, tx); err != nil {
		// The claim may have succeeded unheard.
		if err := p.release(ctx, abandonTimeout, t.nonce, 0); err != nil {
			p.log.Debug("leaving a failed claim to run out", "error", err)
		}
		return 0, err
	}
	if !*won {
		return 0, nil
	}
	if unsafe {
		p.log.Warn("PostgreSQL replicates asynchronously, so after a failover no core will lead until a person allows it; set synchronous_standby_names")
	}
	p.witness(at, t.number)
	p.hold(t)
	return t.number, nil
}

func (p *provider) hold(t *term) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held != nil {
		_ = p.held.end("a later term began")
	}
	p.held = t
}

// contend commits a transaction that needs the cluster's row. A core that was cut off just short of its COMMIT would
// keep the row locked until TCP gave up on it, so if the row is not to be had, such a session is ended.
func (p *provider) contend(ctx context.Context, tx *transaction) error {
	err := tx.commit(ctx, askTimeout)
	if err == nil || ctx.Err() != nil {
		return err
	}
	args := p.args()
	args["application"] = application
	evict := p.db.begin()
	evict.add(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name = @application AND wait_event = 'ClientRead' AND xact_start < clock_timestamp() - @ttl::interval
			AND backend_xid = (SELECT xmax FROM {schema}.clusters WHERE name = @cluster)`, args)
	if err := evict.commit(ctx, abandonTimeout); err != nil {
		p.log.Debug("cannot look for a stuck session", "error", err)
	}
	return err
}

// release ends the term that has a nonce, or else this core's term of a number.
func (p *provider) release(ctx context.Context, timeout time.Duration, nonce string, number elector.Term) error {
	tx := p.db.begin()
	tx.add(`UPDATE {schema}.clusters SET nonce = NULL, expires = clock_timestamp()
		WHERE name = @cluster AND (nonce = @nonce OR nonce IS NOT NULL AND term = @term AND holder = @core) AND `+knownFormat,
		pgx.NamedArgs{"cluster": p.cluster, "nonce": nonce, "term": int64(number), "core": p.core})
	p.announce(tx)
	if err := tx.commit(ctx, timeout); !hasCode(err, undefinedTable) {
		return err
	}
	return nil
}
