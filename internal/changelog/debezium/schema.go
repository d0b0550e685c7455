package debezium

import (
	"encoding/json"
	"regexp"
	"strconv"

	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
)

// schema is one of Kafka Connect's, in the form that its JSON converter reads.
type schema struct {
	Type       string            `json:"type"`
	Fields     []schema          `json:"fields,omitempty"`
	Items      *schema           `json:"items,omitempty"`
	Keys       *schema           `json:"keys,omitempty"`
	Values     *schema           `json:"values,omitempty"`
	Optional   bool              `json:"optional"`
	Name       string            `json:"name,omitempty"`
	Version    int               `json:"version,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	// Field is its name in the struct that holds it.
	Field string `json:"field,omitempty"`
}

const precisionParameter = "connect.decimal.precision"

func (s schema) as(field string) schema {
	s.Field = field
	return s
}

func (s schema) encode() []byte {
	text, _ := json.Marshal(s) // plain values
	return text
}

// notInAName matches what Avro forbids in one, since consumers convert schemas to that.
var notInAName = regexp.MustCompile(`[^A-Za-z0-9_.]|(?:^|\.)[0-9]`)

func nameOf(topic, part string) string { return notInAName.ReplaceAllString(topic, "_") + "." + part }

// keySchema must stay the same when a column is widened, since the bytes of a key decide its partition.
func keySchema(keys *shape.Shape, topic string) []byte {
	key := rowSchema(keys, nameOf(topic, "Key"))
	key.Optional = false
	for i := range key.Fields {
		field := &key.Fields[i]
		delete(field.Parameters, precisionParameter)
		if field.Type == "int32" && field.Name == "" {
			field.Type = "int64"
		}
	}
	return key.encode()
}

func valueSchema(s *shape.Shape, topic string) []byte {
	row := rowSchema(s, nameOf(topic, "Value"))
	source := schema{Type: "struct", Name: "iceberg.Source", Field: "source", Fields: []schema{
		{Type: "string", Field: "db"},
		{Type: "string", Field: "table"},
		{Type: "int64", Field: "ts_ms"},
		{Type: "string", Field: "snapshot_id", Optional: true},
		{Type: "int64", Field: "version"},
		{Type: "string", Field: "key", Optional: true},
	}}
	return schema{Type: "struct", Name: nameOf(topic, "Envelope"), Fields: []schema{
		row.as("before"), row.as("after"), source, {Type: "string", Field: "op"}, {Type: "int64", Field: "ts_ms", Optional: true},
	}}.encode()
}

func rowSchema(s *shape.Shape, name string) schema {
	row := schema{Type: "struct", Name: name, Optional: true}
	for _, column := range s.Columns {
		t := column.Output
		if column.Cast == shape.CastString {
			t = iceberg.PrimitiveTypes.String
		}
		row.Fields = append(row.Fields, schemaOf(t, name+"_"+strconv.Itoa(column.ID())).as(column.Name))
	}
	return row
}

// schemaOf makes every value optional: an old row may date from before its column was required.
// name is for a struct, since converters to Avro and Protobuf tell structs apart by their names.
func schemaOf(t iceberg.Type, name string) schema {
	plain := func(kind string) schema { return schema{Type: kind, Optional: true} }
	logical := func(kind, name string) schema { return schema{Type: kind, Optional: true, Name: name, Version: 1} }
	inner := func(field iceberg.NestedField) *schema {
		return new(schemaOf(field.Type, name+"_"+strconv.Itoa(field.ID)))
	}
	geospatial := func(name string) schema {
		s := logical("struct", name)
		s.Fields = []schema{{Type: "bytes", Field: "wkb"}, plain("int32").as("srid")}
		return s
	}
	switch t := t.(type) {
	case iceberg.BooleanType:
		return plain("boolean")
	case iceberg.Int32Type:
		return plain("int32")
	case iceberg.Int64Type:
		return plain("int64")
	case iceberg.Float32Type:
		return plain("float")
	case iceberg.Float64Type:
		return plain("double")
	case iceberg.BinaryType, iceberg.FixedType:
		return plain("bytes")
	case iceberg.DecimalType:
		s := logical("bytes", "org.apache.kafka.connect.data.Decimal")
		s.Parameters = map[string]string{"scale": strconv.Itoa(t.Scale()), precisionParameter: strconv.Itoa(t.Precision())}
		return s
	case iceberg.DateType:
		return logical("int32", "io.debezium.time.Date")
	case iceberg.TimeType:
		return logical("int64", "io.debezium.time.MicroTime")
	case iceberg.TimestampType:
		return logical("int64", "io.debezium.time.MicroTimestamp")
	case iceberg.TimestampNsType:
		return logical("int64", "io.debezium.time.NanoTimestamp")
	case iceberg.TimestampTzType, iceberg.TimestampTzNsType:
		return logical("string", "io.debezium.time.ZonedTimestamp")
	case iceberg.UUIDType:
		return logical("string", "io.debezium.data.Uuid")
	case iceberg.VariantType:
		return logical("string", "io.debezium.data.Json")
	case iceberg.GeometryType:
		return geospatial("io.debezium.data.geometry.Geometry")
	case iceberg.GeographyType:
		return geospatial("io.debezium.data.geometry.Geography")
	case *iceberg.StructType:
		s := schema{Type: "struct", Optional: true, Name: name}
		for _, field := range t.Fields() {
			s.Fields = append(s.Fields, inner(field).as(field.Name))
		}
		return s
	case *iceberg.ListType:
		return schema{Type: "array", Optional: true, Items: inner(t.ElementField())}
	case *iceberg.MapType:
		return schema{Type: "map", Optional: true, Keys: inner(t.KeyField()), Values: inner(t.ValueField())}
	default:
		return plain("string")
	}
}
