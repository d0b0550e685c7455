package decide

import (
	"cmp"
	"fmt"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// RebuildReason says why the sink must be built again to match its definition and the schema.
// It is empty if the sink can go on.
func (s Situation) RebuildReason() (string, error) {
	d, p := s.Record.Definition, s.Record.Progress
	var next sink.Layout
	if s.Outdated() {
		var err error
		next, err = s.recheck()
		if err != nil {
			return "", err
		}
	}
	switch {
	case p.Built.TableUUID != d.TableUUID:
		return d.Table + " is not the table that it was built from", nil
	case s.Record.Lost == p.Generation:
		return "what it had built was deleted", nil
	case d.Start == record.StartExport && p.Origin != refs.None:
		return `start is now "export"`, nil
	case d.RebuildTrigger != p.Built.RebuildTrigger:
		return "rebuild_trigger changed", nil
	}
	if s.Outdated() {
		if reason := s.layoutRebuildReason(next); reason != "" {
			return reason, nil
		}
	}
	switch id := s.missing(); {
	case id == refs.None:
		return "", nil
	case p.Export || d.OnExpired == record.Resync:
		return fmt.Sprintf("snapshot %s, which it had reached, has expired", id), nil
	default:
		return "", s.CheckSnapshots()
	}
}

// layoutRebuildReason says why the rows in the sink are not those that next would give.
func (s Situation) layoutRebuildReason(next sink.Layout) string {
	old, err := s.OldLayout()
	switch p := s.Record.Progress; {
	case err != nil:
		return "the schema that it was built from has expired"
	case len(movedNames(FieldIDs(old.Shape), next.Shape)) > 0:
		return cmp.Or(shape.IdentityChange(old.Shape, next.Shape), old.ChangeTo(next).Row())
	case shape.IdentityChange(old.Shape, next.Shape) != "":
		return shape.IdentityChange(old.Shape, next.Shape)
	case !p.Exporting() && !s.Table.Readable(p.Reach(), next.Shape):
		return "the table was replaced, and a column has another type"
	default:
		return sink.JudgeOf(s.Sink).RebuildReason(old, next)
	}
}

// missing returns a snapshot that the sync needs and the table no longer has, or None.
func (s Situation) missing() refs.ID {
	p := s.Record.Progress
	if p.Pending == nil && p.Base() == s.Target && s.Table.isHead(s.Target, s.Record.Definition.Branch) {
		return refs.None // an idle sync need not index the table's history
	}
	for _, id := range p.Needs() {
		if !s.Table.Has(id) {
			return id
		}
	}
	return refs.None
}

// CheckSnapshots refuses a table that has lost a snapshot which the sync needs.
func (s Situation) CheckSnapshots() error {
	id := s.missing()
	if id == refs.None {
		return nil
	}
	cause := "is at snapshot %s of %s, which has expired, so the changes since then can't be listed"
	if id != s.Record.Progress.Base() {
		cause = "stopped in a batch that holds snapshot %s of %s, which has expired. " +
			"Part of that batch may be in the sink, and can be neither finished nor undone"
	}
	return ErrExpired.Errorf(`%s `+cause+`. Set on_expired_checkpoint = "resync" to rebuild the sink from the table, `+
		`and retain_checkpoint = true to keep this from happening again.`, s.ID, id, s.Record.Definition.Table).At("on_expired_checkpoint")
}

// Rebuild is the step that abandons what was built. Versions go on from where they were.
func (s Situation) Rebuild(reason string) Step {
	p := s.Record.Progress
	midway := p.Pending != nil && !s.canDropBatch()
	switch {
	case p.Created && !p.Export:
		p.Previous = &record.Previous{
			Generation: p.Generation, Built: p.Built, Checkpoint: p.Checkpoint, Origin: new(p.Origin), Version: new(p.Version), Midway: midway,
		}
	case p.Previous != nil:
		p.Previous = new(*p.Previous)
		p.Previous.Midway = p.Previous.Midway || midway
	}
	if p.Previous != nil && s.Record.Lost == p.Generation { // its readers start again from nothing
		p.Previous.Checkpoint, p.Previous.Origin = refs.None, new(refs.None)
	}
	if p.Pending != nil {
		p.Version, p.Pending = p.Pending.LastVersion(), nil
	}
	lost := s.Record.Lost == p.Generation || p.Built.TableUUID != s.Record.Definition.TableUUID
	p.Generation, p.Built = max(p.Generation+1, s.Now.UnixMilli()), s.Built()
	p.Created, p.Export, p.Unpublished, p.Staged = false, true, true, nil
	p.DistinctAt, p.Searches = nil, 0

	// A sink that can't tell which rows it should have gets them all.
	next, _ := s.NextLayout() // the caller has checked it
	if _, known := s.since(p, next); !known || lost || s.Record.Definition.Start == record.StartExport {
		p.Origin = refs.None
	}
	return Step{Action: Rebuild, Progress: p, Reason: reason}
}

// since is for the rebuild of a sink that began after its origin. Such a sink must get the keys that it
// held, and the rows that have changed since this snapshot. It is None, and not known, if it must get every row.
func (s Situation) since(p record.Progress, next sink.Layout) (id refs.ID, known bool) {
	usable := func(id refs.ID) bool { return id != refs.None && s.Table.Has(id) && s.Table.Readable(id, next.Shape) }
	if p.Origin == refs.None {
		return refs.None, false
	}
	if p.Previous != nil {
		old, err := s.Table.Layout(p.Previous.Built)
		if err != nil || !shape.SameKey(old.Shape, next.Shape) {
			return refs.None, false
		}
		if !usable(p.Origin) && next.Keyed() && shape.IdentityChange(old.Shape, next.Shape) == "" && usable(p.Previous.Checkpoint) {
			return p.Previous.Checkpoint, true
		}
	}
	if !usable(p.Origin) {
		return refs.None, false
	}
	return p.Origin, true
}
