package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go/table"
	"github.com/spf13/cobra"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/adopt"
)

func newGenerateCommand(catalog *catalogFlags) *cobra.Command {
	var withRefs bool
	command := &cobra.Command{
		Use:   "generate [NAMESPACE...]",
		Short: "Print the Terraform configuration of existing tables, with their import blocks",
		Long: "Print the Terraform configuration of the given namespaces and all that is below them, or of the whole catalog.\n" +
			"Its plan only imports. Nothing is changed.",
		Example: "  terraform-provider-iceberg generate > lakehouse.tf\n  terraform-provider-iceberg generate sales --refs > sales.tf",
		RunE: func(command *cobra.Command, args []string) error {
			l, err := catalog.lake()
			if err != nil {
				return err
			}
			namespaces, err := namedOrAllNamespaces(command.Context(), l, args)
			if err != nil {
				return err
			}
			var config adopt.Config
			for _, namespace := range namespaces {
				tables, err := loadNamespace(command.Context(), l, namespace)
				if err != nil {
					return err
				}
				parent := config.Namespace(namespace)
				for _, tbl := range tables {
					if address := config.Table(parent, tbl); withRefs {
						config.Refs(address, tbl)
					}
				}
			}
			_, err = command.OutOrStdout().Write(config.Bytes())
			return err
		},
	}
	command.Flags().BoolVar(&withRefs, "refs", false, "also print branches and tags")
	return command
}

func namedOrAllNamespaces(ctx context.Context, l *lake.Lake, named []string) (namespaces []dotted.Name, err error) {
	if len(named) == 0 {
		if namespaces, err = l.Namespaces(ctx, nil); err == nil && len(namespaces) == 0 {
			err = errors.New("the catalog has no namespace. Check its address and, for a SQL catalog, --catalog-name")
		}
		return namespaces, err
	}
	for _, text := range named {
		name, err := lake.ParseNamespace(text)
		if err != nil {
			return nil, err
		}
		below, err := l.Namespaces(ctx, name)
		if err != nil && !errors.Is(err, lake.ErrRefused) && !errors.Is(err, lake.ErrNoNamespace) { // a flat catalog lists nothing below a namespace
			return nil, err
		}
		namespaces = append(append(namespaces, name), below...)
	}
	slices.SortFunc(namespaces, slices.Compare)
	return slices.CompactFunc(namespaces, slices.Equal), nil
}

// loadNamespace leaves out views, and tables that are dropped while it runs.
func loadNamespace(ctx context.Context, l *lake.Lake, namespace dotted.Name) ([]*table.Table, error) {
	names, err := l.Tables(ctx, namespace)
	if err != nil {
		if _, asTable := l.Load(ctx, namespace); asTable == nil {
			return nil, lake.ErrNoNamespace.Errorf("%s is a table, and generate takes namespaces. Give it %s.", namespace, namespace[:len(namespace)-1])
		}
		return nil, err
	}
	tables, err := parallel.Map(ctx, names, func(ctx context.Context, name dotted.Name) (*table.Table, error) {
		tbl, err := l.Load(ctx, name)
		if errors.Is(err, lake.ErrNoTable) || errors.Is(err, lake.ErrNotIceberg) {
			return nil, nil
		}
		return tbl, err
	})
	return slices.DeleteFunc(tables, func(tbl *table.Table) bool { return tbl == nil }), err
}
