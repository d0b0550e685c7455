package sink

import "context"

// A sink that keeps each key's last row can show that no key repeats in the table: it then gains as many
// keys as the table gains rows. That spares each delete a search of the table. See also Commit.Grew.

// KeyCounter can say how many keys it holds.
type KeyCounter interface {
	CountKeys(ctx context.Context, target Target) (int64, error)
}

// Tallier is a Writer that learns what its events do as it writes them.
type Tallier interface {
	// Tally is about all that has been flushed.
	Tally() Tally
}

// Tally is what some events did to a sink.
type Tally struct {
	// Grew is the keys that inserts added, less one for each delete. An update or delete may meet no row, if an
	// application has removed it. That must add nothing, or it would make up for an insert of a repeated key.
	Grew int64
	// SetAside means that the sink went on without a row.
	SetAside bool
}
