package file

import (
	"bufio"
	"bytes"
	"errors"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/jsonvalue"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// readLine is ReadBytes with no copy. The line is valid until the next read.
func readLine(in *bufio.Reader) ([]byte, error) {
	line, err := in.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return line, err
	}
	line = slices.Clone(line)
	rest, err := in.ReadBytes('\n')
	return append(line, rest...), err
}

// quickEvent reads a line that is laid out as this sink writes them, ten times as fast as package json would.
// It reports false for any other line, and for an id with an escape in it.
func quickEvent(line []byte) (event sink.Held, ok bool) {
	// field cuts off a member whose value ends before a byte.
	field := func(label string, until byte) (value []byte, found bool) {
		line, found = bytes.CutPrefix(line, []byte(label))
		if end := bytes.IndexByte(line, until); found && end >= 0 {
			value, line = line[:end], line[end+1:]
			return value, true
		}
		return nil, false
	}
	op, _ := field(`{"op":"`, '"')
	id, keyed := field(`,"id":"`, '"')
	version, _ := field(`,"version":`, ',')
	ordinal, _ := field(`"change_ordinal":`, ',')
	snapshot, _ := field(`"snapshot_id":`, ',')
	row, hasRow := bytes.CutPrefix(line, []byte(`"row":`))

	var err error
	event.Version, err = strconv.ParseInt(string(version), 10, 64)
	event.Op, ok = ops[string(op)]
	row, closed := bytes.CutSuffix(row, []byte("}\n"))
	event.Keyed, event.ID, event.Row = keyed, string(id), row
	return event, ok && err == nil && hasRow && closed && isValue(version) && isValue(ordinal) && isValue(snapshot) && isValue(row) &&
		utf8.Valid(id) && !slices.ContainsFunc(id, func(c byte) bool { return c < ' ' || c == '\\' })
}

func isValue(text []byte) bool {
	end, valid := jsonvalue.SkipCompact(text)
	return valid && end == len(text)
}
