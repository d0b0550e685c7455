package datafile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/columnar"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/variants"
)

// ErrShredded is a variant that was asked for as columnar.StoredVariant, and is stored in several columns.
var ErrShredded = errors.New("it is a shredded variant")

// converter turns a file's array, which has no offset, into the wanted one.
type converter func(arrow.ArrayData) (arrow.ArrayData, error)

// projector matches wanted fields to a file's, and notes in a Pick which it needs.
type projector struct {
	constants map[int][]byte
}

func project(stored []arrow.Field, request Request, pick columnar.Pick) (converter, error) {
	// With no field ids and no name mapping, every column would silently read as null.
	if len(request.Mapping) == 0 && !slices.ContainsFunc(stored, hasID) {
		return nil, errors.New("it has no field ids, and the table has no name mapping; set the table property schema.name-mapping.default")
	}
	convert, _, err := projector{request.Constants}.structOf(request.Fields, stored, request.Mapping, pick)
	return convert, err
}

func hasID(field arrow.Field) bool { return field.Metadata.FindKey(columnar.FieldIDKey) >= 0 }

// identify finds a stored field's id, and the mapping of the fields below it.
func identify(field arrow.Field, mapping []iceberg.MappedField) (id int, below []iceberg.MappedField) {
	id = -1
	text, numbered := field.Metadata.GetValue(columnar.FieldIDKey)
	if numbered {
		id, _ = strconv.Atoi(text) // every reader writes it from a number
		if _, nested := field.Type.(arrow.NestedType); !nested {
			return id, nil
		}
	}
	for _, mapped := range mapping {
		if mapped.FieldID != nil && (numbered && *mapped.FieldID == id || !numbered && slices.Contains(mapped.Names, field.Name)) {
			return *mapped.FieldID, mapped.Fields
		}
	}
	return id, nil
}

func mappingAt(mapping []iceberg.MappedField, name string) []iceberg.MappedField {
	_, below := identify(arrow.Field{Name: name}, mapping)
	return below
}

func descend(pick columnar.Pick, index int) columnar.Pick {
	if pick[index] == nil {
		pick[index] = columnar.Pick{}
	}
	return pick[index]
}

func (p projector) structOf(
	wanted []iceberg.NestedField, stored []arrow.Field, mapping []iceberg.MappedField, pick columnar.Pick,
) (converter, arrow.DataType, error) {
	type place struct {
		index  int
		below  []iceberg.MappedField
		byName bool
	}
	places := make(map[int]place, len(stored))
	for i, field := range stored {
		id, below := identify(field, mapping)
		places[id] = place{i, below, !hasID(field)}
	}
	unmapped := unmappedNames(stored, mapping)
	members, fields := make([]converter, len(wanted)), make([]arrow.Field, len(wanted))
	for i, field := range wanted {
		var err error
		fields[i] = arrow.Field{Name: field.Name, Nullable: true}
		// The specification puts a partition's value before a column that is found by its name.
		_, partitioned := p.constants[field.ID]
		at, found := places[field.ID]
		if !found && !partitioned {
			if err := checkAbsent(field, mapping, unmapped, len(stored)); err != nil {
				return nil, nil, err
			}
		}
		if found && (!at.byName || !partitioned) {
			var convert converter
			convert, fields[i].Type, err = p.value(field.Type, stored[at.index].Type, at.below, descend(pick, at.index))
			members[i] = func(parent arrow.ArrayData) (arrow.ArrayData, error) { return convert(parent.Children()[at.index]) }
		} else {
			members[i], fields[i].Type, err = p.absent(field)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("field %q (id %d): %w", field.Name, field.ID, err)
		}
	}
	result := arrow.StructOf(fields...)
	return func(data arrow.ArrayData) (_ arrow.ArrayData, err error) {
		children := make([]arrow.ArrayData, len(members))
		for i, member := range members {
			children[i], err = member(data)
			if err != nil {
				return nil, inField(fields[i].Name, err)
			}
		}
		return rewrap(result, data, children...), nil
	}, result, nil
}

// inField names the field in a converter's error, within its fault if it is one.
func inField(name string, err error) error {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f.Kind.Errorf("field %q: %w", name, f.Detail)
	}
	return fmt.Errorf("field %q: %w", name, err)
}

// rewrap keeps the nulls and lengths of data round other children.
func rewrap(as arrow.DataType, data arrow.ArrayData, children ...arrow.ArrayData) arrow.ArrayData {
	return array.NewData(as, data.Len(), data.Buffers(), children, data.NullN(), 0)
}

