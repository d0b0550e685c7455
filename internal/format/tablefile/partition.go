package tablefile

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifestcopy"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/metafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/parquetfile"
)

// partitionField is one field of the table's default spec.
type partitionField struct {
	iceberg.PartitionField
	// source has no type if the transform is void.
	source primitive
	result iceberg.Type
}

func partitionFields(spec iceberg.PartitionSpec, all []primitive) (fields []partitionField, err error) {
	for _, field := range spec.Fields() {
		at := slices.IndexFunc(all, func(p primitive) bool { return p.ID == field.SourceID() })
		_, unknown := field.Transform.(iceberg.UnknownTransform)
		switch {
		case field.Transform.Equals(iceberg.VoidTransform{}):
			fields = append(fields, partitionField{PartitionField: field, result: iceberg.PrimitiveTypes.Int32})
		case at < 0 || unknown || len(field.SourceIDs) != 1 || !field.Transform.CanTransform(all[at].Type):
			return nil, fmt.Errorf("its partition field %s, with the transform %s, can't be worked out", field.Name, field.Transform)
		default:
			fields = append(fields, partitionField{field, all[at], field.Transform.ResultType(all[at].Type)})
		}
	}
	return fields, nil
}

// apply turns a single value of the source into that of the partition.
func (f partitionField) apply(value []byte) ([]byte, error) {
	if _, same := f.Transform.(iceberg.IdentityTransform); same {
		return value, nil
	}
	literal, err := iceberg.LiteralFromBytes(f.source.Type, value)
	if err != nil {
		return nil, err
	}
	result := f.Transform.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: literal})
	if !result.Valid {
		return nil, fmt.Errorf("%s can't be applied to a %s", f.Transform, f.source.Type)
	}
	if decimal, ok := result.Val.(iceberg.DecimalLiteral); ok {
		return appendDecimal(nil, decimal.Val), nil
	}
	return result.Val.MarshalBinary()
}

// Partition is a row's partition, as a manifest encodes it.
type Partition string

// Part is the rows of a batch that are in one partition.
type Part struct {
	Partition Partition
	Values    []manifest.PartitionValue
	Rows      []int32
}

// Split sorts a batch's rows by their partitions, in the order in which those first come.
func (l *Layout) Split(columns []arrow.Array, rows int) (parts []*Part, err error) {
	leaves, values := make([]Leaf, len(l.partition)), make([][]byte, len(l.partition))
	for i, field := range l.partition {
		if field.source.Type != nil {
			leaves[i] = field.source.in(columns)
		}
	}
	known, sources := map[Partition]*Part{}, make([]byte, 0, 64)
	var encoded []byte
	var part *Part
	for row := range rows {
		encoded, sources = encoded[:0], sources[:0]
		for i, field := range l.partition {
			values[i] = nil
			if leaves[i] == nil || leaves[i].IsNull(row) {
				encoded = binary.AppendVarint(encoded, 0)
				continue
			}
			start := len(sources)
			sources = leaves[i].AppendValue(sources, row)
			value, err := field.apply(sources[start:])
			if err != nil {
				return nil, err
			}
			values[i], encoded = orEmpty(value), appendAvro(binary.AppendVarint(encoded, 1), field.result, value)
		}
		if part == nil || part.Partition != Partition(encoded) {
			part = known[Partition(encoded)]
		}
		if part == nil {
			part = &Part{Partition: Partition(encoded)}
			for i, field := range l.partition {
				part.Values = append(part.Values, manifest.PartitionValue{FieldID: field.FieldID, Value: slices.Clone(values[i])})
			}
			known[part.Partition], parts = part, append(parts, part)
		}
		part.Rows = append(part.Rows, int32(row))
	}
	return parts, nil
}

