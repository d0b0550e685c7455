package shape

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
)

// IdentityChange says why two shapes give other rows or other ids. It is empty if they don't.
func IdentityChange(old, next *Shape) string {
	switch {
	case !SameKey(old, next):
		return "the identifier columns changed"
	case strings.TrimSpace(old.Spec.Filter) != strings.TrimSpace(next.Spec.Filter):
		return "the filter changed"
	case !slices.Equal(old.filterFields(), next.filterFields()):
		return "a name in the filter now stands for another column"
	default:
		return ""
	}
}

// SameKey reports whether two shapes give a row the same id.
func SameKey(old, next *Shape) bool {
	return slices.EqualFunc(old.Key, next.Key, func(a, b Column) bool { return slices.Equal(a.IDs, b.IDs) && printsAlike(a.Type, b.Type) })
}

func (s *Shape) filterFields() (ids []int) {
	for _, name := range s.Names {
		if name.Attribute == "filter" {
			ids = append(ids, name.ID)
		}
	}
	return ids
}

// Change compares rows that were written under one shape with those that another would give.
type Change struct {
	Old, Next *Shape
	// LastColumnID is the highest field id that the table had when the rows were written.
	LastColumnID int
	// Exact counts a new member as a change even where it is null.
	Exact bool
}

// Row says why the rows' JSON differs. It is empty if it doesn't.
func (c Change) Row() string {
	members := func(s *Shape) map[string]output {
		byName := map[string]output{}
		for _, column := range s.Columns {
			byName[column.Name] = s.output(column)
		}
		return byName
	}
	return c.members("", members(c.Old), members(c.Next))
}

// Value says why one column's JSON differs, whatever its name was.
func (c Change) Value(old, next Column) string {
	return c.value(next.Name, c.Old.output(old), c.Next.output(next))
}

// Addition says why the rows can't simply go without a new column.
func (c Change) Addition(next Column) string { return c.addition(next.Name, c.Next.output(next)) }

// output is a named part of a row.
type output struct {
	iceberg.NestedField
	cast Cast
}

func (s *Shape) output(column Column) output {
	field := iceberg.NestedField{ID: column.ID(), Name: column.Name, Type: column.Output}
	fields := s.Read.Fields()
	for _, index := range column.Indexes {
		if fields[index].InitialDefault != nil {
			field.InitialDefault = fields[index].InitialDefault
		}
		fields = children(fields[index].Type)
	}
	return output{field, column.Cast}
}

func children(t iceberg.Type) []iceberg.NestedField {
	if nested, ok := t.(iceberg.NestedType); ok {
		return nested.Fields()
	}
	return nil
}

func outputsOf(t iceberg.Type) map[string]output {
	members := map[string]output{}
	for _, field := range children(t) {
		members[field.Name] = output{NestedField: field}
	}
	return members
}

func (c Change) members(prefix string, old, next map[string]output) string {
	var reasons []string
	for name, was := range old {
		if now, kept := next[name]; kept {
			reasons = append(reasons, c.value(prefix+name, was, now))
		} else {
			reasons = append(reasons, prefix+name+" was renamed or removed (after a rename, an alias of the old name avoids this)")
		}
	}
	if reason := first(reasons); reason != "" {
		return reason
	}
	for name, now := range next {
		if _, had := old[name]; !had {
			reasons = append(reasons, c.addition(prefix+name, now))
		}
	}
	return first(reasons)
}

// first picks the reason that sorts first, so that a plan always reads the same.
func first(reasons []string) (least string) {
	for _, reason := range reasons {
		if reason != "" && (least == "" || reason < least) {
			least = reason
		}
	}
	return least
}

func (c Change) value(path string, was, now output) string {
	switch {
	case now.ID != was.ID:
		return path + " now comes from another column"
	case now.cast != was.cast || (now.cast != CastNone && !printsAlike(was.Type, now.Type)):
		return "the text of " + path + " changed"
	case now.cast != CastNone:
		return ""
	case children(was.Type) != nil && now.Type.Type() == was.Type.Type():
		return c.members(path+".", outputsOf(was.Type), outputsOf(now.Type))
	case !printsAlike(was.Type, now.Type):
		return fmt.Sprintf("%s changed from %s to %s", path, was.Type, now.Type)
	default:
		return ""
	}
}

func (c Change) addition(path string, now output) string {
	switch {
	case now.ID <= c.LastColumnID || now.InitialDefault != nil:
		return path + " is new, and has values in rows that are already there"
	case c.Exact:
		return path + " is new, and with no key a delete names its row by all of its values"
	default:
		return ""
	}
}

// printsAlike reports whether a value has the same text under both types, names aside.
func printsAlike(old, next iceberg.Type) bool {
	switch was := old.(type) {
	case iceberg.NestedType:
		return old.Type() == next.Type() && slices.EqualFunc(was.Fields(), children(next), func(a, b iceberg.NestedField) bool {
			return a.ID == b.ID && printsAlike(a.Type, b.Type)
		})
	case iceberg.Int32Type:
		return next.Equals(old) || next.Equals(iceberg.PrimitiveTypes.Int64)
	case iceberg.DecimalType:
		now, ok := next.(iceberg.DecimalType)
		return ok && now.Scale() == was.Scale()
	default:
		return old.Equals(next)
	}
}
