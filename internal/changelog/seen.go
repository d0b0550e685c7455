package changelog

import "github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"

// seenKeys remembers the operation that was delivered last for each key of a batch, as far as memory allows.
type seenKeys struct {
	keys *rowhash.Table
	ops  []Op
	most int
	// newestFirst is the order of LastPerKey.
	newestFirst bool
	// duplicates counts inserts of a key that an earlier step left alive.
	duplicates int64
	// returns counts inserts of a key that an earlier step deleted.
	returns int64
}

func newSeenKeys(memory, rows int64, newestFirst bool) *seenKeys {
	// Oldest first it only warns, and so keeps to what fits in the processor's cache.
	const bytesPerKey, watched = 64, 1 << 14
	s := &seenKeys{keys: rowhash.NewTable(min(watched, rows)), most: int(memory / bytesPerKey), newestFirst: newestFirst}
	if !newestFirst {
		s.most = min(s.most, watched)
	}
	return s
}

// note records an event, and reports whether a later one supersedes it. The last step to be delivered need not be remembered.
func (s *seenKeys) note(key rowhash.Hash, op Op, last bool) (superseded bool) {
	number := s.keys.Number(key)
	if number < 0 {
		if len(s.ops) == s.most && !s.newestFirst { // it warns of the latest keys
			s.keys.Clear()
			s.ops = s.ops[:0]
		}
		if !last && len(s.ops) < s.most {
			s.keys.Add(key)
			s.ops = append(s.ops, op)
		}
		return false
	}
	earlier, later := s.ops[number], op
	s.ops[number] = op
	if s.newestFirst {
		earlier, later = later, earlier
	}
	if later == Insert && earlier == Delete {
		s.returns++
	} else if later == Insert {
		s.duplicates++
	}
	return s.newestFirst
}
