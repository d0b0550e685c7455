package namespace

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
)

var _ list.ListResourceWithConfigure = (*namespaceList)(nil)

// namespaceList finds namespaces for terraform query.
type namespaceList struct{ namespaceResource }

func (*namespaceList) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Finds namespaces at every level." + tfkit.ListLimitNote,
		Attributes: map[string]schema.Attribute{
			"parent": schema.ListAttribute{
				Optional: true, ElementType: types.StringType, Validators: []validator.List{tfkit.NamespaceParts{}},
				MarkdownDescription: "Find only those below this namespace, such as `[\"sales\"]`.",
			},
		},
	}
}

func (l *namespaceList) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	var model struct {
		Parent dotted.Name `tfsdk:"parent"`
	}
	var names []dotted.Name
	diags := req.Config.Get(ctx, &model)
	if !diags.HasError() {
		var err error
		names, err = l.Lake.Namespaces(ctx, model.Parent)
		tfkit.Failed(&diags, err)
	}
	if diags.HasError() {
		stream.Results = list.ListResultsStreamDiagnostics(diags)
		return
	}
	stream.Results = func(push func(list.ListResult) bool) {
		for _, name := range names {
			if !push(l.result(ctx, req, name)) {
				return
			}
		}
	}
}

func (l *namespaceList) result(ctx context.Context, req list.ListRequest, name dotted.Name) list.ListResult {
	result := req.NewListResult(ctx)
	result.DisplayName = name.String()
	result.Diagnostics.Append(result.Identity.Set(ctx, namespaceIdentity{name})...)
	if !req.IncludeResource {
		return result
	}
	if properties, err := l.Lake.Namespace(ctx, name); !tfkit.Failed(&result.Diagnostics, err) {
		state := newNamespaceModel(name)
		state.ServerProperties = tfkit.StringMap(properties)
		result.Diagnostics.Append(result.Resource.Set(ctx, state)...)
	}
	return result
}
