package pipeline

import (
	"context"
	"errors"
	"reflect"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// Propose returns the record that Define would store, and changes nothing. Creating says
// that Terraform does not hold the sync yet.
func (p *Pipeline) Propose(ctx context.Context, definition record.Definition, creating bool) (record.Record, sink.Revision, error) {
	r, revision, err := p.Load(ctx)
	if errors.Is(err, sink.ErrNoSync) {
		r = record.Record{DesiredState: record.DesiredState{Definition: definition, Creating: creating}}
		return r, "", p.Sink.Inspect(ctx, sink.Target{Layout: sink.Layout{Options: definition.Options}})
	} else if err != nil {
		return r, "", err
	}
	err = p.Inspect(ctx, r)
	lost := errors.Is(err, sink.ErrGone)
	if errors.Is(err, sink.ErrForeign) { // other data has taken its place, which the new options may adopt
		lost = p.Sink.Inspect(ctx, r.Progress.Target(sink.Layout{Options: definition.Options})) == nil
	}
	switch {
	case lost && creating && isAnothers(r, definition):
		err = p.Taken(r)
	case lost:
		r.Lost, err = r.Progress.Generation, nil
	case err == nil && creating:
		err = p.adoptable(r, definition)
	}
	if r.Definition.TableUUID != definition.TableUUID {
		r.FieldIDs = nil
	}
	r.Creating = creating && (r.Creating || r.Stopped || lost)
	r.Definition, r.Stopped, r.Failure = definition, false, nil
	return r, revision, err
}

// Inspect returns sink.ErrGone if the sink has lost what its record says that it has.
func (p *Pipeline) Inspect(ctx context.Context, r record.Record) error {
	return p.Sink.Inspect(ctx, r.Progress.Target(sink.Layout{Options: r.Progress.Built.Options}))
}

// adoptable refuses to let a new resource take over a sync that is plainly another.
func (p *Pipeline) adoptable(r record.Record, definition record.Definition) error {
	held := r.Definition
	switch {
	case held.Table != definition.Table && held.TableUUID != definition.TableUUID && (r.Progress.Version > 0 || !r.Creating):
		return ErrExists.Errorf("%s holds a sync of another table, %s. Choose another sink, or delete this one's data first.", p.ID(), held.Table)
	case isAnothers(r, definition):
		return p.Taken(r)
	case r.Stopped || r.Creating:
		return nil
	}
	held.Table, held.TableUUID = definition.Table, definition.TableUUID
	if !held.Equal(definition) {
		return ErrExists.Errorf("%s is in use by a sync with other settings. Choose another sink, or import this one with the id %q. "+
			"If its resource was renamed, add a moved block; if it is tainted, run terraform untaint.", p.ID(), p.ID())
	}
	return nil
}

// isAnothers reports whether a record is of a live sync of another table than a definition's.
func isAnothers(r record.Record, definition record.Definition) bool {
	return r.Definition.TableUUID != definition.TableUUID && !r.Stopped && (r.Progress.Version > 0 || !r.Creating)
}

// Taken is the error for a live sync of a table that has the right name, and is not the caller's.
func (p *Pipeline) Taken(r record.Record) error {
	return ErrExists.Errorf("%s is in use by a sync of another table called %s, with UUID %s, and has been left as it is. "+
		"It may be another environment's: check the addresses of the sink's server and of the catalog. "+
		"To take the sink over, destroy that sync, or import it with the id %q.", p.ID(), r.Definition.Table, r.Definition.TableUUID,
		p.ID())
}

// Arrival says how a definition comes to be stored.
type Arrival uint8

// The arrivals.
const (
	// Updated is a sync that Terraform holds.
	Updated Arrival = iota
	// Created is one that it does not hold yet.
	Created
	// Resynced is one whose record may have been lost. It then starts with every row, whatever its start says.
	Resynced
)

// Define stores a definition for a table, and makes the sync if there is none. It needs
// no lease: a holder notices the change and starts over.
func (p *Pipeline) Define(ctx context.Context, definition record.Definition, tbl *table.Table, arrival Arrival) (record.Record, error) {
	t := decide.View(tbl)
	definition.TableUUID = t.UUID()
	for {
		r, revision, err := p.Propose(ctx, definition, arrival == Created)
		if err == nil {
			r, err = p.validateRecord(ctx, r, t, arrival)
		}
		if err == nil {
			_, err = p.Sink.Store(ctx, r.Encode(), revision)
		}
		if err == nil {
			_, err = p.Retain(ctx, r, t)
			return r, err
		} else if !errors.Is(err, sink.ErrConflict) {
			return r, err
		}
	}
}

// validateRecord refuses a proposed record that would stop the sync once it is stored, and completes any other.
func (p *Pipeline) validateRecord(ctx context.Context, r record.Record, t *decide.Table, arrival Arrival) (record.Record, error) {
	s := p.Situation(r, t)
	next, err := s.NextLayout()
	if err != nil {
		return r, err
	}
	head, err := t.Head(r.Definition.Branch)
	if err != nil {
		return r, err
	}
	if validator, validates := p.Sink.(sink.Validator); validates && hasNewOptions(s) {
		if err := validator.DryRun(ctx, next); err != nil {
			return r, err
		}
	}
	assessment, err := p.Assess(ctx, s)
	if err != nil {
		return r, err
	}
	r.Approval = nil
	if len(assessment.Hazards) > 0 {
		shown, _ := r.Progress.Shown()
		r.Approval = &record.Approval{SchemaID: shown.SchemaID, Changes: assessment.Hazards}
	}
	r.FieldIDs = decide.FieldIDs(next.Shape)
	if r.Exists() {
		return r, nil
	}

	// The start is fixed at once, so that no commit falls between the apply and a worker.
	origin := refs.None
	if arrival != Resynced {
		origin, err = t.Origin(r.Definition, head)
	}
	now := s.Now.UnixMilli() // above whatever an earlier sync in this sink used
	r.Mark, r.Progress = s.Now.UnixMicro(), record.Progress{
		Generation: now, Fence: now, Built: s.Built(), Origin: origin, Checkpoint: origin,
		Export: origin == refs.None && head != refs.None, Unpublished: true,
		Saved: changelog.Save(t.Iceberg, origin),
	}
	return r, err
}

// Validate returns the refusal that Define would meet in the sink, where the sink can tell without a change.
func (p *Pipeline) Validate(ctx context.Context, s decide.Situation) error {
	next, err := s.NextLayout()
	if validator, validates := p.Sink.(sink.Validator); validates && err == nil && hasNewOptions(s) {
		return validator.Validate(ctx, next)
	}
	return err
}

// hasNewOptions reports whether there are options, and the sink has not yet taken them with these columns.
func hasNewOptions(s decide.Situation) bool {
	p := s.Record.Progress
	return len(s.Record.Definition.Options) > 0 && (!p.Created || !reflect.DeepEqual(p.Built, s.Built()))
}

// Confirm notes that the apply which created the sync has succeeded.
func (p *Pipeline) Confirm(ctx context.Context) error {
	_, err := p.Amend(ctx, func(r *record.Record) { r.Creating = false })
	return err
}

// Stop ends the sync's workers, and keeps its data and checkpoint. No sync is no error.
func (p *Pipeline) Stop(ctx context.Context) error {
	r, err := p.Amend(ctx, func(r *record.Record) { r.Stopped = true })
	switch {
	case errors.Is(err, sink.ErrNoSync):
		return nil
	case err != nil || !r.Definition.RetainCheckpoint:
		return err
	default:
		return p.Release(ctx, r)
	}
}
