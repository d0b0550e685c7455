resource "iceberg_changelog_sync" "cdc" {
  table = "sales.orders"

  kafka = {
    topic      = "orders"
    format     = "debezium"
    partitions = 12
  }

  # Some writers update a row in two snapshots: a delete, and then an insert.
  net_changes = true
}
