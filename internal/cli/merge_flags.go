package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// addChoice adds a flag that takes one of some words. Its default is the present value.
func addChoice[T ~string](command *cobra.Command, value *T, name, usage string, choices ...T) {
	command.Flags().Func(name, fmt.Sprintf("%s (default %q)", usage, *value), func(text string) error {
		if !slices.Contains(choices, T(text)) {
			return fmt.Errorf("choose one of %q", choices)
		}
		*value = T(text)
		return nil
	})
}

func addOnConflict(command *cobra.Command, side *refs.OnConflict, usage string) {
	*side = refs.FailConflict
	addChoice(command, side, "on-conflict", usage, refs.FailConflict, refs.KeepSource, refs.KeepTarget)
}

// divergedFlags say how to publish to a branch that has commits of its own.
type divergedFlags struct {
	when refs.WhenDiverged
	side refs.OnConflict
}

func addDivergedFlags(command *cobra.Command, when refs.WhenDiverged) *divergedFlags {
	f := &divergedFlags{when: when}
	addChoice(command, &f.when, "when-diverged", "if the branch has commits that its source lacks: `fail|rebase|merge`",
		refs.FailDiverged, refs.RebaseDiverged, refs.MergeDiverged)
	addOnConflict(command, &f.side, "whose row a merge keeps if both sides changed a key differently: `fail|source|target`")
	return f
}

func (f *divergedFlags) check() error {
	if f.side != refs.FailConflict && f.when != refs.MergeDiverged {
		return fmt.Errorf("only a merge can choose a side: --on-conflict %s needs --when-diverged merge", f.side)
	}
	return nil
}

func (f *divergedFlags) apply(request refs.Request, key []string) refs.Request {
	return request.Diverged(f.when, refs.Merge{Key: key, OnConflict: f.side})
}

// keyFlags name the columns that identify a row.
type keyFlags struct {
	columns []string
	none    bool
}

func addKeyFlags(command *cobra.Command, usage string) *keyFlags {
	f := &keyFlags{}
	command.Flags().StringArrayVar(&f.columns, "identifier-column", nil,
		"a `PATH` that identifies a row; repeat it for more (default: the table's)"+usage)
	command.Flags().BoolVar(&f.none, "no-identifier", false,
		"ignore the table's identifier columns, so that a changed row is a delete and an insert")
	command.MarkFlagsMutuallyExclusive("identifier-column", "no-identifier")
	return f
}

// all is nil for the table's own key.
func (f *keyFlags) all() []string {
	if f.none {
		return []string{}
	}
	return f.columns
}

// of is the key of one of several tables.
func (f *keyFlags) of(table string, tables []string) []string {
	if f.columns == nil {
		return f.all()
	}
	return valuesFor(f.columns, table, tables)
}

// valuesFor returns the values of a flag that are written TABLE=VALUE for a table, or else those that name none of all the tables.
func valuesFor(values []string, table string, all []string) (own []string) {
	var shared []string
	for _, text := range values {
		if value, isOwn := strings.CutPrefix(text, table+"="); isOwn {
			own = append(own, value)
		} else if !slices.ContainsFunc(all, func(other string) bool { return strings.HasPrefix(text, other+"=") }) {
			shared = append(shared, text)
		}
	}
	if own == nil {
		return shared
	}
	return own
}
