package sinktest

import (
	"strings"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/execute"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/lease"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// passForMany adds a snapshot whose summary makes a few rows worth four shards.
const passForMany = `
from pyiceberg.table.update import *
last = t.current_snapshot()
summary = type(last.summary)(last.summary.operation, **{**last.summary.additional_properties, "total-records": "1000000"})
big = last.model_copy(update={"snapshot_id": 7, "parent_snapshot_id": last.snapshot_id, "sequence_number": last.sequence_number +
	1, "summary": summary})
catalog.commit_table(t, (), (AddSnapshotUpdate(snapshot=big), SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=7)))`

// shards writes each shard twice and out of order, leaves the last to a driver that does not share, and then writes one late.
var shards = clause{[]string{`
for n in range(4): t.append(orders(range(n * 10, n * 10 + 10)))` + passForMany, "t.delete('id < 5')",
}, func(t *testing.T, open func() *Bed, stages []Stage) {
	b, s := open(), stages[0]
	b.Define(s)
	advance := func(written ...execute.ShardResult) *execute.Assignment {
		result, err := b.At(s).Sync(t.Context(), lease.Call{Sharded: true, Written: written})
		testbed.Must(t, err)
		return result.Shards
	}
	work := advance()
	if b.Sink.Traits().Transactional {
		Same(t, "shards of a sink that takes one writer", work, nil)
		b.Equals(s)
		work = &execute.Assignment{}
	} else {
		writeOutOfOrder(b, s, work, advance)
	}

	b.Sync(stages[1])
	Same(t, "a late shard is stale", writeShard(b, s, work, 0).Stale, true)
	b.Equals(stages[1])

	var rows int64
	for index := range 3 {
		report, err := execute.VerifyShard(t.Context(), b.At(stages[1]).Pipeline, scan.Shard{Index: index, Count: 3})
		testbed.Must(t, err)
		Same(t, "differences in a shard", report.Differences, changelog.Stats{})
		rows += report.Rows
	}
	Same(t, "rows of all shards", rows, 35)
}}

func writeShard(b *Bed, s Stage, work *execute.Assignment, index int) execute.ShardResult {
	result, err := execute.WriteShard(b.T.Context(), b.At(s).Pipeline, work.Batch, index)
	testbed.Must(b.T, err)
	return result
}

func writeOutOfOrder(b *Bed, s Stage, work *execute.Assignment, advance func(...execute.ShardResult) *execute.Assignment) {
	Same(b.T, "shards", work.Batch.Shards, 4)
	var written []execute.ShardResult
	for _, index := range []int{3, 1, 0, 1, 0} {
		written = append(written, writeShard(b, s, work, index))
	}
	Same(b.T, "the first shard left", advance(written...).First, 2)
	Same(b.T, "the same again", advance(written...).First, 2)
	Same(b.T, "rows of the last two shards", b.Sync(s).Stats.Inserted, 20)
	b.Equals(s)
}

// shardedRepeats has one key in every shard. Its last row wins, whichever shard arrives first.
var shardedRepeats = clause{[]string{
	`for n in range(4): t.append(orders([7, 10 + n], n + 1))` + passForMany,
}, func(t *testing.T, open func() *Bed, stages []Stage) {
	b, s := open(), stages[0]
	b.Define(s)
	result, err := b.At(s).Sync(t.Context(), lease.Call{Sharded: true})
	testbed.Must(t, err)
	if !b.Sink.Traits().Transactional {
		var written []execute.ShardResult
		for _, index := range []int{1, 3, 0, 2} {
			written = append(written, writeShard(b, s, result.Shards, index))
		}
		result, err = b.At(s).Sync(t.Context(), lease.Call{Sharded: true, Written: written})
		testbed.Must(t, err)
	}
	layout, err := b.At(s).Layout(decide.View(s.Table), result.Record.Progress.Built)
	testbed.Must(t, err)
	var last string
	_, err = b.Sink.Scan(t.Context(), result.Record.Progress.Target(layout), func(held sink.Held) error {
		if strings.TrimPrefix(held.ID, "id=") == "7" {
			last = strings.ReplaceAll(string(held.Row), " ", "")
		}
		return nil
	})
	testbed.Must(t, err)
	Says(t, last, `"version":4`)
}}
