package render_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape/shapetest"
)

type row = shapetest.Row

// written returns what write gives for each row, after checking that slicing the arrays
// and the room in the buffer change nothing.
func written(t *testing.T, s *shape.Shape, nullForNonFinite bool, write func(*render.Rows, []byte, int) []byte, rows ...row) []string {
	t.Helper()
	encoder, cols := render.NewEncoder(s, nullForNonFinite), shapetest.Columns(s.Read, slices.Repeat(rows, 10)...)
	texts := make([]string, len(rows))
	for start := range cols[0].Len() + 1 {
		bound := encoder.Bind(shapetest.Slice(cols, start))
		for i := range cols[0].Len() - start {
			text := string(write(bound, append(make([]byte, 0, 1+start*start), '>'), i))
			if start == 0 && i < len(rows) {
				texts[i] = text[1:]
			}
			if want := ">" + texts[(start+i)%len(rows)]; text != want || !json.Valid([]byte(text[1:])) {
				t.Fatalf("row %d of the slice at %d is %s, want valid JSON and %s", i, start, text, want)
			}
		}
	}
	return texts
}

func TestValuesAndCasts(t *testing.T) {
	const uuid = "\xf7\x9c\x3e\x09\x67\x7c\x4b\xbd\xa4\x79\x3f\x34\x9c\xb7\x85\xe7"
	for _, c := range []struct {
		typ   string
		value any
		// cast is the text of a cast, if it is not json without its quotes.
		json, cast string
	}{
		{"boolean", true, `true`, ""},
		{"boolean", false, `false`, ""},
		{"int", math.MinInt32, `-2147483648`, ""},
		{"long", math.MinInt64, `-9223372036854775808`, ""},
		{"float", 0.1, `0.1`, ""},
		{"float", 3.0, `3.0`, ""},
		{"double", math.Copysign(0, -1), `-0.0`, ""},
		{"double", 1e300, `1e+300`, ""},
		{"double", math.NaN(), `"NaN"`, ""},
		{"float", math.Inf(1), `"Infinity"`, ""},
		{"double", math.Inf(-1), `"-Infinity"`, ""},
		{"decimal(9, 2)", -5, `"-0.05"`, ""},
		{"decimal(9, 0)", 120, `"120"`, ""},
		{"decimal(38, 38)", decimal128.GetMaxValue(38), `"0.` + strings.Repeat("9", 38) + `"`, ""},
		{"date", -1, `"1969-12-31"`, ""},
		{"date", math.MaxInt32, `"+5881580-07-11"`, ""},
		{"date", -719529, `"-0001-12-31"`, ""},
		{"time", 81068123456, `"22:31:08.123456"`, ""},
		{"timestamp", -1, `"1969-12-31T23:59:59.999999"`, ""},
		{"timestamptz", 1510871468000000, `"2017-11-16T22:31:08.000000+00:00"`, ""},
		{"timestamp_ns", -1, `"1969-12-31T23:59:59.999999999"`, ""},
		{"timestamptz_ns", 1510871468123456007, `"2017-11-16T22:31:08.123456007+00:00"`, ""},
		{"string", "", `""`, ""},
		{"string", "a\"b\\c\n\x00é\xff", `"a\"b\\c\n\u0000é` + "\uFFFD" + `"`, ""},
		{"uuid", uuid, `"f79c3e09-677c-4bbd-a479-3f349cb785e7"`, ""},
		{"fixed[2]", "\x00\xff", `"AP8="`, ""},
		{"binary", "", `""`, ""},
		{"unknown", nil, `null`, ""},
		{"struct<a: int, `b\"`: string, c: date>", row{1, `"`, nil}, `{"a":1,"b\"":"\"","c":null}`, `{1, \", null}`},
		{"struct<a: int>", shapetest.Hidden{7}, `null`, ""},
		{"list<string>", row{}, `[]`, ""},
		{"list<double>", row{1.5, nil, math.NaN()}, `[1.5,null,"NaN"]`, `[1.5, null, NaN]`},
		{"list<list<boolean>>", row{row{true, nil}, nil, row{}}, `[[true,null],null,[]]`, `[[true, null], null, []]`},
		{"list<struct<a: long>>", row{shapetest.Hidden{1}, row{2}}, `[null,{"a":2}]`, `[null, {2}]`},
		{"map<string, int>", row{}, `{}`, ""},
		{"map<date, list<int>>", row{0, row{1}, 1, nil}, `{"1970-01-01":[1],"1970-01-02":null}`, `{1970-01-01 -> [1], 1970-01-02 -> null}`},
		{"map<struct<a: int, b: string>, int>", row{row{1, `"`}, 2}, `{"{1, \"}":2}`, `{{1, \"} -> 2}`},
	} {
		t.Run(c.typ, func(t *testing.T) {
			cast := `"` + c.cast + `"`
			if c.cast == "" {
				cast = c.json
				if cast != "null" && cast[0] != '"' {
					cast = `"` + cast + `"`
				}
			}
			s := shapetest.Bind(t, "v: "+c.typ, shape.Spec{Fields: []shape.Field{{Source: "v"}, {Source: "v", As: "s", Cast: shape.CastString}}})
			got := written(t, s, false, (*render.Rows).AppendRow, row{c.value}, row{nil}, row{c.value})
			if want := []string{`{"v":` + c.json + `,"s":` + cast + `}`, `{"v":null,"s":null}`}; !slices.Equal(got[:2], want) {
				t.Errorf("got %s, want %s", got[:2], want)
			}
		})
	}
}

