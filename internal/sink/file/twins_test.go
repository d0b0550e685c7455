package file_test

import (
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
)

func TestTwins(t *testing.T) {
	t.Parallel()
	sinktest.Twins(t, onDisk)
}
