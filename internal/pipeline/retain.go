package pipeline

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// tagPrefix starts the names of the sync's tags, each of which ends in its snapshot's id.
// Two environments may give their syncs one id, so the record's own mark counts too.
func (p *Pipeline) tagPrefix(r record.Record) string {
	return fmt.Sprintf("terraform.sync.%.6x.", sha256.Sum256(fmt.Append(nil, p.ID(), r.Mark)))
}

// Retain leaves the sync's tags on the snapshots that it needs, and on some that it is about to.
// Without retain_checkpoint it leaves none. t is nil, or a recent load, which saves a commit if all is in order.
// It returns the snapshots that have a tag.
func (p *Pipeline) Retain(ctx context.Context, r record.Record, t *decide.Table, coming ...refs.ID) (tagged map[refs.ID]bool, err error) {
	if t != nil {
		if change, tagged := p.retention(r, t, coming); len(change.Updates) == 0 {
			return tagged, nil
		}
	}
	name, err := p.TableName(r)
	if err != nil {
		return nil, err
	}
	_, err = p.catalog.Commit(ctx, name, func(tbl *table.Table) (change lake.Change, _ error) {
		// Read after the table, the record can't be older than the tags, so a late process removes none that is needed.
		latest, _, err := p.Load(ctx)
		if errors.Is(err, sink.ErrNoSync) {
			latest, err = r, nil
			latest.Stopped = true
		}
		change, tagged = p.retention(latest, decide.View(tbl), coming)
		return change, err
	})
	if errors.Is(err, lake.ErrNoTable) || errors.Is(err, lake.ErrNoNamespace) {
		return nil, nil
	}
	return tagged, fault.Blame("retain_checkpoint", err)
}

// Release leaves only the tags that the record needs. A table that is gone has none.
func (p *Pipeline) Release(ctx context.Context, r record.Record) error {
	_, err := p.Retain(ctx, r, nil)
	return err
}

func (p *Pipeline) retention(r record.Record, t *decide.Table, coming []refs.ID) (change lake.Change, tagged map[refs.ID]bool) {
	prefix, wanted, tagged := p.tagPrefix(r), map[string]refs.ID{}, map[refs.ID]bool{}
	if r.Definition.RetainCheckpoint && !r.Stopped && r.Definition.TableUUID == t.UUID() {
		for _, id := range slices.Concat(r.Progress.Needs(), coming) {
			if id != refs.None && t.Has(id) {
				wanted[prefix+id.String()], tagged[id] = id, true
			}
		}
	}
	for _, tag := range t.List(refs.Tag) {
		if _, stays := wanted[tag.Name]; stays {
			delete(wanted, tag.Name)
		} else if strings.HasPrefix(tag.Name, prefix) {
			change.Requirements = append(change.Requirements, table.AssertRefSnapshotID(tag.Name, new(int64(tag.Head))))
			change.Updates = append(change.Updates, table.NewRemoveSnapshotRefUpdate(tag.Name))
		}
	}
	for name, id := range wanted {
		// With an age of its own, the table's history.expire.max-ref-age-ms does not remove it.
		change.Requirements = append(change.Requirements, table.AssertRefSnapshotID(name, nil))
		change.Updates = append(change.Updates, table.NewSetSnapshotRefUpdate(name, int64(id), table.TagRef, math.MaxInt64, 0, 0))
	}
	return change, tagged
}
