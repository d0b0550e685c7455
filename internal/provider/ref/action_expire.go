package ref

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/history/expiry"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

var (
	_ action.ActionWithConfigure  = (*expireAction)(nil)
	_ action.ActionWithModifyPlan = (*expireAction)(nil)
)

type expireAction struct{ connection.Action }

func (*expireAction) Metadata(_ context.Context, req action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_expire_snapshots"
}

func (*expireAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Removes the branches, tags and snapshots that are past their retention, then deletes the files that no other snapshot reaches. " +
			"See the [retention guide](../guides/retention.md).",
		Attributes: map[string]schema.Attribute{
			"table": schema.StringAttribute{Required: true, MarkdownDescription: tfkit.TableDescription, Validators: []validator.String{tfkit.TableName()}},
		},
	}
}

func (a *expireAction) ModifyPlan(ctx context.Context, req action.ModifyPlanRequest, resp *action.ModifyPlanResponse) {
	var table types.String
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("table"), &table)...); resp.Diagnostics.HasError() || a.Connection == nil {
		return
	}
	_, err := planOnRefs(ctx, a.Connection, table, func(t *refs.Table) error {
		due, err := t.Expired(time.Now().UnixMilli())
		if len(due.Refs)+len(due.Snapshots) == 0 {
			return err
		}
		what := []string{refs.Count(len(due.Snapshots), "snapshot")}
		for _, ref := range due.Refs {
			what = append(what, fmt.Sprintf("the %s %q", ref.Kind, ref.Name))
		}
		resp.Diagnostics.AddWarning("Expiry in "+t.Name.String(), fmt.Sprintf("Past their retention now: %s. The action removes those and any that are due by then, "+
			"and deletes their files for good. `terraform-provider-iceberg expire %s --dry-run` lists the files.", strings.Join(what, ", "), t.Name))
		if warning := due.Warning(); warning != "" {
			resp.Diagnostics.AddWarning("Expiry unlinks a branch of "+t.Name.String(), warning)
		}
		return err
	})
	if !connection.AwaitTable(&resp.Diagnostics, tableName(table), err) {
		tfkit.Failed(&resp.Diagnostics, err)
	}
}

func (a *expireAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	var table types.String
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("table"), &table)...); resp.Diagnostics.HasError() {
		return
	}
	t, err := loadRefs(ctx, a.Connection, table)
	if tfkit.Failed(&resp.Diagnostics, err) {
		return
	}
	if result, err := expiry.Run(ctx, a.Connection, t.Iceberg, time.Now()); !tfkit.Failed(&resp.Diagnostics, err) {
		resp.SendProgress(action.InvokeProgressEvent{Message: fmt.Sprintf("Removed %s from %s.", result, t.Name)})
	}
}
