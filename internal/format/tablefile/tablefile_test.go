package tablefile_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/tablefile"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// oneColumn makes a layout for a column c, and an array of its values. A text is written as it is, and any other value as JSON.
func oneColumn(
	t *testing.T, kind iceberg.Type, spec *iceberg.PartitionSpec, properties iceberg.Properties, values ...string,
) (*tablefile.Layout, []arrow.Array) {
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "c", Type: kind})
	metadata, err := table.NewMetadata(schema, spec, table.UnsortedSortOrder, "/t", properties)
	check(t, err)
	layout, err := tablefile.NewLayout(metadata)
	check(t, err)
	builder := array.NewBuilder(memory.DefaultAllocator, datafile.ArrowType(kind))
	for _, value := range values {
		texts, isText := builder.(interface{ Append([]byte) })
		switch {
		case value == "null":
			builder.AppendNull()
		case isText:
			texts.Append([]byte(value))
		default:
			check(t, builder.AppendValueFromString(value))
		}
	}
	return layout, []arrow.Array{builder.NewArray()}
}

func TestBounds(t *testing.T) {
	types := iceberg.PrimitiveTypes
	for _, c := range []struct {
		kind   iceberg.Type
		mode   string
		values []string
		want   string
	}{
		{types.String, "truncate(2)", []string{"äbz", "null", "äba", "äb"}, `1 -1 "äb" "äc"`},
		{types.String, "truncate(2)", []string{"a\U0010FFFFz"}, `0 -1 "a\U0010ffff" "b"`},
		{types.String, "truncate(1)", []string{"\uD7FFz"}, `0 -1 "\ud7ff" none`},
		{types.String, "", []string{"", "\xff"}, `0 -1 "" none`},
		{types.String, "FULL", []string{strings.Repeat("a", 20)}, `0 -1 "aaaaaaaaaaaaaaaaaaaa" "aaaaaaaaaaaaaaaaaaaa"`},
		{types.String, "counts", []string{"secret"}, "0 -1 none none"},
		{types.String, "none", []string{"secret"}, ""},
		{types.Binary, "truncate(2)", []string{"\x01\xff\x00"}, `0 -1 "\x01\xff" "\x02"`},
		{types.Binary, "truncate(1)", []string{"\xff\x00"}, `0 -1 "\xff" none`},
		{types.Float32, "", []string{"0", "NaN", "-0"}, `0 1 "\x00\x00\x00\x80" "\x00\x00\x00\x00"`},
		{types.Float32, "", []string{"NaN", "null"}, "1 1 none none"},
		{iceberg.DecimalTypeOf(20, 0), "", []string{"127", "-129", "128", "-1"}, `0 -1 "\xff\x7f" "\x00\x80"`},
		{types.UUID, "", []string{"0123456789abcdef", "\xf0123456789abcdef"}, "0 -1 none none"},
	} {
		layout, columns := oneColumn(t, c.kind, iceberg.UnpartitionedSpec, iceberg.Properties{"write.metadata.metrics.column.c": c.mode},
			c.values...)
		w := layout.NewWriter(&bytes.Buffer{})
		for row := range c.values { // each batch's bounds must widen those of the others
			check(t, w.Write(columns, []int32{int32(row)}))
		}
		file, err := w.Close()
		check(t, err)
		bound := func(value []byte) string {
			if value == nil {
				return "none"
			}
			return fmt.Sprintf("%q", value)
		}
		got := ""
		for _, column := range file.Columns {
			got = fmt.Sprintf("%d %d %s %s", column.Nulls, column.NaNs, bound(column.Lower), bound(column.Upper))
		}
		if got != c.want {
			t.Errorf("%s %s %q: the nulls, NaNs and bounds are %s, want %s", c.kind, c.mode, c.values, got, c.want)
		}
	}
}

func TestAnEmptyTextIsAnotherPartitionThanANull(t *testing.T) {
	spec := iceberg.NewPartitionSpec(iceberg.PartitionField{
		SourceIDs: []int{1}, FieldID: 1000, Name: "1st.c", Transform: iceberg.TruncateTransform{Width: 1},
	})
	layout, columns := oneColumn(t, iceberg.PrimitiveTypes.String, &spec, nil, "ab", "", "null", "ac", "")
	parts, err := layout.Split(columns, 5)
	check(t, err)
	var got []string
	var entries []manifest.Entry
	for _, part := range parts {
		got = append(got, fmt.Sprintf("%q %t %v", part.Values[0].Value, part.Values[0].Value == nil, part.Rows))
		entries = append(entries, manifest.Entry{File: manifest.File{Partition: part.Values}})
	}
	if want := `"a" false [0 3], "" false [1 4], "" true [2]`; strings.Join(got, ", ") != want {
		t.Errorf("the parts are %s, want %s", got, want)
	}
	if summary := layout.Summarize(entries)[0]; !summary.ContainsNull || string(*summary.LowerBound)+"-"+string(*summary.UpperBound) != "-a" {
		t.Errorf("the summary is %+v", summary)
	}
}
