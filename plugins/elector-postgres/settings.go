package postgres

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/remuda/remuda/sdk"
)

// Settings are the contents of an elector "postgres" block.
type Settings struct {
	URL    string        `remuda:"url,sensitive" doc:"A postgres:// URL, which may name several hosts. The PG* variables supply what it leaves out."`
	TTL    time.Duration `remuda:"ttl" default:"10s" doc:"How long a silent leader keeps its lease, from 1s to 1h."`
	Schema string        `remuda:"schema" default:"remuda" doc:"Where the tables are. Clusters can share it."`
}

const (
	minTTL = time.Second
	maxTTL = time.Hour

	// connectTimeout applies to each host, so it is short enough to leave time for the next.
	connectTimeout = 2 * time.Second
	// application marks this plugin's sessions.
	application = "remuda-elector"
)

var (
	schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)
	// plainURL has one @ at most, ahead of the path. Otherwise part of a password could be taken for a host or
	// a database, which errors name.
	plainURL = regexp.MustCompile(`^postgres(ql)?://([^@/?]*@)?[^@]*$`)
)

// Validate checks all that needs no file or network.
func (s Settings) Validate() error {
	var problems []error
	if s.URL != "" && !plainURL.MatchString(s.URL) {
		problems = append(problems, sdk.FieldErrorf("url", "must look like postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any other @, / or ? percent-encoded"))
	}
	if s.TTL < minTTL || s.TTL > maxTTL {
		problems = append(problems, sdk.FieldErrorf("ttl", "must be from 1s to 1h, not %s", s.TTL))
	}
	if !schemaName.MatchString(s.Schema) || strings.HasPrefix(s.Schema, "pg_") {
		problems = append(problems, sdk.FieldErrorf("schema", "must be 1 to 63 lowercase letters, digits and underscores, and not start with a digit or pg_"))
	}
	return errors.Join(problems...)
}

// connection reads the URL, the environment and the files that they name.
func (s Settings) connection() (*pgx.ConnConfig, error) {
	if cmp.Or(s.URL, os.Getenv("PGHOST"), os.Getenv("PGSERVICE")) == "" {
		// The default is each host's own server, on which every core would lead.
		return nil, sdk.FieldErrorf("url", "set it, or PGHOST or PGSERVICE, to the database that the cores share")
	}
	config, err := pgx.ParseConfig(s.URL)
	if err != nil {
		return nil, sdk.FieldErrorf("url", "it or a PG* variable is wrong: %s", withoutURL(err))
	}
	// Nothing may outlast a transaction, since a pooler gives each to any of its connections.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = application
	config.OnNotice = noteWarning
	return config, nil
}

// withoutURL says what pgx could not parse. Its own message quotes the URL, and may miss the password in a bad one.
func withoutURL(err error) string {
	failure, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok || strings.Contains(failure.Error(), "failed to parse as URL") {
		return "the URL is malformed; percent-encode the special characters of a password"
	}
	failure.ConnString = ""
	return strings.TrimPrefix(failure.Error(), "cannot parse ``: ")
}
