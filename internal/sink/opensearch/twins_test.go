package opensearch_test

import (
	"path/filepath"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

func TestTwins(t *testing.T) {
	t.Parallel()
	sinktest.Twins(t, func(t *testing.T) sinktest.Subject { return subject(testbed.StartOpenSearch(t)) })
}

// The index takes the good row for a new key, since it never had the bad one.
func TestARowThatWasSetAsideStillHasItsKey(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, `t.append(orders([1, 3]))`, "t.append(orders([2], 999))", "t.append(orders([0, 4]))\nt.delete('id = 3')",
		"t.append(orders([2], 2))", "t.delete('mv.version = 999')")
	b, _ := newBed(t)
	b.Definition.Options = smallVersions
	b.Sink = b.Server.Open(b.Address, sink.Options{"dead_letter_file": filepath.Join(t.TempDir(), "dead.ndjson")})
	for _, s := range stages {
		b.Apply(s)
	}
	b.Equals(stages[len(stages)-1])
}
