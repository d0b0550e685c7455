package file

import (
	"bufio"
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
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

// quickReader reads lines that are laid out as this sink writes them, ten times as fast as package json would.
type quickReader struct {
	json jsonvalue.Checker
	// stamp is what stood between the last line's id and its row, and version is from there.
	stamp   []byte
	version int64
}

var quickOpenings = [...]string{changelog.Insert: `{"op":"insert"`, changelog.Update: `{"op":"update"`, changelog.Delete: `{"op":"delete"`}

// read reports false for any other line, and for an id with an escape in it.
func (q *quickReader) read(line []byte) (event sink.Held, ok bool) {
	size := len(quickOpenings[0])
	op := slices.IndexFunc(quickOpenings[:], func(opening string) bool { return len(line) >= size && string(line[:size]) == opening })
	if op < 0 {
		return event, false
	}
	line, event.Keyed = bytes.CutPrefix(line[size:], []byte(`,"id":"`))
	if event.Keyed {
		var id []byte
		id, line, _ = bytes.Cut(line, []byte{'"'})
		if !utf8.Valid(id) || slices.ContainsFunc(id, func(c byte) bool { return c < ' ' || c == '\\' }) {
			return event, false
		}
		event.ID = string(id)
	}
	if (q.stamp == nil || !bytes.HasPrefix(line, q.stamp)) && !q.readStamp(line) {
		return event, false
	}
	event.Op, event.Version = changelog.Op(op), q.version
	event.Row, ok = bytes.CutSuffix(line[len(q.stamp):], []byte("}\n"))
	return event, ok && q.json.Valid(event.Row)
}

var stampForm = regexp.MustCompile(`^,"version":(0|[1-9]\d{0,17}),"change_ordinal":(?:0|[1-9]\d*),"snapshot_id":(?:null|"-?\d+"),"row":`)

func (q *quickReader) readStamp(line []byte) bool {
	found := stampForm.FindSubmatch(line[:min(len(line), 128)])
	if found != nil {
		q.stamp = slices.Clone(found[0])
		q.version, _ = strconv.ParseInt(string(found[1]), 10, 64) // it has few enough digits
	}
	return found != nil
}
