output "branch" {
  description = "The branch for writers, once it exists on every table."
  value       = one(distinct([for branch in iceberg_branch.audit : branch.name]))
}

output "changes" {
  description = "The rows inserted, updated and deleted by this run's publication, in all tables."
  value       = { for count in ["inserted", "updated", "deleted"] : count => sum([for audit in data.iceberg_changelog.changes : audit[count]]) }
}

output "main_snapshot_ids" {
  description = "The head of each table's main after the publication, by the table's name."
  value       = iceberg_publication.this.head_snapshot_ids
}

output "main_snapshot_id" {
  description = "The head of main after the publication, if table is set."
  value       = var.table == null ? null : one(values(iceberg_publication.this.head_snapshot_ids))
}
