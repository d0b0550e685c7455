package postgresql

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// PostgreSQL's error codes. One of two characters stands for its whole class.
const (
	notSupported       = "0A000"
	badValue           = "22"
	brokenConstraint   = "23"
	nullViolation      = "23502"
	uniqueViolation    = "23505"
	exclusionViolation = "23P01"
	readOnly           = "25006"
	changedByTrigger   = "27"
	badLogin           = "28"
	hasDependents      = "2BP01"
	noDatabase         = "3D000"
	noSchema           = "3F000"
	rolledBack         = "40"
	noPrivilege        = "42501"
	noColumn           = "42703"
	duplicateObject    = "42710"
	noTable            = "42P01"
	duplicateTable     = "42P07"
	overLimit          = "54"
	wrongState         = "55000"
	lockTimeout        = "55P03"
	queryCanceled      = "57014"
	raised             = "P0"
)

func hasCode(err error, codes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(failure.Code, code) })
}

// words is all that PostgreSQL said of an error, with no full stop.
func words(err error) string {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err.Error()
	}
	sentences := []string{failure.Message}
	for _, more := range []string{failure.Detail, failure.Hint} {
		if more != "" {
			sentences = append(sentences, strings.TrimSuffix(more, "."))
		}
	}
	return strings.Join(sentences, ". ")
}

// explain turns an error of PostgreSQL or of the connection into a fault.
func (d *database) explain(ctx context.Context, doing string, err error) error {
	if _, isFault := errors.AsType[*fault.Error](err); err == nil || isFault || errors.Is(err, sink.ErrConflict) {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	switch cause := words(err); {
	case !hasCode(err, ""):
		return sink.ErrUnavailable.Errorf("PostgreSQL failed at %s: %w. "+
			"Check the server and postgresql.url (POSTGRESQL_URL), then try again.", doing, err)
	case hasCode(err, lockTimeout, rolledBack):
		return sink.ErrLocked.Errorf("The sync gave way to another session while %s: %s. It goes on when that session's transaction ends.",
			doing, cause)
	case hasCode(err, readOnly):
		d.reconnect() // after a failover, the same address leads to another server
		return sink.ErrUnavailable.Errorf("PostgreSQL failed at %s: %s. Check that postgresql.url (POSTGRESQL_URL) leads to the primary.",
			doing, cause)
	case hasCode(err, badLogin, noDatabase):
		return sink.ErrConfig.Errorf("PostgreSQL refused the connection: %s. Check postgresql.url (POSTGRESQL_URL) and the password.",
			cause)
	case hasCode(err, noPrivilege, noSchema):
		return sink.ErrConfig.Errorf("PostgreSQL refused %s: %s. The role needs USAGE and CREATE on the schema, which must exist, "+
			"and the right to read and change every row of the table.", doing, cause)
	case hasCode(err, noColumn):
		return sink.ErrInvalid.Errorf("PostgreSQL refused %s: %s. The checkpoint has not moved. If a synced column was dropped or renamed "+
			"in the database, give the table that column again with ALTER TABLE, and then run verify --repair.", doing, cause).At("postgresql")
	case hasCode(err, hasDependents, notSupported):
		return sink.ErrInvalid.Errorf("PostgreSQL refused %s: %s. The checkpoint has not moved.", doing, cause).At("postgresql")
	case hasCode(err, badValue, brokenConstraint, changedByTrigger, overLimit, wrongState, raised):
		return rejected(doing, cause, "The sync goes on when the database or a later commit allows the change. "+
			"If something else has written to a synced table, run verify --repair on that table.")
	default:
		return sink.ErrUnavailable.Errorf("PostgreSQL failed at %s: %s.", doing, cause)
	}
}

func rejected(doing, cause, wayOut string) error {
	return sink.ErrRejected.Errorf("PostgreSQL refused %s: %s. No row has changed. %s", doing, cause, wayOut)
}
