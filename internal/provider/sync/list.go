package sync

import (
	"context"
	"errors"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/registry"
)

var _ list.ListResourceWithConfigure = (*syncList)(nil)

type syncList struct{ connection.Resource }

func (*syncList) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_changelog_sync"
}

func (*syncList) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Finds the syncs in the provider's OpenSearch cluster, PostgreSQL database and Kafka cluster, " +
			"and under some folders. It leaves out those that were destroyed." + tfkit.ListLimitNote,
		Attributes: map[string]schema.Attribute{},
	}
	for _, kind := range registry.Kinds {
		for _, a := range listSettings(kind) {
			resp.Schema.Attributes[a.Name] = schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: a.Description}
		}
	}
}

// listSettings say where to look for the syncs of a kind that has no server to ask.
func listSettings(kind *sink.Kind) []sink.Attribute {
	if kind.Server != "" {
		return nil
	}
	return kind.Settings
}

func (l *syncList) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	var diags diag.Diagnostics
	all := sinksOf(l.Connection)
	settings := maps.Clone(all.settings)
	for _, kind := range registry.Kinds {
		own := sink.Settings{}
		for _, a := range listSettings(kind) {
			var places []string
			diags.Append(req.Config.GetAttribute(ctx, path.Root(a.Name), &places)...)
			own[a.Name], settings[kind.Name] = places, own
		}
	}
	ids, err := registry.Connect(settings, all.files).List(ctx)
	tfkit.Failed(&diags, err)
	if diags.HasError() {
		stream.Results = list.ListResultsStreamDiagnostics(diags)
		return
	}
	stream.Results = func(push func(list.ListResult) bool) {
		for _, id := range ids {
			result := req.NewListResult(ctx)
			if l.describe(ctx, id, req.IncludeResource, &result, &result.Diagnostics) && !push(result) {
				return
			}
		}
	}
}

// describe reports whether there is such a sync.
func (l *syncList) describe(ctx context.Context, id registry.ID, whole bool, result *list.ListResult, diags *diag.Diagnostics) bool {
	text := types.StringValue(id.String())
	run, err := openSync(l.Connection, text, runOptions{})
	if tfkit.Failed(diags, err) {
		return true
	}
	stored, _, err := run.Load(ctx)
	if errors.Is(err, sink.ErrNoSync) || stored.Stopped {
		return false
	}
	result.DisplayName = id.String() + " from " + stored.Definition.Table
	diags.Append(result.Identity.Set(ctx, syncIdentity{text})...)
	if tfkit.Failed(diags, err) || !whole {
		return true
	}
	var m syncModel
	diags.Append(result.Resource.SetAttribute(ctx, path.Root("id"), text)...)
	diags.Append(m.get(ctx, result.Resource)...)
	if !diags.HasError() {
		m.mirror(ctx, id, stored)
		diags.Append(m.set(ctx, result.Resource)...)
	}
	return true
}
