package refs

import (
	"errors"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

func TestCheckLoad(t *testing.T) {
	writtenAt := func(ms int64) Work { return Work{Snapshots: 1, FirstMs: ms} }
	restarted := Source{CreatedMs: 100, Restarted: true}
	for name, c := range map[string]struct {
		a, b    Source
		refused bool
	}{
		"no restart":                           {Source{CreatedMs: 100}, Source{Published: writtenAt(50)}, false},
		"a load before a restart":              {restarted, Source{Published: writtenAt(50)}, true},
		"a load after a restart":               {restarted, Source{Published: writtenAt(150)}, false},
		"a restart with nothing unpublished":   {restarted, Source{}, false},
		"a branch that is gone":                {Source{Restarted: true}, Source{Published: writtenAt(150)}, true},
		"a load between two restarts":          {restarted, Source{CreatedMs: 20, Restarted: true, Published: writtenAt(50)}, true},
		"both restarted, one from old commits": {restarted, Source{CreatedMs: 99, Restarted: true, Published: writtenAt(50)}, false},
		"both made again by the load's writers": {
			Source{Restarted: true, Published: writtenAt(60)}, Source{Restarted: true, Published: writtenAt(50)}, false,
		},
	} {
		want(t, name, errors.Is(CheckLoad([]Source{c.a, c.b}, ""), ErrHalfLoad), c.refused)
		want(t, name+", in the other order", errors.Is(CheckLoad([]Source{c.b, c.a}, ""), ErrHalfLoad), c.refused)
	}
}

func TestOnlyALoneRestartWarns(t *testing.T) {
	restarted := Source{Restarted: true}
	want(t, "none", LoadWarning([]Source{{}, {}}), "")
	want(t, "all", LoadWarning([]Source{restarted, restarted}), "")
	want(t, "one", strings.Contains(LoadWarning([]Source{{}, restarted}), "it is incomplete"), true)
}

func TestAnExpiryNamesTheBranchesWhoseCommitsItDrops(t *testing.T) {
	f := forked(t).point(Branch, "idle", 2).update(table.NewSetPropertiesUpdate(iceberg.Properties{"history.expire.max-ref-age-ms": "1"}))
	expiry := must(f.view().Expired(f.view().Watermark().TimeMs + 1000))
	want(t, "refs removed", len(expiry.Refs), 4)
	want(t, "warned of", strings.Contains(expiry.Warning(), `["audit" "stale"]`), true)
}
