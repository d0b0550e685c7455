// Package ref is branches, tags and publications: their resources, actions, data sources and lists.
package ref

import (
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// Feature is what this package adds to the provider.
var Feature = tfkit.Feature{
	Resources: []func() resource.Resource{
		func() resource.Resource { return &refResource{kind: refs.Branch} },
		func() resource.Resource { return &refResource{kind: refs.Tag} },
		func() resource.Resource { return &publicationResource{} },
	},
	DataSources: []func() datasource.DataSource{
		func() datasource.DataSource { return &branchesDataSource{} },
		func() datasource.DataSource { return &tagsDataSource{} },
		func() datasource.DataSource { return &snapshotsDataSource{} },
	},
	Lists: []func() list.ListResource{
		func() list.ListResource { return &refList{refResource{kind: refs.Branch}} },
		func() list.ListResource { return &refList{refResource{kind: refs.Tag}} },
	},
	Actions: []func() action.Action{
		newFastForwardAction, newRollbackAction,
		func() action.Action { return &revertAction{} },
		func() action.Action { return &expireAction{} },
	},
}
