// Package verify sets what a sink holds against a table's rows, in bounded memory.
package verify

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// Rules say what counts as a difference.
type Rules struct {
	// Exact tells apart rows that differ only in null members and their order.
	Exact bool
	// Partial excuses the sink from rows that it does not hold and that are not required.
	Partial bool
	// Unsure means that the sink may lack any of the keys that stand in for its own, so none counts as equal.
	Unsure bool
	// Afresh is for a sink that starts again from nothing. Every row that it should have is missing, and none is extra.
	Afresh bool
	// Shard narrows the comparison to a share of the keys, which is the same in every process.
	Shard scan.Shard
	// Among, if set, narrows it to some keys.
	Among *Suspects
	// Hashes, if set, keeps nothing else of the rows. The comparison is then for Sift, and has no Differences.
	Hashes Hashes
}

// Hashes says what a row's hash is of.
type Hashes uint8

// The hashes. Rows with equal bytes have equal values, and bytes are hashed ten times as fast.
const (
	NoHashes Hashes = iota
	OfBytes
	OfValues
)

// Comparison takes the sink's contents first, then the required rows, then the table's.
type Comparison struct {
	Rules
	spool *spool
	sieve *sieve
	// hasher is for the sink's side.
	hasher canonical
	// tail means that the sink's side is only the end of a log.
	tail bool
	// Highest is the highest version in the sink, and Rows counts the table's rows.
	Highest, Rows int64
	// Repeats means that Sift has met a key that several of the table's rows have.
	Repeats bool
}

// New returns an empty comparison. Close it.
func New(rules Rules) *Comparison {
	return &Comparison{Rules: rules, spool: newSpool(), sieve: newSieve()}
}

// Close frees what it keeps on disk.
func (c *Comparison) Close() {
	c.spool.close()
	c.sieve.file.Close()
}

// Held takes an event or a row of the sink.
func (c *Comparison) Held(held sink.Held) error {
	c.Highest = max(c.Highest, held.Version)
	if held.Op == changelog.Delete {
		return c.add(sinkDrops, held)
	}
	return c.add(sinkHolds, held)
}

// Consumable is a log whose readers may remove what they have applied.
type Consumable interface {
	// ScanRemaining is the sink's Scan, and calls gap wherever events are gone.
	ScanRemaining(ctx context.Context, target sink.Target, visit func(sink.Held) error, gap func()) error
}

// Gap says that some of a log's events are gone at this point. They may have replaced any earlier
// event and inserted any row, so only the rows that later events speak of are judged.
func (c *Comparison) Gap() {
	c.Partial, c.tail = true, true
	c.sieve.clear()
	if c.spool.length > 0 {
		c.spool.close()
		c.spool = newSpool()
	}
}

// Required returns an encoder for the changes that a partial sink must have.
func (c *Comparison) Required(json *render.Encoder) changelog.Encoder {
	return c.encoder(required, json)
}

// Table returns an encoder for the table's rows.
func (c *Comparison) Table(json *render.Encoder) changelog.Encoder {
	return c.encoder(tableHolds, json)
}

// Earlier returns an encoder for rows of the table that stand in for the sink's.
func (c *Comparison) Earlier(json *render.Encoder) changelog.Encoder {
	return c.encoder(sinkHolds, json)
}

func (c *Comparison) encoder(side side, json *render.Encoder) changelog.Encoder {
	return func(chunk *changelog.Chunk) func() error {
		rows, keyed := json.Bind(chunk.Columns), len(chunk.Shape.Key) > 0
		if c.Among == nil && c.Shard.Count <= 1 {
			defer rows.Ahead(len(chunk.Events))()
		}
		var (
			hasher      canonical
			marks       = make([]mark, 0, len(chunk.Events))
			entries     []entry
			quoted, row []byte
			id          []byte
			inShard     int64
		)
		for i, event := range chunk.Events {
			if event.Op == changelog.Delete {
				continue
			}
			var key uint64
			if keyed {
				quoted = rows.AppendID(quoted[:0], int(event.Row))
				id = render.Unquote(quoted)
				key = xxh3.Hash(id) | 1
			} else {
				row = rows.AppendRow(row[:0], int(event.Row))
				key = hasher.hash(row) &^ 1
			}
			if !c.inShard(key) {
				continue
			}
			inShard++
			if !c.Among.has(key) {
				continue
			}
			if keyed {
				row = rows.AppendRow(row[:0], int(event.Row))
			}
			if c.Hashes != NoHashes {
				marks = append(marks, c.mark(&hasher, side, key, row))
				continue
			}
			ref := string(binary.AppendUvarint([]byte(numbered), uint64(chunk.First)+uint64(i)))
			entries = append(entries, c.entry(side, key, sink.Held{Keyed: keyed, ID: string(id), Row: bytes.Clone(row), Ref: ref}))
		}
		return func() error {
			if side == tableHolds {
				c.Rows += inShard
			}
			return c.keep(marks, entries)
		}
	}
}

func (c *Comparison) keep(marks []mark, entries []entry) error {
	for _, m := range marks {
		if err := c.sieve.add(m); err != nil {
			return err
		}
	}
	for _, e := range entries {
		if err := c.spool.add(e); err != nil {
			return err
		}
	}
	return nil
}

// numbered starts the Ref of a row that came through one of the encoders, and that of no sink's.
const numbered = "\xff#"