func TestNullForNonFinite(t *testing.T) {
	s := shapetest.Bind(t, "a: float, b: list<double>",
		shape.Spec{Fields: []shape.Field{{Source: "a"}, {Source: "b"}, {Source: "a", As: "s", Cast: shape.CastString}}})
	got := written(t, s, true, (*render.Rows).AppendRow, row{math.NaN(), row{math.Inf(-1), 2.0}})
	if want := `{"a":null,"b":[null,2.0],"s":"NaN"}`; got[0] != want {
		t.Errorf("got %s, want %s", got[0], want)
	}
}

func TestLeavesAndPartsOfContainers(t *testing.T) {
	long := strings.Repeat("n", 40)
	s := shapetest.Bind(t, "a: struct<b: struct<c: int>>, l: list<struct<x: int, y: int>>", shape.Spec{Fields: []shape.Field{
		{Source: "a.b.c", As: long}, {Source: "l.element.y", As: "ys"}, {Source: "l.element.x", As: "xs", Cast: shape.CastString},
	}})
	got := written(t, s, false, (*render.Rows).AppendRow,
		row{row{row{1}}, row{row{2, 3}}}, row{shapetest.Hidden{row{1}}, nil}, row{row{shapetest.Hidden{1}}, nil}, row{row{row{nil}}, nil})
	nulls := `{"` + long + `":null,"ys":null,"xs":null}`
	if want := []string{`{"` + long + `":1,"ys":[{"y":3}],"xs":"[{2}]"}`, nulls, nulls, nulls}; !slices.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestIDs(t *testing.T) {
	for _, c := range []struct {
		types string
		key   row
		want  string
	}{
		{"int", row{-42}, `-42`},
		{"long", row{-42}, `-42`},
		{"decimal(5, 2)", row{150}, `1.50`},
		{"decimal(30, 2)", row{150}, `1.50`},
		{"string;string", row{"a|b", "c"}, `a\|b|c`},
		{"string;string", row{"a", "b|c"}, `a|b\|c`},
		{"string;string", row{`a\`, "b"}, `a\\|b`},
		{"string;date", row{nil, 0}, `\N|1970-01-01`},
		{"string", row{`\N`}, `\\N`},
		{"string", row{""}, `\E`},
		{"binary", row{""}, `\E`},
		{"string;string", row{"", ""}, `|`},
		{"string", row{"é\"\n\uFFFD"}, "é\"\n\uFFFD"},
		{"string", row{"\xfe"}, `\xfe`},
		{"string", row{strings.Repeat(`"`, 512)}, strings.Repeat(`"`, 512)},
		{"string", row{strings.Repeat("a", 513)}, `\H02425c0f5b0dabf3d2b9115f3f7723a02ad8bcfb1534a0d231614fd42b8188f6`},
	} {
		var columns, key []string
		for i, typ := range strings.Split(c.types, ";") {
			key = append(key, fmt.Sprint("k", i))
			columns = append(columns, key[i]+": "+typ)
		}
		s := shapetest.Bind(t, strings.Join(columns, ", "), shape.Spec{Key: key})
		var got string
		if err := json.Unmarshal([]byte(written(t, s, false, (*render.Rows).AppendID, c.key)[0]), &got); err != nil || got != c.want {
			t.Errorf("the id of %q is %q (%v), want %q", c.key, got, err, c.want)
		}
	}
}

func sampleRows(t testing.TB, count int) *render.Rows {
	t.Helper()
	s := shapetest.Bind(t, "id: long, mv: struct<version: int, value: string>, items: list<struct<sku: string, qty: int>>, "+
		"price: decimal(9, 2), weight: double, at: timestamptz", shape.Spec{Key: []string{"id"}})
	rows := make([]row, count)
	for i := range rows {
		rows[i] = row{
			i * 977, row{1, fmt.Sprint("value ", i)}, row{row{fmt.Sprint("s", i%97), i % 9}}, i, float64(i) / 100, 1700000000e6 + i*1234567,
		}
	}
	return render.NewEncoder(s, false).Bind(shapetest.Columns(s.Read, rows...))
}

func TestWritingAllocatesNothing(t *testing.T) {
	rows, buffer := sampleRows(t, 8), make([]byte, 0, 1024)
	if n := testing.AllocsPerRun(10, func() { rows.AppendRow(rows.AppendID(buffer, 3), 3) }); n != 0 {
		t.Errorf("a row took %v allocations", n)
	}
}

func BenchmarkRow(b *testing.B) {
	const count = 4096
	rows, buffer := sampleRows(b, count), make([]byte, 0, 1024)
	b.SetBytes(int64(len(rows.AppendRow(nil, count/2))))
	for i := 0; b.Loop(); i++ {
		rows.AppendRow(rows.AppendID(buffer, i%count), i%count)
	}
}

// The other tests judge what is written row by row.
func TestWritingAheadGivesTheSame(t *testing.T) {
	s := shapetest.Bind(t, "l: long, i: int, d: double, day: date, s: string, a_name_of_twenty_eight_bytes: date, "+
		"a_name_of_twenty_seven_byte: string", shape.Spec{})
	random := rand.New(rand.NewPCG(1, 1))
	number := func() int { return int(int32(random.Uint32())) >> random.IntN(32) }
	rows := make([]row, 5000)
	for i := range rows {
		text := []byte(strings.Repeat("x", random.IntN(40)))
		if len(text) > 0 && i%2 == 0 {
			text[random.IntN(len(text))] = byte(random.Uint32())
		}
		double := []float64{float64(number()) / math.Pow10(random.IntN(6)), math.Copysign(0, -1), math.NaN(), 1e8, 99999999.9999}[max(0, i%9-4)]
		rows[i] = row{int(random.Uint64()) >> random.IntN(64), number(), double, number() % 60_000, string(text), number() % 60_000, string(text)}
	}
	for range 2000 {
		rows[random.IntN(len(rows))][random.IntN(len(s.Columns))] = nil
	}
	encoder, columns := render.NewEncoder(s, false), shapetest.Slice(shapetest.Columns(s.Read, rows...), 3)
	ahead, plain := encoder.Bind(columns), encoder.Bind(columns)
	defer ahead.Ahead(len(rows))()
	for i := 0; i < columns[0].Len(); i += 1 + random.IntN(10)/9 {
		if got, want := ahead.AppendRow(nil, i), plain.AppendRow(nil, i); string(got) != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
