package postgres

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/internal/testkit/pgtest"
	"github.com/remuda/remuda/sdk/conformance"
)

func TestConformance(t *testing.T) {
	server := start(t)
	// The plugin must not depend on these defaults.
	server.Query(`ALTER ROLE remuda SET default_transaction_isolation = 'serializable';
		ALTER ROLE remuda SET bytea_output = 'escape'; ALTER ROLE remuda SET intervalstyle = 'iso_8601'`)
	conformance.Elector(t, New, conformance.Values{"url": pgtest.URL(server.Endpoint), "ttl": "6s"})
}

func TestConformanceThroughPgBouncer(t *testing.T) {
	server := start(t)
	server.Query(`ALTER ROLE remuda SET log_statement = 'all'`)
	conformance.Elector(t, New, conformance.Values{"url": pgtest.URL(server.PgBouncer()), "ttl": "6s"})

	statements := server.Query(`SELECT pg_read_file('../log')`)
	assert.Contains(t, statements, "pg_notify")
	assert.NotContains(t, statements, "LISTEN", "it would stick to a connection that others share")
}
