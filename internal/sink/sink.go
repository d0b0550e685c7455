// Package sink is the contract of a place that holds a sync's rows and its record.
// Each sink is a folder below this one, with a line in package registry.
package sink

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
)

// The faults that callers tell apart.
const (
	ErrNoSync      fault.Kind = "Sync not found"
	ErrForeign     fault.Kind = "Sink holds other data"
	ErrGone        fault.Kind = "Sink was deleted"
	ErrRefused     fault.Kind = "Document refused"
	ErrUnavailable fault.Kind = "Sink unavailable"
	ErrInvalid     fault.Kind = "Invalid sink"
	ErrConfig      fault.Kind = "Invalid sink configuration"
	// ErrRejected is a commit that the sink's own rules forbid. What was staged for it stays.
	ErrRejected fault.Kind = "Change refused"
	// ErrLocked is a commit that gave way to another user of the sink, and is worth trying again.
	ErrLocked fault.Kind = "Sink is locked"
	// ErrUnstaged means that events which were staged are gone, and must be written again.
	ErrUnstaged fault.Kind = "Staged rows were lost"
	// ErrWaiting is a change that no apply has approved.
	ErrWaiting fault.Kind = "Change waits for an apply"
)

// ErrConflict means that the record is no longer at the given revision. After a lost
// reply, the write that moved it may be the caller's own.
var ErrConflict = errors.New("the sync's record has changed")

// Sink is one index, table or folder. Every method that writes may be repeated, and must
// do no harm when it comes late, from a process whose work another has taken over.
//
// Of the writes of a record that name one revision, at most one may count. A store with a compare-and-swap
// refuses the others. A store that can only append takes them all, and its readers pass over the later ones.
// A store with transactions aborts the later ones, and fences a writer that stands in the way.
type Sink interface {
	// ID is the sync's id, such as "opensearch:orders".
	ID() string
	Traits() Traits
	// Load returns the sync's record, or ErrNoSync. It and Store may run beside any other method.
	Load(ctx context.Context) ([]byte, Revision, error)
	// Store replaces the record that has a revision, or returns ErrConflict.
	// Only the empty revision makes a record, or anything else, that does not exist.
	Store(ctx context.Context, record []byte, at Revision) (Revision, error)
	// Inspect changes nothing. It returns ErrForeign if somebody else's data is in the way,
	// and ErrGone if what the target's phase promises has been deleted.
	Inspect(ctx context.Context, target Target) error
	// Writer returns a writer that lives until its Close, or until ctx ends. Several may be at work.
	Writer(ctx context.Context, target Target) (Writer, error)
	// Commit stores the record, and makes what was flushed count with it. It returns the
	// record's new revision, or ErrConflict.
	Commit(ctx context.Context, target Target, commit Commit) (Revision, error)
	// Scan lists what the sink holds: a log's events in order, or else its rows as inserts.
	// It reports whether the list is whole, since a log's readers may have removed files.
	Scan(ctx context.Context, target Target, visit func(Held) error) (whole bool, err error)
	// Drop deletes the record and the sync's data, and nothing else.
	Drop(ctx context.Context) error
}

// Traits say how a sink takes events.
type Traits struct {
	// Log means that it keeps every event, and so is rebuilt by appending corrections.
	// Any other sink keeps each key's last row, and is rebuilt as a new generation.
	Log bool
	// Immediate means that readers see events as they are written, before any Commit.
	Immediate bool
	// Stages means that any number of batches stay hidden until a Complete commit shows them together.
	// Readers then see only heads that the catalog has shown, and never the inside of a commit.
	Stages bool
	// Transactional means that flushed events wait in one transaction of the process that wrote them. A Commit must have
	// all their receipts, and come before any further event. So no batch is split into shards.
	Transactional bool
	// Reorder is how long an event may come after a newer one of its key. It is zero if order matters.
	Reorder time.Duration
	// NullForNonFinite means that NaN and the infinities become null.
	NullForNonFinite bool
	// Rebuild tells users what a rebuild does, as the end of a sentence that starts with "The worker".
	Rebuild string
}

