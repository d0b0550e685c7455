package changelog_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
)

// Every third history repeats keys, and an update may then replace any of its key's rows.
func TestUpdatesCarryTheirOldRows(t *testing.T) {
	for seed := range min(*seeds, 6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			a := &author{writer: newWriter(t, seed, int(seed%2)+2), unique: seed%3 != 0}
			a.write(20)
			v, steps, updates := view{Spec: shape.Spec{Key: []string{"id"}}}, a.steps(), 0
			steps = append(steps, changelog.Step{From: a.head(), To: a.heads[len(a.heads)/2]})
			request := a.request(v.Spec, steps...)
			request.Before = true
			var had []map[string][]string
			for _, step := range steps {
				had = append(had, a.documents(v, step.From))
			}
			errStop := errors.New("stop")
			for err := errStop; err != nil; request.Memory = tinyMemory - request.Memory {
				_, err = changelog.Read(t.Context(), a.table(), request, inOrder(func(chunk *changelog.Chunk) error {
					for i, e := range decodeChunk(t, chunk) {
						if e.Op != "update" {
							continue
						}
						var before sortedJSON
						check(t, json.Unmarshal(chunk.Before[chunk.Events[i].Row], &before))
						if rows := had[chunk.Ordinal][e.ID]; !slices.Contains(rows, string(before)) {
							t.Errorf("%s was %s, want one of %s", e.ID, before, rows)
						}
						updates++
					}
					request.Resume = chunk.Next
					return oneOf(a.random, errStop, nil, nil, nil, nil, nil, nil, nil)
				}))
				if !errors.Is(err, errStop) {
					check(t, err)
				}
			}
			same(t, "there were updates", updates > 0, true)
		})
	}
}
