locals {
  # The key of a lone table is fixed, so that renaming the table keeps its branch.
  tables = var.tables == null ? { table = var.table } : { for name in var.tables : name => name }
}

# Replacing this starts every table's branch again, so that no half of a load is left to publish.
resource "terraform_data" "restart" {}

resource "iceberg_branch" "audit" {
  for_each = local.tables

  table     = each.value
  name      = var.branch
  if_exists = "adopt"

  lifecycle {
    replace_triggered_by = [terraform_data.restart]
  }
}

moved {
  from = iceberg_branch.audit
  to   = iceberg_branch.audit["table"]
}

data "iceberg_changelog" "changes" {
  for_each = local.tables

  table = each.value
  # Only a run with -refresh-only, which publishes nothing, can be without a branch.
  to                 = try(iceberg_branch.audit[each.key].name, "main")
  unpublished        = true
  when_diverged      = var.when_diverged
  on_conflict        = var.on_conflict
  identifier_columns = lookup(var.identifier_columns, each.value, null)
  limits             = { inserted = var.max_inserted, updated = var.max_updated, deleted = var.max_deleted, duplicate_keys = var.max_duplicate_keys }
}

data "iceberg_changelog" "bad_rows" {
  for_each = { for key, name in local.tables : key => name if local.bad_rows[key] != null }

  table              = each.value
  to                 = data.iceberg_changelog.changes[each.key].to_snapshot_id
  unpublished        = true
  when_diverged      = var.when_diverged
  on_conflict        = var.on_conflict
  identifier_columns = lookup(var.identifier_columns, each.value, null)
  filter             = local.bad_rows[each.key]
  limits             = { inserted = 0, updated = 0 }
}

locals {
  bad_rows = { for key, name in local.tables : key => lookup(var.bad_rows_by_table, name, var.bad_rows) }

  problems = concat(
    flatten([for audit in data.iceberg_changelog.changes : [
      for count, rows in audit.over_limit :
      "${audit.table} has ${count} = ${audit[count]} (limit ${audit.limits[count]}), such as:\n  ${join("\n  ", rows)}"
    ]]),
    [
      for audit in data.iceberg_changelog.bad_rows :
      "${audit.table} gets ${audit.inserted + audit.updated} rows that match bad_rows, such as:\n  ${join("\n  ", flatten(values(audit.over_limit)))}"
      if length(audit.over_limit) > 0
    ],
  )
}

resource "iceberg_publication" "this" {
  when_diverged = var.when_diverged
  on_conflict   = var.on_conflict
  keep_level    = true
  tables = [
    for key, name in local.tables : {
      table              = name
      from               = var.branch
      snapshot_id        = data.iceberg_changelog.changes[key].to_snapshot_id
      identifier_columns = lookup(var.identifier_columns, name, null)
    }
  ]

  lifecycle {
    precondition {
      condition     = length(local.problems) == 0
      error_message = "Branch ${var.branch} fails its audit.\n${join("\n", local.problems)}"
    }
  }
}
