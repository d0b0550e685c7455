package parquetfile

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/columnar"
)

// The schemas that Parquet can't hold. NewEncoder puts the field's name before each.
var (
	ErrEmptyStruct = errors.New("is a struct with no fields, which Parquet can't hold")
	ErrTooDeep     = errors.New("is nested too deeply for Parquet")
)

// The largest decimals that Iceberg stores as integers have these precisions.
const mostInt32Digits, mostInt64Digits = 9, 18

// DecimalBytes is the fewest that hold every value of a type.
func DecimalBytes(t iceberg.DecimalType) int {
	return int(math.Ceil((float64(t.Precision())*math.Log2(10) + 1) / 8))
}

// leafColumn is a primitive field of the schema that is written.
type leafColumn struct {
	path     []string
	physical format.Type
	// def and rep are the highest definition and repetition levels.
	def, rep int
}

// addField appends the schema elements of a field. at has the path and the levels of its parent.
func (e *Encoder) addField(field iceberg.NestedField, at leafColumn) error {
	element := elementOf(field.Type)
	element.Name, element.FieldID, element.RepetitionType = field.Name, int32(max(field.ID, 0)), thrift.New(format.Required)
	at.path, at.physical = append(slices.Clip(at.path), field.Name), element.Type.V
	if !field.Required {
		element.RepetitionType.Set(format.Optional)
		at.def++
	}
	nested, ok := field.Type.(iceberg.NestedType)
	if !ok {
		if at.def > math.MaxUint8 {
			return fmt.Errorf("%.200s %w", strings.Join(at.path, "."), ErrTooDeep)
		}
		e.elements, e.leaves = append(e.elements, element), append(e.leaves, at)
		return nil
	}
	if name, repeats := map[string]string{"list": "list", "map": "key_value"}[nested.Type()]; repeats {
		element.NumChildren.Set(1)
		e.elements = append(e.elements, element)
		element = format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Repeated)}
		at.path, at.def, at.rep = append(at.path, name), at.def+1, at.rep+1
	}
	return e.addGroup(element, nested.Fields(), at)
}

func (e *Encoder) addGroup(group format.SchemaElement, fields []iceberg.NestedField, at leafColumn) error {
	if len(fields) == 0 {
		return fmt.Errorf("%s %w", group.Name, ErrEmptyStruct)
	}
	group.NumChildren.Set(int32(len(fields)))
	e.elements = append(e.elements, group)
	for _, field := range fields {
		if err := e.addField(field, at); err != nil {
			return err
		}
	}
	return nil
}

// elementOf gives a type's physical type and its annotation, in the older spelling too where there is one.
func elementOf(t iceberg.Type) (e format.SchemaElement) {
	set := func(physical format.Type, logical format.LogicalTypeValue) {
		e.Type, e.LogicalType.Value = thrift.New(physical), logical
	}
	micros, nanos := format.TimeUnit{Value: &format.MicroSeconds{}}, format.TimeUnit{Value: &format.NanoSeconds{}}
	switch t := t.(type) {
	case *iceberg.StructType:
		if t == columnar.StoredVariant {
			e.LogicalType.Value = &format.VariantType{}
		}
	case *iceberg.ListType:
		e.LogicalType.Value, e.ConvertedType = &format.ListType{}, thrift.New(deprecated.List)
	case *iceberg.MapType:
		e.LogicalType.Value, e.ConvertedType = &format.MapType{}, thrift.New(deprecated.Map)
	case iceberg.BooleanType:
		set(format.Boolean, nil)
	case iceberg.Int32Type:
		set(format.Int32, nil)
	case iceberg.Int64Type:
		set(format.Int64, nil)
	case iceberg.Float32Type:
		set(format.Float, nil)
	case iceberg.Float64Type:
		set(format.Double, nil)
	case iceberg.DecimalType:
		e.Precision, e.Scale, e.ConvertedType = thrift.New(int32(t.Precision())), thrift.New(int32(t.Scale())), thrift.New(deprecated.Decimal)
		set(format.Int64, &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V})
		if t.Precision() <= mostInt32Digits {
			e.Type.V = format.Int32
		} else if t.Precision() > mostInt64Digits {
			e.Type.V, e.TypeLength = format.FixedLenByteArray, thrift.New(int32(DecimalBytes(t)))
		}
	case iceberg.DateType:
		set(format.Int32, &format.DateType{})
		e.ConvertedType.Set(deprecated.Date)
	case iceberg.TimeType:
		set(format.Int64, &format.TimeType{Unit: micros})
	case iceberg.TimestampType:
		set(format.Int64, &format.TimestampType{Unit: micros})
	case iceberg.TimestampTzType:
		set(format.Int64, &format.TimestampType{IsAdjustedToUTC: true, Unit: micros})
		e.ConvertedType.Set(deprecated.TimestampMicros)
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		set(format.Int64, &format.TimestampType{IsAdjustedToUTC: t == iceberg.TimestampTzNsType{}, Unit: nanos})
	case iceberg.StringType:
		set(format.ByteArray, &format.StringType{})
		e.ConvertedType.Set(deprecated.UTF8)
	case iceberg.UUIDType:
		set(format.FixedLenByteArray, &format.UUIDType{})
		e.TypeLength.Set(16)
	case iceberg.FixedType:
		set(format.FixedLenByteArray, nil)
		e.TypeLength.Set(int32(t.Len()))
	default:
		set(format.ByteArray, nil)
	}
	return e
}
