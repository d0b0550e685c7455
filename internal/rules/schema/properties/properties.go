// Package properties owns the rules for a table's properties: which keys and values are valid,
// and how those that name columns follow a change of schema.
package properties

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema"
)

// CheckKey refuses a key that can't be set as a table property.
func CheckKey(key string) (string, error) {
	switch {
	case key == table.PropertyFormatVersion:
		return "", schema.ErrProperty.Errorf("%q is not a stored property. Set the attribute format_version instead.", key)
	case key == "" || slices.Contains(table.ReservedProperties[:], key):
		return "", schema.ErrProperty.Errorf("%q is reserved by Iceberg. Remove it.", key)
	}
	return key, nil
}

// CheckValue refuses a value that would make every commit to the table, every read of it or its expiry fail.
func CheckValue(key, value string) error {
	var want string
	switch key {
	case table.DefaultNameMappingKey:
		if json.Unmarshal([]byte(value), new([]iceberg.MappedField)) != nil {
			want = `a name mapping, such as [{"field-id": 1, "names": ["id"]}]`
		}
	case table.MetadataCompressionKey:
		if !slices.Contains([]string{"none", "gzip"}, strings.ToLower(value)) {
			want = "none or gzip, the only codecs that Iceberg Java and PyIceberg read"
		}
	case "commit.retry.num-retries", "commit.retry.min-wait-ms", "commit.retry.max-wait-ms", "commit.retry.total-timeout-ms",
		"write.metadata.previous-versions-max":
		if _, err := strconv.ParseUint(value, 10, 31); err != nil {
			want = "a whole number from 0 to 2147483647"
		}
	case "history.expire.max-snapshot-age-ms", "history.expire.max-ref-age-ms", "history.expire.min-snapshots-to-keep":
		if _, err := strconv.ParseUint(value, 10, 63); err != nil {
			want = "a whole number with no unit, such as 604800000 for 7 days in milliseconds"
		}
	}
	if want == "" || value == schema.UnknownText {
		return nil
	}
	return schema.ErrProperty.Errorf("Engines could not use the table with this value of %s. Set it to %s.", key, want).At("user_properties")
}

// Settings returns the properties that a person sets. Engines keep their own state in others,
// such as a connector's offsets, and an apply must not put old values back there.
func Settings(properties map[string]string) map[string]string {
	settings := map[string]string{}
	for key, value := range properties {
		group, _, _ := strings.Cut(key, ".")
		if slices.Contains([]string{"write", "read", "commit", "history", "gc", "comment", "description", "owner"}, group) &&
			CheckValue(key, value) == nil {
			settings[key] = value
		}
	}
	return settings
}

// metricsHazard only warns, since an iceberg_column may add the column.
func metricsHazard(d *schema.Draft, key string) string {
	column, ok := strings.CutPrefix(key, "write.metadata.metrics"+columnMark)
	if !ok {
		return ""
	}
	for f := range d.Root.Below() {
		if f.FullName() == column || shortName(f) == column {
			return ""
		}
	}
	return "the table has no such column, and until it does, Iceberg Java refuses to change its properties"
}

// Set plans the properties in want, and removes those that are only in had.
// It also keeps the properties that name columns in step with the schema.
func Set(d *schema.Draft, want, had map[string]string) {
	before := d.Meta.Properties()
	after := map[string]string{}
	maps.Copy(after, before)
	maps.DeleteFunc(after, func(key, _ string) bool { _, managed := had[key]; return managed })
	followColumns(d, after)
	extendNameMapping(d, after)
	maps.Copy(after, want)

	set := iceberg.Properties{}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if old, ok := before[key]; !ok || old != after[key] {
			set[key] = after[key]
			d.Refused.Add(CheckValue(key, after[key]))
			d.Note(schema.OpSettings, 0, "set the property %s", key).Hazard = metricsHazard(d, key) // its value may be sensitive
		}
	}
	removed := slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(key string) bool { _, kept := after[key]; return kept })
	for _, key := range removed {
		d.Note(schema.OpSettings, 0, "remove the property %s", key)
	}
	if len(set) > 0 {
		d.Update(table.NewSetPropertiesUpdate(set))
	}
	if len(removed) > 0 {
		d.Update(table.NewRemovePropertiesUpdate(removed))
	}
}

