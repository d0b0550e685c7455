package postgresql

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// Kind is the sink of PostgreSQL tables.
var Kind = sink.Kind{
	Name:        "postgresql",
	Description: "Sync into a table of the provider's PostgreSQL database.",
	Traits:      sink.Traits{Reorder: sink.AnyOrder, Rebuild: "copies all rows into a staging table, and then makes the table equal to that in one transaction. Its indexes, grants and views stay"},
	Address: sink.Attribute{
		Name:        "table",
		Description: "The table, as `schema.name`. The sync creates it, and nothing else may have the name. Letter case counts.",
		Parse:       func(text string) (any, error) { return parseTable(text) },
	},
	Server: "The PostgreSQL database that `iceberg_changelog_sync` writes to.",
	Settings: []sink.Attribute{{
		Name: "url", Secret: true, Flag: "postgresql-url", Usage: "the database's address (POSTGRESQL_URL); the password is PGPASSWORD",
		Description: "The database's address, such as `postgres://sync@db.example.com/app`. Defaults to `POSTGRESQL_URL`. " +
			"The usual variables, such as `PGPASSWORD` and `PGSSLROOTCERT`, fill in what it leaves out.",
	}},
	Connect: func(environment sink.Environment) sink.Server {
		d := &database{url: cmp.Or(environment.Settings.Get("url"), os.Getenv("POSTGRESQL_URL"))}
		d.records = sync.OnceValues(func() (*pgxpool.Pool, error) { return d.pool(recordConnections) })
		d.rows = sync.OnceValues(func() (*pgxpool.Pool, error) { return d.pool(rowConnections) })
		return d
	},
}

const (
	// longestName is the bytes after which PostgreSQL cuts a name short.
	longestName = 63
	// ownPrefix starts the names of the tables that syncs keep for themselves.
	ownPrefix = "_iceberg_"

	recordConnections = 4
	rowConnections    = 16
)

func parseTable(text string) (dotted.Name, error) {
	name, err := dotted.Parse(text)
	switch {
	case err != nil || len(name) != 2:
		return nil, sink.ErrInvalid.Errorf(`%q is not a table's name. Write it with its schema, such as "public.orders".`, text).At("postgresql")
	case strings.HasPrefix(name[1], ownPrefix):
		return nil, sink.ErrInvalid.Errorf("Syncs keep the names that start with %s for themselves. Choose another than %q.", ownPrefix, name[1]).At("postgresql")
	}
	for _, part := range name {
		if why := badName(part); why != "" {
			return nil, sink.ErrInvalid.Errorf("PostgreSQL can't have the name %q: %s. Choose another.", part, why).At("postgresql")
		}
	}
	return name, nil
}

// database is one PostgreSQL database. Records have their own connections, so that no long copy holds up a lease.
type database struct {
	url           string
	records, rows func() (*pgxpool.Pool, error)
}

func (d *database) configured() bool {
	return cmp.Or(d.url, os.Getenv("PGHOST"), os.Getenv("PGDATABASE"), os.Getenv("PGSERVICE")) != ""
}

func (d *database) pool(connections int32) (*pgxpool.Pool, error) {
	if !d.configured() {
		return nil, sink.ErrConfig.Errorf(`PostgreSQL has no address. Set postgresql = { url = "postgres://sync@db.example.com/app" } in the provider block, ` +
			"or POSTGRESQL_URL, or the worker's --postgresql-url.")
	}
	config, err := pgxpool.ParseConfig(d.url)
	if err != nil { // its text may hold a password
		return nil, sink.ErrConfig.Errorf(`postgresql.url (POSTGRESQL_URL) or a PG variable can't be read. Write the address as "postgres://sync@db.example.com:5432/app", ` +
			"with any special character in the password percent-encoded, and check the files that it names.")
	}
	config.MaxConns, config.MaxConnIdleTime = connections, time.Minute
	connection := config.ConnConfig
	connection.ConnectTimeout = cmp.Or(connection.ConnectTimeout, 10*time.Second)
	// Statements name columns that come and go, so none is kept prepared.
	connection.DefaultQueryExecMode = pgx.QueryExecModeExec
	connection.RuntimeParams["client_encoding"] = "UTF8"
	connection.RuntimeParams["application_name"] = cmp.Or(connection.RuntimeParams["application_name"], "terraform-provider-iceberg")
	return pgxpool.NewWithConfig(context.Background(), config)
}

// Open implements sink.Server.
func (d *database) Open(address string, _ sink.Options) sink.Sink {
	name, _ := parseTable(address) // the address was checked when the id was parsed
	return &Sink{database: d, schema: name[0], name: name[1]}
}

// List implements sink.Server.
func (d *database) List(ctx context.Context) (tables []string, err error) {
	if !d.configured() {
		return nil, nil
	}
	pool, err := d.records()
	if err != nil {
		return nil, err
	}
	schemas, err := queryTexts(ctx, pool, `SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relname = $1 AND relkind = 'r' AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')`, recordTable)
	for _, schema := range schemas {
		names, failure := queryTexts(ctx, pool, "SELECT name FROM "+quote(schema, recordTable))
		for _, name := range names {
			tables = append(tables, dotted.Name{schema, name}.String())
		}
		err = cmp.Or(err, failure)
	}
	return tables, explain(ctx, "listing the syncs", err)
}

func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// The error codes that need more than a message.
const (
	uniqueViolation = "23505"
	noTable         = "42P01"
	noSchema        = "3F000"
	hasDependents   = "2BP01"
)

func hasCode(err error, codes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	for _, code := range codes {
		if ok && strings.HasPrefix(failure.Code, code) {
			return true
		}
	}
	return false
}

// explain turns an error of PostgreSQL or of the connection into a fault.
func explain(ctx context.Context, doing string, err error) error {
	if _, isFault := errors.AsType[*fault.Error](err); err == nil || isFault || errors.Is(err, sink.ErrConflict) {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return sink.ErrUnavailable.Errorf("PostgreSQL failed at %s: %w. Check the server and postgresql.url (POSTGRESQL_URL), then try again.", doing, err)
	}
	cause := strings.TrimSuffix(strings.TrimSuffix(failure.Message+": "+failure.Detail, ": "), ".")
	switch {
	case hasCode(err, "28", "3D000"):
		return sink.ErrConfig.Errorf("PostgreSQL refused the connection: %s. Check postgresql.url (POSTGRESQL_URL) and the password.", cause)
	case hasCode(err, "42501", noSchema):
		return sink.ErrConfig.Errorf("PostgreSQL refused %s: %s. The schema must exist, and the role needs USAGE and CREATE on it.", doing, cause)
	case hasCode(err, hasDependents, "0A000"):
		return sink.ErrInvalid.Errorf("PostgreSQL refused %s: %s. Drop what stands in the way, run the sync, and create it again.", doing, cause).At("postgresql")
	case hasCode(err, "22", "23", "54"):
		return sink.ErrRefused.Errorf("PostgreSQL refused a row while %s: %s. The checkpoint has not moved. Correct the row, or change fields or the constraint.", doing, cause)
	default:
		return sink.ErrUnavailable.Errorf("PostgreSQL failed at %s: %s.", doing, cause)
	}
}
