package file_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

func TestDebeziumsFormat(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, `t.append(orders([1, 2]))`, `t.overwrite(orders([1, 3], 2))`,
		"t.delete('id = 3')\nt.update_schema().rename_column('mv', 'latest').commit()")
	b := sinktest.NewBed(t, onDisk(t))
	b.Definition.Options, b.Definition.NetChanges = sink.Options{"format": "debezium"}, true
	for _, s := range stages {
		b.Apply(s)
		sinktest.Same(t, "differences", b.Verify(s, false), changelog.Stats{})
	}
	files, err := filepath.Glob(b.Address + "/*.ndjson")
	testbed.Must(t, err)
	var told []string
	version := func(row map[string]any, column string) any {
		mv, _ := row[column].(map[string]any)
		return mv["version"]
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		testbed.Must(t, err)
		for line := range bytes.Lines(text) {
			e := testbed.ParseDebezium(t, line)
			told = append(told, fmt.Sprintf("%s %s %v>%v/%v", e.Op, e.Source.Key, version(e.Before, "mv"), version(e.After, "mv"),
				version(e.After, "latest")))
		}
	}
	sinktest.Same(t, "events", strings.ReplaceAll(strings.Join(told, ", "), "<nil>", ""),
		"r id=1 >1/, r id=2 >1/, d id=2 1>/, u id=1 1>2/, c id=3 >2/, d id=3 2>/, u id=1 2>/2")

	b.Definition.Options = nil
	_, err = b.At(stages[2]).Define(t.Context(), b.Definition, stages[2].Table, pipeline.Updated)
	sinktest.MustBe(t, err, sink.ErrInvalid, "the format debezium")
}

func TestDebeziumsFormatHoldsEveryType(t *testing.T) {
	t.Parallel()
	_, s := sinktest.EveryType(t)
	b := sinktest.NewBed(t, onDisk(t))
	b.Definition.Options = sink.Options{"format": "debezium"}
	b.Apply(s)
	sinktest.Same(t, "differences", b.Verify(s, false), changelog.Stats{})
	b.Definition.Shape.Key = nil
	sinktest.Same(t, "events with no key", b.Apply(s).Stats, changelog.Stats{Inserted: 4, Deleted: 4})
	sinktest.Same(t, "differences", b.Verify(s, false), changelog.Stats{})
}
