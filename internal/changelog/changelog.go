// Package changelog reads the row changes between snapshots of a table. It knows nothing
// of catalogs, sinks or Terraform.
//
// A step's changes are the difference between the live rows of its two states. This package only wires
// four others together: scan finds the rows that may differ, decode reads them, diff cancels those that
// both sides hold and pairs the rest, and keys looks for other rows of a deleted key.
//
// Iceberg does not keep keys unique, so the events promise this much: a replay holds one of
// each key's live rows. If a step writes several, the last one wins. If it removes one and
// another lives on, the event is an update to that one.
package changelog

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Request is one batch to read.
type Request struct {
	// Steps are the batch's ordinals, in order.
	Steps []Step
	// BaseVersion is the version before the batch: ordinal i has BaseVersion + i + 1.
	BaseVersion int64
	Shape       *shape.Shape
	// Shard is the part of the batch to read. The zero value is all of it.
	Shard scan.Shard
	// Resume is the Next of the last chunk that the caller kept from an equal request.
	Resume Cursor
	// FirstEvent is the number of the first event.
	FirstEvent int64

	// LastPerKey is for sinks that order by version. Ordinals then come newest first,
	// and a change that a later one supersedes is left out as far as memory allows.
	LastPerKey bool
	// KeysSuffice is for sinks that delete by key. An equality delete on the key is then passed
	// on without reading the table. Its event has only the key, which may not have had a row.
	KeysSuffice bool
	// EveryRow keeps all the rows of a key, in a step that only inserts.
	EveryRow bool
	// Before asks for the old row of each update, in Chunk.Before. It does not go with KeysSuffice.
	Before bool
	// CountRepeats asks for Stats.RepeatedKeys.
	CountRepeats bool

	// Census, if set, is filled in by the read.
	Census *Census
	// Cache, if set, saves later batches of this shape from reading the same files again.
	Cache *Cache
	// Memory is the budget in bytes, or 0 for the default. Work that passes it spills into SpillDir.
	Memory int64
	// SpillDir is the system's temporary folder if empty.
	SpillDir string
}

// Cursor is a place in a batch's events. It holds for any memory budget and number
// of cores. The zero value is the start.
type Cursor struct {
	// Step counts finished steps, in the order read.
	Step int `json:"step"`
	// Row counts the candidate rows of the next step that are behind the cursor.
	Row int64 `json:"row"`
	// AllDecoded means that the step was begun without cancelling equal pages. It must end
	// that way, since of two equal rows the other one might be the event.
	AllDecoded bool `json:"all_decoded,omitempty"`
}

// Op is what happened to a row.
type Op uint8

// The operations.
const (
	Insert Op = iota
	Update
	Delete
)

func (o Op) String() string { return [...]string{"insert", "update", "delete"}[o] }

// Stamp says which change of the table an event belongs to.
type Stamp struct {
	Version int64
	// Ordinal is the step's place in its batch.
	Ordinal int
	// Snapshot is the one that the step leads to.
	Snapshot refs.ID
	// Source is set by WithSource.
	Source Source
}

// Chunk is a run of events of one step.
type Chunk struct {
	Stamp
	Shape *shape.Shape
	// Columns has an array for each top-level field of Shape.Read. Not all of their rows are events.
	// Their memory is used again once the chunk has been delivered.
	Columns []arrow.Array
	Events  []Event
	// Before has the row that an update replaces, by the update's Row, as render.NewConnectEncoder writes it.
	Before [][]byte
	// Counts has the number of Events of each operation.
	Counts Stats
	// Bytes estimates the memory of the events' rows.
	Bytes int64
	// First is the number of the first event.
	First int64
	// Next resumes after this chunk.
	Next Cursor
	// Done is the share of the batch that is behind Next, from 0 to 1, estimated.
	Done float64
}

// Event is what happened to one row of its chunk's Columns. Rows ascend within a chunk.
type Event struct {
	Op Op
	// Repeated means that its key has several rows afterwards. It is set only for CountRepeats.
	Repeated bool
	Row      int32
}

// Encoder does the work on a chunk that needs no order, and so runs on many at once.
// The functions that it returns are called one at a time, in the order of the events.
type Encoder func(*Chunk) (deliver func() error)

// Stats counts what a Read delivered.
type Stats struct {
	Inserted, Updated, Deleted int64
	// DuplicateKeys counts the rows that were seen to share a key with another live row:
	// all within an ordinal, and some across the batch. Callers warn with DuplicateWarning.
	DuplicateKeys int64
	// RepeatedKeys counts the keys that a step wrote and that have several rows after it.
	RepeatedKeys int64
}

// Count notes one event.
func (s *Stats) Count(op Op) {
	switch op {
	case Insert:
		s.Inserted++
	case Update:
		s.Updated++
	case Delete:
		s.Deleted++
	}
}

// Add counts another's events too.
func (s *Stats) Add(other Stats) {
	s.Inserted += other.Inserted
	s.Updated += other.Updated
	s.Deleted += other.Deleted
	s.DuplicateKeys += other.DuplicateKeys
	s.RepeatedKeys += other.RepeatedKeys
}

// Events is the number of events.
func (s Stats) Events() int64 { return s.Inserted + s.Updated + s.Deleted }

// DuplicateWarning explains DuplicateKeys, and is empty if there were none.
func (s Stats) DuplicateWarning() string {
	if s.DuplicateKeys == 0 {
		return ""
	}
	return fmt.Sprintf("Some live rows share their identifier columns with another (%d found). "+
		"Of each key, the row that was written last is kept. "+
		"Remove the duplicates from the table, or name identifier columns that are unique.", s.DuplicateKeys)
}
