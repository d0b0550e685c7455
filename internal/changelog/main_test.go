package changelog_test

import "github.com/lakeform/terraform-provider-iceberg/internal/base/pool"

// A buffer that is used after it was given back then gives wrong events.
func init() { pool.Spoil = true }
