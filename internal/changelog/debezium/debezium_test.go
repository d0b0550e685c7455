package debezium_test

import (
	"bytes"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/debezium"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape/shapetest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

type row = shapetest.Row

var stamp = changelog.Stamp{Version: 3, Snapshot: 77, Source: changelog.Source{Namespace: "a.b", Table: `t"`, CommitTime: 1000}}

func chunkOf(s *shape.Shape, rows ...row) *changelog.Chunk {
	return &changelog.Chunk{Stamp: stamp, Shape: s, Columns: shapetest.Columns(s.Read, rows...)}
}

func TestEnvelope(t *testing.T) {
	s := shapetest.Bind(t, "id: long, v: string", shape.Spec{Key: []string{"id"}})
	chunk := chunkOf(s, row{1, "a"}, row{2, "b"}, row{3, nil})
	chunk.Events = []changelog.Event{{Op: changelog.Insert}, {Op: changelog.Update, Row: 1}, {Op: changelog.Delete, Row: 2}}
	chunk.Before = [][]byte{1: []byte(`{"id":2,"v":"old"}`)}
	var out bytes.Buffer
	testbed.Must(t, debezium.Lines(&out)(chunk)())
	out.Write(debezium.Retractions(stamp)(nil, []byte(`"id=3"`), []byte(`{"id":3,"v":null}`), nil))

	const source = `"source":{"db":"a.b","table":"t\"","ts_ms":1000,"snapshot_id":"77","version":3,"key":`
	const deleted = `{"before":{"id":3,"v":null},"after":null,` + source + `"id=3"},"op":"d",NOW}`
	want := `{"before":null,"after":{"id":1,"v":"a"},` + source + `"id=1"},"op":"c",NOW}` + "\n" +
		`{"before":{"id":2,"v":"old"},"after":{"id":2,"v":"b"},` + source + `"id=2"},"op":"u",NOW}` + "\n" + deleted + "\n" + deleted
	if got := regexp.MustCompile(`"ts_ms":\d{13}`).ReplaceAllString(out.String(), "NOW"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAKeyKeepsItsBytesWhenItsColumnsAreWidened(t *testing.T) {
	key := func(columns string) string {
		s := shapetest.Bind(t, columns, shape.Spec{Key: []string{"a", "b"}})
		return string(debezium.NewEncoderWithSchemas(s, "1st-topic").Bind(chunkOf(s, row{7, 128})).AppendKey(nil, 0))
	}
	narrow, wide := key("a: int, b: decimal(4, 1)"), key("a: long, b: decimal(20, 1)")
	if narrow != wide || !strings.HasSuffix(wide, `"name":"_st_topic.Key"},"payload":{"a":7,"b":"AIA="}}`) {
		t.Errorf("got %s and %s", narrow, wide)
	}
}

func TestJavaConnectReadsEveryType(t *testing.T) {
	const uuid, uuidText = "\xf7\x9c\x3e\x09\x67\x7c\x4b\xbd\xa4\x79\x3f\x34\x9c\xb7\x85\xe7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"
	var lines []byte
	var want []string
	for _, c := range []struct {
		typ   string
		value any
		read  string
	}{
		{"boolean", true, "BOOLEAN true"},
		{"int", math.MinInt32, "INT32 -2147483648"},
		{"long", math.MinInt64, "INT64 -9223372036854775808"},
		{"float", 0.1, "FLOAT32 0.1"},
		{"double", 1e300, "FLOAT64 1.0E300"},
		{"double", math.NaN(), "FLOAT64 0.0"}, // the converter writes "NaN" too, and reads it so
		{"decimal(9, 2)", 0, "BYTES 0.00"},
		{"decimal(9, 2)", -1, "BYTES -0.01"},
		{"decimal(9, 2)", 128, "BYTES 1.28"},
		{"decimal(9, 2)", -129, "BYTES -1.29"},
		{"decimal(38, 0)", decimal128.GetMaxValue(38).Negate(), "BYTES -" + strings.Repeat("9", 38)},
		{"date", -1, "INT32 1969-12-31"},
		{"time", 81068123456, "INT64 22:31:08.123456"},
		{"timestamp", -1, "INT64 1969-12-31T23:59:59.999999"},
		{"timestamptz", 1510871468000001, "STRING 2017-11-16T22:31:08.000001Z"},
		{"timestamp_ns", -1, "INT64 1969-12-31T23:59:59.999999999"},
		{"timestamptz_ns", 1510871468123456007, "STRING 2017-11-16T22:31:08.123456007Z"},
		{"string", `é"\`, `STRING é"\`},
		{"uuid", uuid, "STRING " + uuidText},
		{"fixed[2]", "\x00\xff", "BYTES 00ff"},
		{"binary", "\x01", "BYTES 01"},
		{"unknown", nil, "STRING null"},
		{"variant", `{"a":["b"]}`, `STRING {"a":["b"]}`},
		{"geometry", "\x01\x02", "STRUCT [wkb=0102, srid=null]"},
		{"geography", "\x01", "STRUCT [wkb=01, srid=null]"},
		{"struct<a: date, b: struct<c: decimal(4, 1)>>", row{nil, row{5}}, "STRUCT [a=null, b=[c=0.5]]"},
		{"list<list<timestamp>>", row{row{0, nil}, nil, row{}}, "ARRAY [[1970-01-01T00:00, null], null, []]"},
		{"map<string, date>", row{"a", 1, "b", nil}, "MAP [a:1970-01-02, b:null]"},
		{"map<uuid, int>", row{uuid, 1}, "MAP [" + uuidText + ":1]"},
		{"map<timestamptz, int>", row{0, 1}, "MAP [1970-01-01T00:00:00Z:1]"},
		{"map<date, list<int>>", row{0, row{1}, 1, nil}, "MAP [1970-01-01:[1], 1970-01-02:null]"},
		{"map<struct<a: int>, int>", row{row{1}, 2}, "MAP [[a=1]:2]"},
		{"map<int, int>", row{}, "MAP []"},
	} {
		s := shapetest.Bind(t, "v: "+c.typ, shape.Spec{})
		events := debezium.NewEncoderWithSchemas(s, "topic").Bind(chunkOf(s, row{c.value}, row{nil}))
		for i := range int32(2) {
			lines = append(events.AppendValue(append(lines, events.Opening()...), changelog.Event{Row: i}), '\n')
		}
		kind, _, _ := strings.Cut(c.read, " ")
		want = append(want, c.read, kind+" null")
	}
	s := shapetest.Bind(t, "v: date", shape.Spec{Key: []string{"v"}, Fields: []shape.Field{{Source: "v", Cast: shape.CastString}}})
	events := debezium.NewEncoderWithSchemas(s, "topic").Bind(chunkOf(s, row{1}))
	lines = events.AppendKey(append(events.AppendValue(append(lines, events.Opening()...), changelog.Event{}), '\n'), 0)
	want = append(want, "STRING 1970-01-02", "INT32 1970-01-02")

	var problems bytes.Buffer
	java := testbed.Java(t, "kafka", "testdata/Convert.java")
	java.Stdin, java.Stderr = bytes.NewReader(lines), &problems
	output, err := java.Output()
	if got := strings.TrimSpace(string(output)); err != nil || got != strings.Join(want, "\n") {
		t.Errorf("got\n%s\nwant\n%s\n%v %s", got, strings.Join(want, "\n"), err, &problems)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"before":null,"after":{"id":1},"source":{"version":3,"key":"id=1"},"op":"c"}`))
	f.Add([]byte(`{"schema":{},"payload":{"before":{"id":1},"after":null,"op":"d"}}`))
	f.Add([]byte(`{"payload":null,"after":7,"op":"u"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		event, schema, ok := debezium.Parse(text)
		if !ok {
			return
		}
		again, _, ok := debezium.Parse(debezium.Retractions(stamp)(nil, nil, event.Row, schema))
		if !ok || again.Op != changelog.Delete || !bytes.Equal(again.Row, event.Row) {
			t.Errorf("the delete of %s reads as %+v", event.Row, again)
		}
	})
}