func (p projector) value(
	wanted iceberg.Type, stored arrow.DataType, mapping []iceberg.MappedField, pick columnar.Pick,
) (converter, arrow.DataType, error) {
	switch want := wanted.(type) {
	case *iceberg.StructType:
		if have, ok := stored.(*arrow.StructType); ok && want == columnar.StoredVariant {
			return p.storedVariant(have, pick)
		} else if ok {
			return p.structOf(want.FieldList, have.Fields(), mapping, pick)
		}
	case *iceberg.ListType:
		if have, ok := stored.(*arrow.ListType); ok {
			return p.list(want, have, mapping, pick)
		}
	case *iceberg.MapType:
		if have, ok := stored.(*arrow.MapType); ok {
			return p.mapOf(want, have, mapping, pick)
		}
	case iceberg.VariantType:
		if stored.ID() == arrow.STRUCT {
			pick.All(stored)
			return variantText, ArrowType(wanted), nil
		}
	default:
		if tick(wanted) == time.Nanosecond {
			pick[columnar.InNanos] = nil
		}
		if convert := cast(wanted, stored); convert != nil {
			return convert, ArrowType(wanted), nil
		}
	}
	if stored.ID() == arrow.NULL { // it was of the type unknown
		return nulls(ArrowType(wanted)), ArrowType(wanted), nil
	}
	return nil, nil, fmt.Errorf("it is stored as %s, which can't be read as %s", stored, wanted)
}

func (p projector) storedVariant(have *arrow.StructType, pick columnar.Pick) (converter, arrow.DataType, error) {
	if _, shredded := have.FieldByName("typed_value"); shredded {
		return nil, nil, ErrShredded
	}
	var mapping []iceberg.MappedField
	for _, member := range columnar.StoredVariant.FieldList {
		mapping = append(mapping, iceberg.MappedField{Names: []string{member.Name}, FieldID: &member.ID})
	}
	return p.structOf(columnar.StoredVariant.FieldList, have.Fields(), mapping, pick)
}

func variantText(data arrow.ArrayData) (arrow.ArrayData, error) {
	text, err := variants.ToJSON(data)
	if err != nil {
		return nil, fmt.Errorf("a variant column can't be read: %w", err)
	}
	return text, nil
}

func (p projector) list(
	want *iceberg.ListType, have *arrow.ListType, mapping []iceberg.MappedField, pick columnar.Pick,
) (converter, arrow.DataType, error) {
	element, elementType, err := p.value(want.Element, have.Elem(), mappingAt(mapping, "element"), descend(pick, 0))
	if err != nil {
		return nil, nil, err
	}
	result := arrow.ListOf(elementType)
	return func(data arrow.ArrayData) (arrow.ArrayData, error) {
		elements, err := element(data.Children()[0])
		if err != nil {
			return nil, err
		}
		return rewrap(result, data, elements), nil
	}, result, nil
}

func (p projector) mapOf(
	want *iceberg.MapType, have *arrow.MapType, mapping []iceberg.MappedField, pick columnar.Pick,
) (converter, arrow.DataType, error) {
	entry := descend(pick, 0)
	key, keyType, err := p.value(want.KeyType, have.KeyType(), mappingAt(mapping, "key"), descend(entry, 0))
	if err != nil {
		return nil, nil, err
	}
	value, valueType, err := p.value(want.ValueType, have.ItemType(), mappingAt(mapping, "value"), descend(entry, 1))
	if err != nil {
		return nil, nil, err
	}
	result := arrow.MapOf(keyType, valueType)
	return func(data arrow.ArrayData) (arrow.ArrayData, error) {
		entries := data.Children()[0]
		keys, keyErr := key(entries.Children()[0])
		values, valueErr := value(entries.Children()[1])
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return nil, err
		}
		return withoutRepeatedKeys(rewrap(result, data, rewrap(result.Elem(), entries, keys, values)))
	}, result, nil
}

// Narrow returns the top-level field that holds id, pruned to the structs on the way
// to it, and how deep id lies in it. A field inside a list or map is not found.
func Narrow(fields []iceberg.NestedField, id int) (top iceberg.NestedField, depth int, found bool) {
	for _, field := range fields {
		if field.ID == id {
			return field, 0, true
		}
		if group, ok := field.Type.(*iceberg.StructType); ok {
			if inner, depth, found := Narrow(group.FieldList, id); found {
				field.Type = &iceberg.StructType{FieldList: []iceberg.NestedField{inner}}
				return field, depth + 1, true
			}
		}
	}
	return top, 0, false
}
