package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remuda/remuda/sdk"
)

const (
	// askTimeout bounds a small transaction, and ledgerTimeout a read or write of the ledger.
	askTimeout    = 3 * time.Second
	ledgerTimeout = time.Minute

	// maxConnections leaves room for overlapping renewals beside a commit and the observer.
	maxConnections = 8
	pingTimeout    = time.Second
	closeTimeout   = time.Second
)

// The SQLSTATE codes that this plugin tells apart.
const (
	uniqueViolation       = "23505"
	invalidAuthorization  = "28000"
	invalidPassword       = "28P01"
	undefinedDatabase     = "3D000"
	insufficientPrivilege = "42501"
	undefinedTable        = "42P01"
	duplicateSchema       = "42P06"
	duplicateTable        = "42P07"
)

// database runs transactions on whichever of the hosts is the primary.
type database struct {
	pool   *pgxpool.Pool
	schema string
	where  string
}

// openDatabase connects only on first use.
func openDatabase(settings Settings) (*database, error) {
	connection, err := settings.connection()
	if err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(settings.URL)
	if err != nil {
		return nil, sdk.FieldErrorf("url", "%s", withoutURL(err))
	}
	config.ConnConfig, config.MaxConns, config.PingTimeout = connection, maxConnections, pingTimeout
	// Reading the files for each connection picks up a renewed certificate or password.
	config.BeforeConnect = func(_ context.Context, next *pgx.ConnConfig) error {
		fresh, err := settings.connection()
		if err == nil {
			*next = *fresh
		}
		return err
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	hosts := []string{net.JoinHostPort(connection.Host, strconv.Itoa(int(connection.Port)))}
	for _, next := range connection.Fallbacks {
		hosts = append(hosts, net.JoinHostPort(next.Host, strconv.Itoa(int(next.Port))))
	}
	return &database{pool: pool, schema: settings.Schema, where: "PostgreSQL at " + strings.Join(slices.Compact(hosts), ", ")}, nil
}

// close does not wait out pgx's farewell to a server that is cut off.
func (d *database) close() {
	closed := make(chan struct{})
	go func() {
		d.pool.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}

// transaction is statements that are sent together with their COMMIT, so that no lock waits for a round trip.
type transaction struct {
	db    *database
	batch pgx.Batch
}

// begin overrides the defaults that would make a commit less durable, a fence fail to wait, or a value unreadable.
func (d *database) begin() *transaction {
	tx := &transaction{db: d}
	tx.batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	tx.batch.Queue(`SELECT set_config('synchronous_commit', 'on', true),
		set_config('bytea_output', 'hex', true), set_config('intervalstyle', 'postgres', true)`)
	return tx
}

// add queues a statement, in which {schema} is the tables' schema and @name is an argument.
func (tx *transaction) add(sql string, args pgx.NamedArgs) *pgx.QueuedQuery {
	return tx.batch.Queue(strings.ReplaceAll(sql, "{schema}", pgx.Identifier{tx.db.schema}.Sanitize()), args)
}

// scan queues a statement that gives one row or none, and returns where it will say which.
func (tx *transaction) scan(sql string, args pgx.NamedArgs, into ...any) (found *bool) {
	found = new(bool)
	tx.add(sql, args).QueryRow(func(row pgx.Row) error {
		err := row.Scan(into...)
		if *found = err == nil; errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		return err
	})
	return found
}

func (tx *transaction) commit(ctx context.Context, timeout time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	tx.batch.Queue("COMMIT")
	err := tx.db.pool.AcquireFunc(limited, func(conn *pgxpool.Conn) error {
		notes := conn.Conn().PgConn().CustomData()
		delete(notes, warningNote)
		if err := conn.SendBatch(limited, &tx.batch).Close(); err != nil {
			if ctx.Err() == nil {
				tx.db.pool.Reset() // The other connections may lead to a server that is no longer the primary.
			}
			return err
		}
		if warning, warned := notes[warningNote]; warned {
			return fmt.Errorf("the transaction may not have been replicated: %s", warning)
		}
		return nil
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		err = fmt.Errorf("no answer within %s; the server, or a synchronous standby that it waits for, may be down", timeout)
	}
	return tx.db.explain(err)
}

const warningNote = "warning"

// noteWarning catches a commit whose wait for a standby was cancelled. PostgreSQL reports it as a success, with
// a warning that has no code of its own and may be translated, so it is known by where it comes from.
func noteWarning(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.SeverityUnlocalized == "WARNING" && notice.Routine == "SyncRepWaitForLSN" {
		conn.CustomData()[warningNote] = notice.Message
	}
}

// explain gives a class to the errors with which PostgreSQL refuses a transaction, and a hint where one helps.
func (d *database) explain(err error) error {
	switch {
	case hasCode(err, invalidAuthorization, invalidPassword):
		return sdk.Errorf(sdk.Denied, "%s: %w; check the elector's user, password and certificate", d.where, err)
	case hasCode(err, insufficientPrivilege):
		return sdk.Errorf(sdk.Denied, "%s: %w; the user must own the schema %s, or be allowed to create it", d.where, err, d.schema)
	case hasCode(err, undefinedDatabase):
		return sdk.Errorf(sdk.Invalid, "%s: %w; create it first", d.where, err)
	}
	return fmt.Errorf("%s: %w", d.where, err)
}

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, refusal.Code)
}
