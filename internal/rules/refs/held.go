package refs

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"
)

// A commit that main has held is never published to it again, so a rollback and a CREATE OR REPLACE stand.
// The snapshot log tells what main has held, but expiry cuts it short. So a table property notes it too.

// heldPrefix starts the property that names the newest snapshot of a branch whose whole history main has held.
// That of main itself names the last snapshot that was published from no branch.
const heldPrefix = "terraform.held."

const heldVersion = 1

type heldNote struct {
	Version int `json:"version"`
	// Snapshot is None if main has held none with its whole history.
	Snapshot ID `json:"snapshot_id"`
	// Picked are later commits of the branch that main has held singly, as by a cherry-pick.
	Picked []ID `json:"picked,omitempty"`
}

// holdings is what a branch has had in its history, whether or not it still has.
type holdings struct {
	graph *graph
	// whole are the snapshots that it has had with all their ancestors, themselves or replayed.
	whole map[*node]bool
	// origins are the commits of those.
	origins map[ID]bool
	// err says that a note was written by a newer version.
	err error
}

func (t *Table) newHoldings(heads ...ID) *holdings {
	h := &holdings{graph: t.graph(), whole: map[*node]bool{}, origins: map[ID]bool{}}
	for len(heads) > 0 {
		n := h.graph.byID[heads[0]]
		for heads = heads[1:]; n != nil && !h.whole[n]; n = n.parent {
			h.whole[n], h.origins[n.id] = true, true
			if n.live() {
				for _, id := range h.graph.origins(n.snapshot) {
					h.origins[id] = true
				}
				heads = append(heads, replayOf(n.snapshot)...)
			}
		}
	}
	return h
}

// mainHoldings is all that main has held, and will hold once it has some more snapshots.
func (t *Table) mainHoldings(more ...ID) *holdings {
	heads := slices.Concat(more, []ID{t.refs[Main].Head})
	for entry := range t.metadata.SnapshotLogs() {
		heads = append(heads, ID(entry.SnapshotID))
	}
	var newer error
	var picked []ID
	for key, text := range t.properties() {
		if !strings.HasPrefix(key, heldPrefix) {
			continue
		}
		var note heldNote
		err := json.Unmarshal([]byte(text), &note)
		if note.Version > heldVersion {
			newer = t.newerProperty(key, note.Version, heldVersion)
		} else if err == nil {
			heads, picked = append(heads, note.Snapshot), append(picked, note.Picked...)
		}
	}
	h := t.newHoldings(heads...)
	h.err = newer
	for _, id := range picked {
		h.origins[id] = true
	}
	return h
}

// has reports whether main has held a commit.
func (h *holdings) has(snapshot *table.Snapshot) bool {
	return h.origins[h.graph.origin(snapshot)] || summaryOf(snapshot)[heldKey] == "true"
}

// note says what main has held of the history of head.
func (h *holdings) note(head ID) heldNote {
	var newer []*node
	n := h.graph.byID[head]
	for n.live() && !h.whole[n] && !n.isEmptyRoot() {
		newer, n = append(newer, n), n.parent
	}
	note, unbroken := heldNote{Snapshot: None}, h.whole[n] || n.isEmptyRoot()
	if unbroken && !n.isEmptyRoot() {
		note.Snapshot = n.id
	}
	for _, next := range slices.Backward(newer) {
		unbroken = unbroken && h.has(next.snapshot)
		if origin := h.graph.origin(next.snapshot); unbroken {
			note.Snapshot = next.id
		} else if h.origins[origin] && summaryOf(next.snapshot)[heldKey] == "" {
			note.Picked = append(note.Picked, origin)
		}
	}
	return note
}

// heldOf is holdings.note. A new branch nearly always starts at the head of main, which needs no search.
func (t *Table) heldOf(head ID) heldNote {
	if head == t.refs[Main].Head {
		return heldNote{Snapshot: head}
	}
	return t.held().note(head)
}

func (n heldNote) text() string {
	if n.Snapshot == None && len(n.Picked) == 0 {
		return ""
	}
	n.Version = heldVersion
	text, _ := json.Marshal(n) // it holds only numbers
	return string(text)
}

// LacksNote reports whether main has held more of a branch than the table notes, as after a publish by another engine.
func (t *Table) LacksNote(branch string) bool {
	ref, _ := t.Lookup(branch)
	if ref.Kind != Branch || branch == Main {
		return false
	}
	text := t.heldOf(ref.Head).text()
	return text != "" && text != t.properties()[heldPrefix+branch]
}