// Number is the event number of a row, if it came through one of the encoders.
func Number(ref string) (_ uint64, found bool) {
	digits, found := strings.CutPrefix(ref, numbered)
	n, _ := binary.Uvarint([]byte(digits))
	return n, found
}

func (c *Comparison) add(side side, held sink.Held) error {
	key := xxh3.HashString(held.ID) | 1
	if !held.Keyed {
		key = c.hasher.hash(held.Row) &^ 1
	}
	switch {
	case !c.inShard(key) || !c.Among.has(key):
		return nil
	case c.Hashes != NoHashes:
		return c.sieve.add(c.mark(&c.hasher, side, key, held.Row))
	default:
		return c.spool.add(c.entry(side, key, held))
	}
}

// inShard takes the hash of an id, or of the values of a row that has none.
func (c *Comparison) inShard(key uint64) bool {
	return c.Shard.Count <= 1 || key>>1%uint64(c.Shard.Count) == uint64(c.Shard.Index)
}

func (c *Comparison) mark(hasher *canonical, side side, key uint64, row []byte) mark {
	m := mark{key: key}
	switch {
	case !m.keyed():
	case c.Hashes == OfBytes:
		m.row = xxh3.Hash(row)
	default:
		m.row = hasher.hash(row)
	}
	m.row = m.row&^sideMask | uint64(side)
	return m
}

func (c *Comparison) entry(side side, key uint64, held sink.Held) entry {
	e := entry{side: side, keyed: held.Keyed, name: []byte(held.Ref), row: held.Row}
	switch {
	case held.Keyed:
		e.key = []byte("k" + held.ID)
	case c.Exact:
		sum := xxh3.Hash128(held.Row).Bytes()
		e.key = append([]byte("r"), sum[:]...)
	default:
		e.key = binary.BigEndian.AppendUint64([]byte("r"), key)
	}
	return e
}

// tally is what both sides have under one key: one row, or equal rows with no key.
type tally struct {
	keyed bool
	// row is the sink's, and refs has one for each copy of it.
	row  []byte
	refs []string
	// required counts the copies that a partial sink must have.
	required int
	// wanted is the table's row for a key: one that the sink's equals, or else the last.
	wanted  *sink.Held
	matched bool
}

// Differences visits the events that would make the sink equal the table: an insert for each
// missing row, an update for each that differs, and a delete for each that is extra. The Ref of
// a delete is the sink's, and that of any other is for Number.
func (c *Comparison) Differences(ctx context.Context, memory int64, visit func(sink.Held) error) error {
	return c.spool.partition(ctx, memory/4, func(part *spool) error {
		tallies := map[string]*tally{}
		err := part.each(ctx, func(e entry) error {
			t := tallies[string(e.key)]
			if t == nil {
				t = &tally{keyed: e.keyed}
				tallies[string(e.key)] = t
			}
			return c.count(t, e, visit)
		})
		for _, key := range slices.Sorted(maps.Keys(tallies)) {
			if err == nil {
				err = c.settle(key[1:], tallies[key], visit)
			}
		}
		return err
	})
}

func (c *Comparison) count(t *tally, e entry, visit func(sink.Held) error) error {
	held := len(t.refs) > 0
	switch {
	case e.side == required:
		t.required++
	case e.side == sinkHolds:
		t.row = append(t.row[:0], e.row...)
		if t.keyed {
			t.refs = nil
		}
		t.refs = append(t.refs, string(e.name))
	case e.side == sinkDrops:
		t.refs = t.refs[:max(0, len(t.refs)-1)]
		if c.tail && t.keyed { // if the table has this key, the log must insert it again
			t.required++
		}
	case t.keyed:
		if !t.matched {
			t.matched = held && !c.Unsure && (bytes.Equal(t.row, e.row) || !c.Exact && c.hasher.hash(t.row) == c.hasher.hash(e.row))
			t.wanted = (&sink.Held{Keyed: true, Ref: string(e.name)})
			if !t.matched {
				t.wanted.Row = bytes.Clone(e.row)
			}
		}
	default:
		t.refs, t.required = t.refs[:max(0, len(t.refs)-1)], t.required-1
		if held && c.Afresh || !held && (!c.Partial || t.required >= 0) {
			return visit(sink.Held{Op: changelog.Insert, Row: e.row, Ref: string(e.name)})
		}
	}
	return nil
}

// settle visits what is left to say of a key when both sides are in.
func (c *Comparison) settle(id string, t *tally, visit func(sink.Held) error) error {
	held := len(t.refs) > 0
	if t.wanted != nil {
		t.wanted.ID = id
		switch {
		case held && !c.Afresh && t.matched, !held && c.Partial && t.required == 0:
			return nil
		case held && !c.Afresh:
			t.wanted.Op, t.wanted.Old = changelog.Update, &sink.Held{Op: changelog.Delete, Keyed: true, ID: id, Row: t.row, Ref: t.refs[0]}
		}
		return visit(*t.wanted)
	}
	for i := 0; i < len(t.refs) && !c.Afresh; i++ {
		extra := sink.Held{Op: changelog.Delete, Keyed: t.keyed, Row: t.row, Ref: t.refs[i]}
		if t.keyed {
			extra.ID = id
		}
		if err := visit(extra); err != nil {
			return err
		}
	}
	return nil
}