const columnMark = ".column."

// NamesColumn reports whether a property, such as write.metadata.metrics.column.id, is about one column.
func NamesColumn(key string) bool {
	return strings.HasPrefix(key, "write.") && strings.Contains(key, columnMark)
}

// followColumns moves the properties of renamed columns, and removes those of dropped ones.
func followColumns(d *schema.Draft, properties map[string]string) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(properties)), func(key string) bool { return !NamesColumn(key) })
	if len(keys) == 0 {
		return
	}
	now, newName := d.Root.ByID(), map[string]string{}
	for _, spelling := range []func(*schema.Field) string{shortName, (*schema.Field).FullName} {
		for was := range d.Before.Below() {
			newName[spelling(was)] = ""
			if now[was.ID] != nil {
				newName[spelling(was)] = spelling(now[was.ID])
			}
		}
	}
	moved := map[string]string{}
	for _, key := range keys {
		prefix, column, _ := strings.Cut(key, columnMark)
		if name, known := newName[column]; known && name != column {
			if name != "" {
				moved[prefix+columnMark+name] = properties[key]
			}
			delete(properties, key)
		}
	}
	maps.Copy(properties, moved)
}

// shortName is the other name that Iceberg knows a field by: items.sku for items.element.sku.
func shortName(f *schema.Field) string {
	name := f.StoredName()
	for f = f.Parent; f.Parent != nil; f = f.Parent {
		if f.Named() || f.IsKey() || f.Kind != schema.StructKind {
			name = f.StoredName() + "." + name
		}
	}
	return name
}

func extendNameMapping(d *schema.Draft, properties map[string]string) {
	text, ok := properties[table.DefaultNameMappingKey]
	if !ok || !slices.ContainsFunc(d.Plan.Changes, func(c schema.Change) bool {
		return c.Op == schema.OpAdd || c.Op == schema.OpRename || c.Op == schema.OpPromote
	}) {
		return
	}
	var mapping []iceberg.MappedField
	if err := json.Unmarshal([]byte(text), &mapping); err != nil {
		d.Refused.Add(schema.ErrProperty.Errorf("The table's property %s is not a name mapping (%w), so it can't follow the change. "+
			"Repair or remove it.", table.DefaultNameMappingKey, err))
		return
	}
	unchanged, _ := json.Marshal(mapping)
	extended, err := json.Marshal(extendMapping(mapping, d.Root))
	d.Refused.Add(err)
	if string(extended) != string(unchanged) {
		properties[table.DefaultNameMappingKey] = string(extended)
	}
}

// extendMapping adds the present names of parent's fields. It never takes a name from
// another field: the files that rely on the mapping were written with the old names, so
// that would swap their values, or bring a dropped column's back.
func extendMapping(mapping []iceberg.MappedField, parent *schema.Field) []iceberg.MappedField {
	at, taken := map[int]int{}, map[string]bool{}
	for i, mapped := range mapping {
		at[mapped.ID()] = i
		for _, name := range mapped.Names {
			taken[name] = true
		}
	}
	for _, f := range parent.Children {
		name := f.StoredName()
		i, mapped := at[f.ID]
		if !mapped && taken[name] {
			continue
		}
		if !mapped {
			i, mapping = len(mapping), append(mapping, iceberg.MappedField{FieldID: new(f.ID)})
		}
		if !taken[name] {
			mapping[i].Names = append(mapping[i].Names, name)
		}
		mapping[i].Fields = extendMapping(mapping[i].Fields, f)
	}
	return mapping
}
