package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// A server can lack what its predecessor committed: a renewal or an election, so that a core acts on a lease that
// the row does not show, or a write to the ledger. So the row names the server that wrote it, and each core
// remembers how far it has seen the ledger get. When either disagrees, the term is revoked and a whole lease must
// pass. Unless the ledger is known to be complete, nobody is elected until a person has decided what to do with it.

// These are pieces of SQL.
const (
	thisSystem = `(SELECT system_identifier FROM pg_control_system())`
	// A promotion starts a new timeline, whose number leads the names of its WAL files.
	thisTimeline    = `left(pg_walfile_name(pg_current_wal_lsn()), 8)`
	waitsForStandby = `(current_setting('synchronous_standby_names') <> '')`
	// Terms and epochs start from the clock, so that they rise even after the row is lost.
	nowInMilliseconds = `(extract(epoch FROM clock_timestamp()) * 1000)::bigint`

	copied     = `(system <> ` + thisSystem + `)`
	promoted   = `(timeline <> ` + thisTimeline + `)`
	behind     = `((epoch, commits) < (@epoch::bigint, @commits::bigint))`
	discordant = `(` + copied + ` OR ` + promoted + ` OR ` + behind + ` OR term < @highest::bigint)`
	// sound holds for a row that can be taken at its word.
	sound = `(NOT ` + discordant + ` AND doubt IS NULL AND ` + knownFormat + `)`

	// vouch is part of each of the leader's writes. Other cores go by confirmed, because a commit whose wait for the
	// standby was broken off shows on the primary, but was never acknowledged and may be lost without harm.
	vouch = `confirmed = greatest(confirmed, @commits::bigint), synchronous = ` + waitsForStandby
)

// position is how far a ledger has got. A new epoch begins when it has gone back, so that a loss counts once.
type position struct{ epoch, commits int64 }

func (p position) before(other position) bool {
	return p.epoch < other.epoch || p.epoch == other.epoch && p.commits < other.commits
}

// witness remembers the furthest position and term that the database has shown.
func (p *provider) witness(at position, term elector.Term) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen.before(at) {
		p.seen = at
	}
	p.highest = max(p.highest, term)
}

// args returns the arguments that any statement may use. What was seen before a statement is sent must be in its view.
func (p *provider) args() pgx.NamedArgs {
	p.mu.Lock()
	defer p.mu.Unlock()
	return pgx.NamedArgs{
		"cluster": p.cluster, "ttl": p.ttl, "epoch": p.seen.epoch, "commits": p.seen.commits, "highest": int64(p.highest),
	}
}

// enrol adds the cluster's row. If this core has seen an earlier one, that row's leader may still be acting.
func (p *provider) enrol(ctx context.Context) error {
	tx := p.db.begin()
	tx.add(`INSERT INTO {schema}.clusters (name, term, ttl, expires, epoch, system, timeline, started, synchronous)
		VALUES (@cluster, @highest::bigint, @ttl::interval, clock_timestamp() + CASE WHEN @highest::bigint > 0 THEN @ttl::interval ELSE '0' END,
			greatest(@epoch::bigint + 1, `+nowInMilliseconds+`), `+thisSystem+`, `+thisTimeline+`, pg_postmaster_start_time(), `+waitsForStandby+`)
		ON CONFLICT DO NOTHING`, p.args())
	return tx.commit(ctx, askTimeout)
}

// reconcile brings a discordant row onto this server, unless another core was quicker.
func (p *provider) reconcile(ctx context.Context) error {
	tx := p.db.begin()
	var doubt string
	changed := tx.scan(`UPDATE {schema}.clusters SET
			term    = greatest(term, @highest::bigint),
			nonce   = NULL,
			expires = clock_timestamp() + greatest(ttl, @ttl::interval),
			doubt   = CASE
				WHEN `+behind+` THEN 'has lost commits that a core had seen'
				WHEN `+copied+` THEN 'was copied from another server, and may be out of date'
				WHEN `+promoted+` AND NOT synchronous THEN 'may have lost commits, in a failover without synchronous replication'
				ELSE doubt END,
			epoch   = CASE WHEN `+behind+` THEN greatest(@epoch::bigint + 1, `+nowInMilliseconds+`) ELSE epoch END,
			system  = `+thisSystem+`, timeline = `+thisTimeline+`, started = pg_postmaster_start_time()
		WHERE name = @cluster AND `+discordant+`
		RETURNING coalesce(doubt, 'is trusted')`, p.args(), &doubt)
	err := p.contend(ctx, tx)
	if err == nil && *changed {
		p.log.Warn("the database has failed over or been restored, so no core leads for at least one ttl", "ledger", doubt)
	}
	return err
}

// refusal tells a person how to settle a doubt.
func (p *provider) refusal(doubt string) error {
	table := p.db.schema + ".clusters"
	row := "WHERE name = '" + strings.ReplaceAll(p.cluster, "'", "''") + "'"
	return sdk.Errorf(sdk.Invalid, "the ledger in %s %s, and an older ledger could destroy newer instances; "+
		"to start from an empty one and import or apply, run `DELETE FROM %s %s`, or to trust it, `UPDATE %[3]s SET doubt = NULL %[4]s`",
		p.db.where, doubt, table, row)
}