// orEmpty keeps an empty text apart from a null.
func orEmpty(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

func appendAvro(dst []byte, t iceberg.Type, value []byte) []byte {
	switch t := t.(type) {
	case iceberg.BooleanType, iceberg.Float32Type, iceberg.Float64Type, iceberg.FixedType, iceberg.UUIDType:
		return append(dst, value...)
	case iceberg.StringType, iceberg.BinaryType:
		return append(binary.AppendVarint(dst, int64(len(value))), value...)
	case iceberg.DecimalType:
		return append(dst, widenDecimal(value, parquetfile.DecimalBytes(t))...)
	default:
		return binary.AppendVarint(dst, integerOf(value))
	}
}

type object = map[string]any

// avroType follows the specification's appendix. A fixed type needs a name that no other has.
func (f partitionField) avroType() any {
	fixed := func(size int) object {
		return object{"type": "fixed", "name": "fixed_" + strconv.Itoa(f.FieldID), "size": size}
	}
	switch t := f.result.(type) {
	case iceberg.BinaryType:
		return "bytes"
	case iceberg.DateType:
		return object{"type": "int", "logicalType": "date"}
	case iceberg.TimeType:
		return object{"type": "long", "logicalType": "time-micros"}
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return object{"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": t == iceberg.TimestampTzType{}}
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return object{"type": "long", "logicalType": "timestamp-nanos", "adjust-to-utc": t == iceberg.TimestampTzNsType{}}
	case iceberg.FixedType:
		return fixed(t.Len())
	case iceberg.UUIDType:
		uuid := fixed(16)
		uuid["logicalType"] = "uuid"
		return uuid
	case iceberg.DecimalType:
		decimal := fixed(parquetfile.DecimalBytes(t))
		decimal["logicalType"], decimal["precision"], decimal["scale"] = "decimal", t.Precision(), t.Scale()
		return decimal
	default:
		return t.String()
	}
}

// avroName spells a name with the characters that Avro allows, as Iceberg Java does. Readers go by the field's id.
func avroName(name string) string {
	var valid strings.Builder
	for i, c := range name {
		switch {
		case c == '_', 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z':
			valid.WriteRune(c)
		case '0' <= c && c <= '9' && i == 0:
			fmt.Fprintf(&valid, "_%c", c)
		case '0' <= c && c <= '9':
			valid.WriteRune(c)
		default:
			fmt.Fprintf(&valid, "_x%X", c)
		}
	}
	return valid.String()
}

// manifestHeader is that of a manifest of the spec.
func (l *Layout) manifestHeader(schema *iceberg.Schema) (map[string][]byte, error) {
	spec, fields := []iceberg.PartitionField{}, []object{}
	for _, f := range l.partition {
		spec = append(spec, f.PartitionField)
		fields = append(fields, object{"name": avroName(f.Name), "type": []any{"null", f.avroType()}, "default": nil, "field-id": f.FieldID})
	}
	header := map[string][]byte{"schema-id": []byte(strconv.Itoa(schema.ID)), "partition-spec-id": []byte(strconv.Itoa(l.SpecID))}
	header["partition-spec"], _ = json.Marshal(spec) // it has been JSON before
	header["avro.schema"] = manifestcopy.SchemaWith(object{"type": "record", "name": "r102", "fields": fields})
	var err error
	header["schema"], err = metafile.EncodeSchema(schema)
	return header, err
}

// Summarize gives the range of each partition field among files, for a manifest list. It is nil if engines would not agree on one.
func (l *Layout) Summarize(files []manifest.Entry) []iceberg.FieldSummary {
	summaries := make([]iceberg.FieldSummary, len(l.partition))
	for i, field := range l.partition {
		var b bounds
		for _, f := range files {
			b.add(field.result, f.Partition[i].Value)
		}
		// Iceberg Java takes a missing bound to mean that all values are null, so only all of them can be left out.
		if b.disputed(field.result) {
			return nil
		}
		summaries[i] = iceberg.FieldSummary{ContainsNull: b.nulls > 0, ContainsNaN: new(b.nans > 0)}
		if b.lower != nil {
			summaries[i].LowerBound, summaries[i].UpperBound = &b.lower, &b.upper
		}
	}
	return summaries
}
