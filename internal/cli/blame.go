package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
)

// flagNames are those of the flags that stand for attributes.
var flagNames = map[string]string{
	"from": "from", "to": "to", "branch": "branch", "snapshot_id": "snapshot",
	"filter": "filter", "fields": "field", "identifier_columns": "identifier-column",
}

// inFlags rewords the advice that faults give to users of Terraform.
var inFlags = strings.NewReplacer(
	`when_diverged = "merge" or "rebase"`, "--when-diverged merge or rebase", `when_diverged = "merge"`, "--when-diverged merge",
	`when_diverged = "rebase"`, "--when-diverged rebase", " on_conflict", " --on-conflict", " identifier_columns", " --identifier-column",
	" allow_partial", " --allow-partial",
)

// blameFlag puts a fault in terms of the command line.
func blameFlag(err error) error {
	f, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	err = f.Kind.Errorf("%s", inFlags.Replace(f.Detail.Error()))
	if name := flagNames[f.Attribute]; name != "" {
		return fmt.Errorf("--%s: %w", name, err)
	}
	return err
}
