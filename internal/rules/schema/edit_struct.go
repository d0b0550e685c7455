package schema

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
)

// editFields adds, drops, edits and orders the fields of a struct. Those that the
// resource never declared stay as they are.
func (e *editor) editFields(live, want *field) {
	twins, ok := e.pair(live, want)
	if !ok {
		return
	}
	paired := make(map[*field]bool, len(twins))
	var fresh []*field
	for i, twin := range twins {
		if paired[twin] = true; twin == nil {
			fresh = append(fresh, want.children[i])
		}
	}
	hadFields := len(live.children) > 0
	live.children = slices.DeleteFunc(live.children, func(f *field) bool { return !paired[f] && e.dropsUnwanted(f, fresh) })
	for i, child := range want.children {
		if twins[i] == nil {
			twins[i] = e.add(live, child)
			continue
		}
		if child.id == 0 && (want.id != 0 || live.parent == nil) {
			e.note(OpAdopt, twins[i].id, "take over %s, field %d, which exists already", twins[i].path(), twins[i].id)
		}
		e.edit(twins[i], child)
	}
	e.arrange(live, twins)
	if hadFields && len(live.children) == 0 {
		e.refused.add(errLastField(live))
	}
}

func errLastField(parent *field) error {
	if parent.parent == nil {
		return ErrDrop.Errorf("The table would have no columns left. Keep one, or destroy the table.")
	}
	return ErrDrop.Errorf("The struct %s would have no fields left, and Parquet can't store an empty one. Keep a field, or drop the struct.", parent.path())
}

// pair finds the live field of each wanted one: by id, or else by name among the
// fields that the resource does not own. A new field has none.
func (e *editor) pair(live, want *field) (twins []*field, ok bool) {
	byID, foreign := make(map[int]*field, len(live.children)), map[string]*field{}
	for _, child := range live.children {
		if byID[child.id] = child; !e.target.owned[child.id] {
			foreign[child.name] = child
		}
	}
	twins = make([]*field, len(want.children))
	for i, child := range want.children {
		if child.id != 0 {
			if twins[i] = byID[child.id]; twins[i] == nil {
				e.refused.add(errGone(slices.Concat(live.path(), dotted.Name{child.name}), child.id))
				return nil, false
			}
			delete(foreign, twins[i].name)
		}
	}
	for i, child := range want.children {
		if twins[i] == nil && foreign[child.name] == nil {
			var from string
			from, twins[i] = child.findByFormerName(foreign)
			delete(foreign, from)
		}
	}
	for i, child := range want.children {
		if twins[i] == nil {
			twins[i] = foreign[child.name]
		}
	}
	return twins, true
}

func errGone(path dotted.Name, id int) error {
	return ErrStale.Errorf("Something else has dropped %s (field %d). Plan again, with a refresh.", path, id)
}

// dropsUnwanted decides the fate of a field that no entry names. The fields in fresh are new beside it.
func (e *editor) dropsUnwanted(f *field, fresh []*field) bool {
	if !e.target.owned[f.id] {
		return false
	}
	path := f.path()
	if e.target.imported || e.target.released[path.String()] {
		e.note(OpRelease, f.id, "leave %s unmanaged, field %d, data kept", path, f.id)
		return false
	}
	hint := e.renameHint(f, fresh)
	if !e.consent.Drop {
		wayOut := "To drop it and its data, set allow_column_drop = true. To keep it without managing it, list it in unmanaged_columns."
		if e.single {
			wayOut = "To drop it and its data, set allow_drop = true."
		}
		e.refused.add(ErrDrop.Errorf("%s (field %d) is no longer declared. %s%s", path, f.id, hint, wayOut))
		return true
	}
	if i := slices.IndexFunc(fresh, func(f *field) bool { return len(f.renamedFrom) > 0 }); i >= 0 {
		e.refused.add(ErrRename.Errorf("%s is renamed from %q, which does not exist, while %s beside it would be dropped with its data. "+
			"Correct renamed_from, or remove it if the column is new.", fresh[i].path(), strings.Join(fresh[i].renamedFrom, ", "), path))
	}
	change := e.drop(f)
	if hint != "" && !e.single {
		change.Hazard += " (if this is a rename, set renamed_from instead)"
	}
	return true
}

func (e *editor) drop(f *field) *Change {
	change := e.note(OpDrop, f.id, "drop %s, field %d", f.path(), f.id)
	change.Hazard = "its data is lost, also to a later column of that name"
	for inside := range f.below() {
		if !e.target.owned[inside.id] {
			change.Hazard += fmt.Sprintf(", and so is that of fields inside it that are not declared here, such as %s", inside.path())
			break
		}
	}
	return change
}

func (e *editor) renameHint(gone *field, fresh []*field) string {
	if len(fresh) == 0 || len(e.refused) == mostRefusals {
		return ""
	}
	likely := fresh[max(0, slices.IndexFunc(fresh, gone.sameType))]
	if e.single {
		return fmt.Sprintf("To rename it to %s and keep its data, leave it to an iceberg_column of its own, and change that one's path. ", dotted.Quote(likely.name))
	}
	return fmt.Sprintf("If %s is its new name, keep its data with { name = %q, renamed_from = %q }. ", dotted.Quote(likely.name), likely.path().String(), dotted.Quote(gone.name))
}

// arrange puts the declared fields in their order. Any other field stays behind the
// declared one that it follows.
func (e *editor) arrange(parent *field, declared []*field) {
	isDeclared := make(map[*field]bool, len(declared))
	for _, f := range declared {
		isDeclared[f] = true
	}
	position, followers := map[*field]int{}, map[*field][]*field{}
	var leader *field
	for i, f := range parent.children {
		if position[f] = i; isDeclared[f] {
			leader = f
		} else {
			followers[leader] = append(followers[leader], f)
		}
	}
	existing := slices.DeleteFunc(slices.Clone(declared), func(f *field) bool { _, old := position[f]; return !old })
	stays := longestRun(existing, position)
	parent.children = followers[nil]
	for _, f := range declared {
		if _, old := position[f]; old && !stays[f] {
			e.noteMove(f, parent.children)
		}
		parent.children = append(append(parent.children, f), followers[f]...)
	}
}

func (e *editor) noteMove(f *field, ahead []*field) {
	where := "first"
	if len(ahead) > 0 {
		where = "after " + dotted.Quote(ahead[len(ahead)-1].name)
	}
	e.note(OpMove, f.id, "move %s %s, field %d, data kept", f.path(), where, f.id)
}

// longestRun returns the most fields whose positions already rise, so that a plan names the fewest moves.
func longestRun(fields []*field, position map[*field]int) map[*field]bool {
	var ends []*field
	previous := map[*field]*field{}
	for _, f := range fields {
		length := sort.Search(len(ends), func(i int) bool { return position[ends[i]] > position[f] })
		if length > 0 {
			previous[f] = ends[length-1]
		}
		if length == len(ends) {
			ends = append(ends, nil)
		}
		ends[length] = f
	}
	run := map[*field]bool{}
	if len(ends) > 0 {
		for f := ends[len(ends)-1]; f != nil; f = previous[f] {
			run[f] = true
		}
	}
	return run
}
