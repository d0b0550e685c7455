package datafile

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
)

// ErrUnmapped is a file whose column may hold a field's values, under a name that the table's name mapping lacks.
// Some engines read that column's values, and others read nulls.
const ErrUnmapped fault.Kind = "Column not in the name mapping"

// lastTableField is the highest id of a table's own field. The rest are for metadata columns, such as RowID.
const lastTableField = math.MaxInt32 - 200

// positional matches the names that Hive gives to columns which it finds by their place.
var positional = regexp.MustCompile(`^_col\d+$`)

// unmappedNames lists the stored fields that have no id, and that the mapping does not mention.
func unmappedNames(stored []arrow.Field, mapping []iceberg.MappedField) (names []string) {
	for _, field := range stored {
		mentions := func(mapped iceberg.MappedField) bool { return slices.Contains(mapped.Names, field.Name) }
		if !hasID(field) && !slices.ContainsFunc(mapping, mentions) {
			names = append(names, field.Name)
		}
	}
	return names
}

// checkAbsent refuses to take a field for absent while one of the unmapped columns beside it may be that field.
// Any other unmapped column is assumed never to have been in the table. stored counts all columns of the struct.
func checkAbsent(field iceberg.NestedField, mapping []iceberg.MappedField, unmapped []string, stored int) error {
	if len(unmapped) == 0 || field.ID > lastTableField {
		return nil
	}
	const wayOut = ` in the table property schema.name-mapping.default. ` +
		`If no field has that column's values, add {"names": [%[1]q]} there instead.`
	known := []string{folded(field.Name)}
	for _, mapped := range mapping {
		if mapped.FieldID != nil && *mapped.FieldID == field.ID {
			for _, name := range mapped.Names {
				known = append(known, folded(name))
			}
		}
	}
	for _, name := range unmapped {
		if slices.Contains(known, folded(name)) {
			return ErrUnmapped.Errorf("Its column %q has no field id and is not mapped, so the field %q would be read as null. "+
				`Add %[1]q to the "names" of "field-id": %[3]d`+wayOut, name, field.Name, field.ID)
		}
	}
	for _, name := range unmapped {
		if positional.MatchString(name) || len(unmapped) == stored {
			return ErrUnmapped.Errorf("Its column %q has no field id and is not mapped, so the field %q (id %d) may be read as null. "+
				`Add %[1]q to the "names" of its field, and the file's other columns to theirs,`+wayOut, name, field.Name, field.ID)
		}
	}
	return nil
}

// folded is a name without its letter case and punctuation, which Hive, Glue and Avro's writers change.
func folded(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Digit) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
