package postgresql

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"math"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/jsonvalue"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// Scan implements sink.Sink.
func (s *Sink) Scan(ctx context.Context, target sink.Target, visit func(sink.Held) error) (bool, error) {
	all, err := columnsOf(target.Shape)
	if err != nil {
		return false, err
	}
	selected := make([]string, len(all))
	for i, c := range all {
		// The cast to its own type keeps a column that somebody has altered from being misread.
		selected[i] = quote(c.Name) + "::" + c.Type
		if c.Type == "jsonb" || strings.HasPrefix(c.Type, "numeric") {
			selected[i] += "::text"
		}
	}
	var visitErr error
	// The query is described before it runs. Only a transaction keeps both steps on one connection of a pooler.
	err = s.rows.transact(ctx, func(tx pgx.Tx) error {
		// A reader delays nobody by waiting, and the visits may go on after the server has sent its last row.
		if err := run(ctx, tx, "SET LOCAL lock_timeout = 0", "SET LOCAL idle_in_transaction_session_timeout = '10min'"); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, "SELECT "+strings.Join(selected, ", ")+" FROM "+s.table(),
			pgx.QueryExecModeDescribeExec, pgx.QueryResultFormats{pgx.BinaryFormatCode})
		defer rows.Close()
		held, key := sink.Held{Op: changelog.Insert, Keyed: target.Keyed()}, make([][]byte, len(target.Shape.Key))
		for visitErr == nil && rows.Next() {
			held.Row = appendRow(held.Row[:0], all, rows.RawValues(), key)
			if held.Keyed {
				held.ID = render.ID(key)
			}
			visitErr = visit(held)
		}
		return cmp.Or(visitErr, rows.Err())
	})
	switch {
	case visitErr != nil:
		return false, visitErr
	case hasCode(err, noTable):
		return false, s.gone()
	default:
		return true, s.explain(ctx, "reading "+s.table(), err)
	}
}

// CountKeys implements sink.KeyCounter.
func (s *Sink) CountKeys(ctx context.Context, _ sink.Target) (keys int64, err error) {
	err = s.rows.transact(ctx, func(tx pgx.Tx) error { return tx.QueryRow(ctx, "SELECT count(*) FROM "+s.table()).Scan(&keys) })
	return keys, s.explain(ctx, "counting the rows of "+s.table(), err)
}

// appendRow writes a row as events have it, and fills in the texts of its key.
func appendRow(dst []byte, all columns, values [][]byte, key [][]byte) []byte {
	dst = append(dst, '{')
	for i, c := range all {
		before := len(dst)
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(jsonvalue.AppendQuoted(dst, []byte(c.Name), 0, len(c.Name)), ':')
		start := len(dst)
		dst = appendJSON(dst, c, values[i])
		switch {
		case c.Key == 0:
		case values[i] == nil:
			key[c.Key-1] = nil
		case dst[start] == '"':
			key[c.Key-1] = bytes.Clone(render.Unquote(dst[start:]))
		default:
			key[c.Key-1] = bytes.Clone(dst[start:])
		}
		if c.member < 0 {
			dst = dst[:before]
		}
	}
	return append(dst, '}')
}

func appendJSON(dst []byte, c column, value []byte) []byte {
	number := func(f float64, bits int) []byte {
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return append(jsonvalue.AppendFloat(append(dst, '"'), f, bits), '"')
		}
		return jsonvalue.AppendFloat(dst, f, bits)
	}
	switch {
	case value == nil:
		return append(dst, "null"...)
	case c.Type == "jsonb":
		return append(dst, value...)
	case c.Type == "boolean":
		return strconv.AppendBool(dst, value[0] != 0)
	case c.Type == "integer":
		return jsonvalue.AppendInt(dst, int64(int32(be.Uint32(value))))
	case c.Type == "bigint":
		return jsonvalue.AppendInt(dst, int64(be.Uint64(value)))
	case c.Type == "real":
		return number(float64(math.Float32frombits(be.Uint32(value))), 32)
	case c.Type == "double precision":
		return number(math.Float64frombits(be.Uint64(value)), 64)
	default:
		return append(appendInQuotes(append(dst, '"'), c, value), '"')
	}
}

func appendInQuotes(dst []byte, c column, value []byte) []byte {
	switch {
	case c.Type == "date":
		return jsonvalue.AppendDate(dst, int64(int32(be.Uint32(value)))+epochDays)
	case c.Type == "time without time zone":
		return jsonvalue.AppendTime(dst, int64(be.Uint64(value)))
	case isTimestamp(c):
		return jsonvalue.AppendZone(jsonvalue.AppendTimestamp(dst, int64(be.Uint64(value))+epochDays*microsPerDay),
			c.Type == "timestamp with time zone")
	case c.Type == "uuid":
		return jsonvalue.AppendUUID(dst, value)
	case c.Type == "bytea":
		return base64.StdEncoding.AppendEncode(dst, value)
	default:
		return jsonvalue.AppendEscaped(dst, value)
	}
}
