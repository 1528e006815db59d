package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/remuda/remuda/sdk"
)

// format is the version of the tables. Later formats keep the table that holds it.
const format = 1

var tables = []string{
	`CREATE TABLE {schema}.format (version integer PRIMARY KEY)`,
	`INSERT INTO {schema}.format VALUES (1)`,
	`CREATE TABLE {schema}.clusters (
		name text PRIMARY KEY,

		-- The latest term. Its nonce is null once it is resigned or revoked. Nobody is elected before expires.
		term    bigint      NOT NULL DEFAULT 0,
		holder  text        NOT NULL DEFAULT '',
		address text        NOT NULL DEFAULT '',
		nonce   text,
		ttl     interval    NOT NULL,
		expires timestamptz NOT NULL,

		-- The ledger's position, how many of its commits a leader knows to be durable, and why it may lack some.
		epoch     bigint NOT NULL,
		commits   bigint NOT NULL DEFAULT 0,
		confirmed bigint NOT NULL DEFAULT 0,
		doubt     text,

		-- The server that wrote this row, and whether it waited for a standby.
		system      bigint      NOT NULL,
		timeline    text        NOT NULL,
		started     timestamptz NOT NULL,
		synchronous boolean     NOT NULL
	)`,
	`CREATE TABLE {schema}.ledger (
		cluster text  NOT NULL REFERENCES {schema}.clusters ON DELETE CASCADE,
		digest  bytea NOT NULL, -- of the key, which may be too long for an index
		key     bytea NOT NULL,
		value   bytea NOT NULL,
		PRIMARY KEY (cluster, digest)
	)`,
}

// createTables makes all of the tables or none. It is a success if another core was quicker.
func (d *database) createTables(ctx context.Context) error {
	// CREATE SCHEMA IF NOT EXISTS would demand a right that the owner of a schema does not need.
	tx := d.begin()
	exists := tx.scan(`SELECT true FROM pg_namespace WHERE nspname = @name`, pgx.NamedArgs{"name": d.schema}, new(bool))
	if err := tx.commit(ctx, askTimeout); err != nil {
		return err
	}
	tx = d.begin()
	if !*exists {
		tx.add(`CREATE SCHEMA {schema}`, nil)
	}
	for _, statement := range tables {
		tx.add(statement, nil)
	}
	if err := tx.commit(ctx, askTimeout); !hasCode(err, uniqueViolation, duplicateSchema, duplicateTable) {
		return err
	}
	return nil
}

// checkFormat fails a transaction's caller, but cannot stop its later statements. Writes also test knownFormat.
func (tx *transaction) checkFormat() {
	tx.add(`SELECT coalesce(max(version), 0) FROM {schema}.format`, nil).QueryRow(func(row pgx.Row) error {
		var version int
		if err := row.Scan(&version); err != nil || version == format {
			return err
		}
		if version < format {
			return sdk.Errorf(sdk.Invalid, "the schema %s was not made by Remuda; choose another", tx.db.schema)
		}
		return sdk.Errorf(sdk.Invalid, "the schema %s has format %d, and this plugin reads up to %d; upgrade remuda-elector-postgres",
			tx.db.schema, version, format)
	})
}

const knownFormat = `(SELECT max(version) FROM {schema}.format) = 1`
