package file

import (
	"bufio"
	"encoding/json"
	"strings"
	"testing"
)

const usualLine = `{"op":"update","id":"7|é","version":12,"change_ordinal":0,"snapshot_id":"5",` +
	`"row":{"a":[1.5e3,null,{}],"b":"\"}"}}` + "\n"

func FuzzQuickReaderAgreesWithJSON(f *testing.F) {
	if _, ok := new(quickReader).read([]byte(usualLine)); !ok {
		f.Fatal("a usual line is not read quickly")
	}
	for at := range len(usualLine) {
		f.Add(usualLine[:at] + usualLine[at+1:])
	}
	f.Add(strings.Replace(usualLine, `"id":"7|é",`, "", 1))
	f.Add(strings.Replace(usualLine, `é`, `\\`, 1))
	f.Add(strings.Replace(usualLine, `}}`, `},"row":1}`, 1))
	f.Fuzz(func(t *testing.T, line string) {
		var quick quickReader
		quick.read([]byte(usualLine))
		got, ok := quick.read([]byte(line))
		var want struct {
			Op      string
			ID      *string
			Version int64
			Row     json.RawMessage
		}
		err := json.Unmarshal([]byte(line), &want)
		if ok && (err != nil || got.Op.String() != want.Op || got.Keyed != (want.ID != nil) || got.Keyed && got.ID != *want.ID ||
			got.Version != want.Version || string(got.Row) != string(want.Row)) {
			t.Fatalf("got %+v, want %+v and %v", got, want, err)
		}
	})
}

func TestALineMayBeLongerThanTheBuffer(t *testing.T) {
	in := bufio.NewReaderSize(strings.NewReader(usualLine+"a\n"), 16)
	for _, want := range []string{usualLine, "a\n"} {
		if got, err := readLine(in); string(got) != want || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}
