data "iceberg_changelog" "orders" {
  table         = "sales.orders"
  to            = "audit"
  unpublished   = true
  when_diverged = "merge"
}

resource "iceberg_publication" "daily" {
  when_diverged = "merge"
  tables = [
    # List more tables to publish them in the same transaction.
    { table = "sales.orders", from = "audit", snapshot_id = data.iceberg_changelog.orders.to_snapshot_id },
  ]

  lifecycle {
    precondition {
      condition     = data.iceberg_changelog.orders.deleted == 0
      error_message = "The audit branch deletes orders."
    }
  }
}
