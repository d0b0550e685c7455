package postgresql

import (
	"strings"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// Kind is the sink of PostgreSQL tables.
var Kind = sink.Kind{
	Name:        kindName,
	Description: "Sync into a table of the provider's PostgreSQL database.",
	Traits: sink.Traits{
		Stages: true, Reorder: sink.AnyOrder,
		Rebuild: "copies all rows into a staging table, and then changes the rows that differ in one transaction. " +
			"A table that exists keeps its indexes, grants and views",
	},
	Address: sink.Attribute{
		Name:        "table",
		Description: "The table, as `schema.name`. The sync creates it, unless it adopts one. Letter case counts.",
		Parse:       func(text string) (any, error) { return parseTable(text) },
	},
	Options: []sink.Attribute{{
		Name: groupOption, Parse: parseGroup,
		Description: "The syncs that name one group commit in one transaction. So do those whose tables foreign keys connect.",
	}, {
		Name: ifExistsOption, Parse: parseIfExists,
		Description: "What to do if the table exists and no sync made it: `fail` (the default), or `adopt`. " +
			"The sync makes the rows of an adopted table equal to the Iceberg table's, and never alters or drops it.",
	}},
	Server: "The PostgreSQL database that `iceberg_changelog_sync` writes to.",
	Settings: []sink.Attribute{{
		Name: "url", Secret: true, Flag: "postgresql-url", Usage: "the database's address (POSTGRESQL_URL); the password is PGPASSWORD",
		Description: "The database's address, such as `postgres://sync@db.example.com/app`. Defaults to `POSTGRESQL_URL`. " +
			"The usual variables, such as `PGPASSWORD` and `PGSSLROOTCERT`, fill in what it leaves out.",
	}},
	Connect: connect,
}

const (
	// longestName is the bytes after which PostgreSQL cuts a name short.
	longestName = 63
	// ownPrefix starts the names of the tables that syncs keep for themselves.
	ownPrefix = "_iceberg_"

	kindName = "postgresql"
	idPrefix = kindName + ":"

	groupOption    = "group"
	ifExistsOption = "if_exists"
	adopt          = "adopt"
)

func parseTable(text string) (dotted.Name, error) {
	name, err := dotted.Parse(text)
	switch {
	case err != nil || len(name) != 2:
		return nil, sink.ErrInvalid.Errorf(`%q is not a table's name. Write it with its schema, such as "public.orders".`, text).At("postgresql")
	case strings.HasPrefix(name[1], ownPrefix):
		return nil, sink.ErrInvalid.Errorf("Syncs keep the names that start with %s for themselves. Choose another than %q.",
			ownPrefix, name[1]).At("postgresql")
	}
	for _, part := range name {
		if why := badName(part); why != "" {
			return nil, sink.ErrInvalid.Errorf("PostgreSQL can't have the name %q: %s. Choose another.", part, why).At("postgresql")
		}
	}
	return name, nil
}

func parseGroup(text string) (any, error) {
	if why := badName(text); why != "" {
		return nil, sink.ErrInvalid.Errorf("%q can't be the name of a group: %s. Choose another.", text, why).At("postgresql")
	}
	return text, nil
}

func parseIfExists(text string) (any, error) {
	if text != adopt && text != "fail" {
		return nil, sink.ErrInvalid.Errorf(`if_exists is %q. Write "fail" or "adopt".`, text).At("postgresql")
	}
	return text, nil
}
