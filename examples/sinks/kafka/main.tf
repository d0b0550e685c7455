resource "iceberg_changelog_sync" "cdc" {
  table = "sales.orders"

  kafka = {
    topic      = "orders"
    format     = "debezium"
    partitions = 12
  }

  # PyIceberg updates a row in two snapshots, a delete and an insert. This makes them one update.
  net_changes = true
}