// AnyOrder is the Reorder of a sink that sorts a batch's events itself.
const AnyOrder = time.Duration(1<<63 - 1)

// Revision names one write of a record. The empty one stands for no record.
type Revision string

// Options are the attributes of a sink's Terraform block that are set, by name.
type Options map[string]string

// Layout is what a sink needs to know of its rows.
type Layout struct {
	Shape   *shape.Shape
	Options Options
	// TableUUID is the table whose field ids the shape has, and LastColumnID the highest that it had given out.
	TableUUID    string
	LastColumnID int
}

// Keyed reports whether the rows have a key.
func (l Layout) Keyed() bool { return len(l.Shape.Key) > 0 }

// ChangeTo compares the layout's rows with those of the next.
func (l Layout) ChangeTo(next Layout) shape.Change {
	return shape.Change{Old: l.Shape, Next: next.Shape, LastColumnID: l.LastColumnID}
}

// RowsDiffer says how a row would be another under the next layout. It is empty if none would.
func (l Layout) RowsDiffer(next Layout) string {
	change := l.ChangeTo(next)
	change.Exact = !next.Keyed()
	return change.Row()
}

// Phase is how far a generation has come.
type Phase uint8

// The phases, in order.
const (
	// New has not been made yet.
	New Phase = iota
	// Filling lacks its first full contents.
	Filling
	// Finishing is whole by the record, but its last Commit may have been cut off.
	Finishing
	// Live is what readers see.
	Live
)

// State is the sink's own part of the record, as JSON. It is empty at first.
type State = json.RawMessage

// Target says where events go.
type Target struct {
	Layout
	// Generation grows with every rebuild.
	Generation int64
	// Fence grows whenever a writer that is no longer wanted may still be at work.
	Fence int64
	// Since is the lowest fence whose receipts may still be committed.
	Since int64
	Phase Phase
	State State
	// Approved are the hazards of an Assessment that an apply has let through.
	Approved []string
}

// Receipt stands for events that a writer has flushed. It holds no row and no secret.
type Receipt string

// Commit is one move of a sync's record.
type Commit struct {
	// Receipts are in the order of their events.
	Receipts []Receipt
	// Complete means that a batch ends here, so the rows are the table's at a snapshot.
	// In a generation that is New or Filling, they then replace all earlier ones.
	Complete bool
	// Old is set if the sink is to change from this layout to the target's, in place.
	Old *Layout
	// Fit comes before the commit that completes a generation of a sink that Stages.
	// The sink changes what readers have to the target's layout, and shows no new row.
	Fit bool
	// Discard makes a sink that Stages forget the receipts of earlier commits.
	Discard bool
	// Grew, if set, is for a sink that Stages and can count. After a Complete commit to a Live
	// generation, it is given the commit's Tally.Grew.
	Grew func(keys int64)
	// At is the revision to replace.
	At Revision
	// Record returns the record to store, with the sink's new state in it.
	Record func(State) []byte
}

// Writer takes events. It may report a failure at any later call.
type Writer interface {
	// Encode is a changelog.Encoder.
	Encode(chunk *changelog.Chunk) (deliver func() error)
	// Flush waits until every delivered event is durable. The writer can then take more,
	// and that of a log even after a Complete commit.
	Flush() ([]Receipt, error)
	// Close abandons what was not flushed.
	Close()
}

// Held is an event or a row in a sink. It is valid until the function that is given it returns.
type Held struct {
	Op changelog.Op
	// Keyed says that ID is the row's key.
	Keyed   bool
	ID      string
	Version int64
	// Row is JSON.
	Row []byte
	// Ref is whatever else the sink needs to find it again.
	Ref string
	// Old is set in an update that a comparison gives. It is the delete of the sink's own row.
	Old *Held
}
