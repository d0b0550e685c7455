package keys

import (
	"cmp"
	"slices"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/scratch"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// extent is a part of a file.
type extent struct{ from, to int64 }

// shelf is a temporary file whose parts are used again. It grows only if no gap is large enough.
type shelf struct {
	file *scratch.File
	room *scan.Room
	size int64
	// gaps are in order, and none touches the next.
	gaps []extent
	// failed means that a write has, as on a full disk.
	failed bool
}

func newShelf(room *scan.Room, dir string) *shelf { return &shelf{file: scratch.New(dir), room: room} }

func (s *shelf) close() {
	s.file.Close()
	s.room.Give(s.size)
}

func (s *shelf) take(bytes int64) (_ extent, fits bool) {
	if bytes == 0 || s.failed {
		return extent{}, bytes == 0
	}
	// The last gap may reach the end, and then grows with the file.
	at := slices.IndexFunc(s.gaps, func(gap extent) bool { return gap.to-gap.from >= bytes || gap.to == s.size })
	from := s.size
	if at >= 0 {
		from = s.gaps[at].from
	}
	more := max(0, from+bytes-s.size)
	if !s.room.Take(more) {
		return extent{}, false
	}
	s.size += more
	if at >= 0 {
		s.gaps[at].from += bytes
		if s.gaps[at].from >= s.gaps[at].to {
			s.gaps = slices.Delete(s.gaps, at, at+1)
		}
	}
	return extent{from, from + bytes}, true
}

func (s *shelf) give(gap extent) {
	if gap.from == gap.to {
		return
	}
	first, _ := slices.BinarySearchFunc(s.gaps, gap, func(a, b extent) int { return cmp.Compare(a.from, b.from) })
	end := first
	if end < len(s.gaps) && s.gaps[end].from == gap.to {
		gap.to, end = s.gaps[end].to, end+1
	}
	if first > 0 && s.gaps[first-1].to == gap.from {
		gap.from, first = s.gaps[first-1].from, first-1
	}
	s.gaps = slices.Replace(s.gaps, first, end, gap)
}
