package cli

import (
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/quantity"
)

// memoryFlag is the memory budget of a subcommand that reads a changelog.
type memoryFlag struct {
	text string
}

func addMemoryFlag(command *cobra.Command) *memoryFlag {
	f := &memoryFlag{}
	command.Flags().StringVar(&f.text, "memory", "512MiB", "the memory budget; larger work spills into the temporary folder")
	return f
}

// apply returns the budget in bytes, and makes it the collector's limit.
// GOMEMLIMIT and GOGC win if they are set.
func (f *memoryFlag) apply() (int64, error) {
	budget, err := quantity.ParseMemory(f.text)
	if err != nil {
		return 0, err
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(budget)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(150)
	}
	return budget, nil
}
