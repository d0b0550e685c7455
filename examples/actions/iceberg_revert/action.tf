data "iceberg_snapshots" "main" {
  table = "sales.orders"
  ref   = "main"
}

# Undoes main's second commit. Most users write the ids out.
# terraform apply -invoke=action.iceberg_revert.bad_load
action "iceberg_revert" "bad_load" {
  config {
    table        = "sales.orders"
    snapshot_ids = [reverse(data.iceberg_snapshots.main.snapshots)[1].snapshot_id]
  }
}
