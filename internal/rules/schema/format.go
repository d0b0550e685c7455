package schema

import (
	"strings"

	"github.com/apache/iceberg-go"
)

// FormatType writes a type in Iceberg's spelling, which ParseType reads back. It leaves
// out ids, docs and defaults.
func FormatType(t iceberg.Type) string { return fieldOf(iceberg.NestedField{Type: t}).typeText() }

func (f *field) typeText() string { return typeWriter{}.text(f) }

// typeWriter writes a type expression. Its zero value writes every field and no doc.
type typeWriter struct {
	// omits selects the fields of a struct that are declared elsewhere.
	omits func(*field) bool
	// comments selects the fields whose doc belongs in the expression.
	comments func(*field) bool
}

func (w typeWriter) text(f *field) string {
	var out strings.Builder
	w.write(&out, f)
	return out.String()
}

func (w typeWriter) write(out *strings.Builder, f *field) {
	if f.kind == leafKind {
		out.WriteString(f.leaf.String())
		return
	}
	out.WriteString(string(f.kind))
	before := "<"
	for _, child := range f.children {
		if child.named() && w.omits != nil && w.omits(child) {
			continue
		}
		out.WriteString(before)
		before = ", "
		if child.named() {
			out.WriteString(quoteFieldName(child.name) + ": ")
		}
		w.write(out, child)
		if child.required && !child.isKey() {
			out.WriteString(" not null")
		}
		if child.doc != "" && w.comments != nil && w.comments(child) {
			out.WriteString(" comment '" + strings.ReplaceAll(child.doc, "'", "''") + "'")
		}
	}
	if before != "<" {
		out.WriteByte('>')
	}
}

func quoteFieldName(name string) string {
	if !strings.ContainsFunc(name, endsWord) && !strings.Contains(name, ".") {
		return name
	}
	return inBackticks(name)
}

func inBackticks(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
