package sync

import (
	"context"
	"reflect"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int32validator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	providerschema "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/registry"
)

// A sink's Terraform attributes are made from its sink.Kind.

// Source is a configuration, a plan or a state.
type Source interface {
	Get(ctx context.Context, target any) diag.Diagnostics
}

// GetBesideSinks fills a model that has no field for the kinds of sink, and returns their attributes by name.
func GetBesideSinks(ctx context.Context, from Source, model any) (map[string]types.Object, diag.Diagnostics) {
	var whole types.Object
	if diags := from.Get(ctx, &whole); diags.HasError() {
		return nil, diags
	}
	sinks, members := map[string]types.Object{}, whole.Attributes()
	for _, kind := range registry.Kinds {
		sinks[kind.Name], _ = members[kind.Name].(types.Object)
	}
	others, diags := types.ObjectValue(withoutSinks(whole.AttributeTypes(ctx)), withoutSinks(members))
	if diags.HasError() {
		return sinks, diags
	}
	return sinks, others.As(ctx, model, basetypes.ObjectAsOptions{})
}

// withoutSinks changes a map of attributes.
func withoutSinks[V any](attributes map[string]V) map[string]V {
	for _, kind := range registry.Kinds {
		delete(attributes, kind.Name)
	}
	return attributes
}

// ProviderAttributes are the provider's settings for sinks.
func ProviderAttributes() map[string]providerschema.Attribute {
	blocks := map[string]providerschema.Attribute{}
	for _, kind := range registry.Kinds {
		if kind.Server == "" {
			continue
		}
		members := map[string]providerschema.Attribute{}
		for _, a := range kind.Settings {
			members[a.Name] = (providerschema.StringAttribute{Optional: true, Sensitive: a.Secret, MarkdownDescription: a.Description})
			switch {
			case a.Bool:
				members[a.Name] = providerschema.BoolAttribute{Optional: true, MarkdownDescription: a.Description}
			case a.List:
				members[a.Name] = providerschema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: a.Description}
			}
		}
		blocks[kind.Name] = providerschema.SingleNestedAttribute{Optional: true, MarkdownDescription: kind.Server, Attributes: members}
	}
	return blocks
}

// sinkBlock is a kind's attribute in a sync.
func sinkBlock(kind *sink.Kind) schema.Attribute {
	text := func(a sink.Attribute, required bool) schema.Attribute {
		attribute := schema.StringAttribute{Required: required, Optional: !required, MarkdownDescription: a.Description}
		if a.Parse != nil {
			attribute.Validators = []validator.String{tfkit.ParsedBy("the sink's "+a.Name, a.Parse)}
			attribute.PlanModifiers = []planmodifier.String{sameMeaning(a.Parse)}
		}
		return attribute
	}
	members := map[string]schema.Attribute{kind.Address.Name: text(kind.Address, true)}
	for _, a := range kind.Options {
		members[a.Name] = text(a, false)
		switch {
		case a.Bool:
			members[a.Name] = schema.BoolAttribute{Optional: true, MarkdownDescription: a.Description}
		case a.Number:
			members[a.Name] = schema.Int32Attribute{
				Optional: true, MarkdownDescription: a.Description, Validators: []validator.Int32{int32validator.AtLeast(1)},
			}
		}
	}
	return schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: kind.Description + " A sync has exactly one sink.", Attributes: members,
	}
}

// textsOf returns those of some attributes that a block sets. It is nil if there are none.
func textsOf(block types.Object, attributes []sink.Attribute) (texts sink.Options) {
	for _, a := range attributes {
		value := block.Attributes()[a.Name]
		if value == nil || value.IsNull() || value.IsUnknown() {
			continue
		}
		if texts == nil {
			texts = sink.Options{}
		}
		switch value := value.(type) {
		case types.Bool, types.Int32:
			texts[a.Name] = value.String()
		case types.List:
			var items []string
			for _, item := range value.Elements() {
				text, _ := item.(types.String)
				items = append(items, text.ValueString())
			}
			texts[a.Name] = strings.Join(items, ",")
		default:
			texts[a.Name] = textOf(block, a.Name).ValueString()
		}
	}
	return texts
}

// withOptions is a block with the options that a record has. Its address and its local options stay, if it has any.
func withOptions(ctx context.Context, block types.Object, id registry.ID, options sink.Options) types.Object {
	members := map[string]attr.Value{id.Kind.Address.Name: textOf(block, id.Kind.Address.Name)}
	if block.IsNull() {
		members[id.Kind.Address.Name] = types.StringValue(id.Address)
	}
	for _, a := range id.Kind.Options {
		text, set := options[a.Name]
		switch {
		case a.Local:
			members[a.Name] = textOf(block, a.Name)
		case a.Bool && set:
			members[a.Name] = types.BoolValue(text == "true")
		case a.Bool:
			members[a.Name] = types.BoolNull()
		case a.Number:
			members[a.Name] = types.Int32Null()
			if number, err := strconv.ParseInt(text, 10, 32); err == nil {
				members[a.Name] = types.Int32Value(int32(number))
			}
		case set:
			members[a.Name] = types.StringValue(text)
		default:
			members[a.Name] = types.StringNull()
		}
	}
	return types.ObjectValueMust(block.AttributeTypes(ctx), members)
}

// sameMeaning plans no change between two spellings that parse to equal values.
type sameMeaning func(string) (any, error)

func (sameMeaning) Description(context.Context) string { return "Another spelling is no change." }

func (m sameMeaning) MarkdownDescription(ctx context.Context) string { return m.Description(ctx) }

func (m sameMeaning) PlanModifyString(_ context.Context, req planmodifier.StringRequest, resp *planmodifier.StringResponse) {
	if req.StateValue.IsNull() || req.PlanValue.IsNull() || req.PlanValue.IsUnknown() {
		return
	}
	old, oldErr := m(req.StateValue.ValueString())
	next, nextErr := m(req.PlanValue.ValueString())
	if oldErr == nil && nextErr == nil && reflect.DeepEqual(old, next) {
		resp.PlanValue = req.StateValue
	}
}
