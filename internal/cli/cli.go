// Package cli is the command line of the worker. It imports no Terraform package.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/quantity"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/registry"
)

// The exit codes.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitNoSync      = 3
	exitUnverified  = 4
	exitInterrupted = 130
)

const rootHelp = `This is the Terraform provider for Apache Iceberg, which Terraform starts by itself.
Given a command, it is the worker that runs changelog syncs, and a tool that shows, publishes and expires tables.

Exit codes:
  0    success
  1    failure; for verify, the sink and the table differ
  2    wrong command, flag or argument
  3    the id names no sync, or one that Terraform has destroyed
  4    verify could not finish
  130  interrupted; finished work is kept`

// exitError is a failure that has an exit code of its own.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// Run runs one subcommand and returns the exit code.
func Run(ctx context.Context, version string, args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	understood := false
	root := &cobra.Command{
		Use:           "terraform-provider-iceberg",
		Long:          rootHelp,
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			err := command.ValidateFlagGroups() // cobra itself checks them only after this hook
			understood = err == nil
			return err
		},
	}
	catalog := addCatalogFlags(root)
	root.AddCommand(newSyncCommand(catalog), newStatusCommand(catalog), newVerifyCommand(catalog),
		newChangesCommand(catalog), newBranchesCommand(catalog), newPublishCommand(catalog), newRevertCommand(catalog),
		newRestartCommand(catalog), newExpireCommand(catalog), newGenerateCommand(catalog))
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitOK
	case !understood:
		fmt.Fprintf(stderr, "Error: %v\nRun '%s --help' for usage.\n", err, command.CommandPath())
		return exitUsage
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "Interrupted.")
		return exitInterrupted
	}
	fmt.Fprintln(stderr, "Error:", err)
	return exitCode(err)
}

func exitCode(err error) int {
	own, hasOwn := errors.AsType[exitError](err)
	switch {
	case errors.Is(err, sink.ErrNoSync), errors.Is(err, decide.ErrStopped):
		return exitNoSync
	case errors.Is(err, registry.ErrID), errors.Is(err, quantity.ErrMemory), errors.Is(err, quantity.ErrDuration):
		return exitUsage
	case hasOwn:
		return own.code
	default:
		return exitFailed
	}
}
