package publish

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
)

// The figures of a summary that count files and rows. Each of totalled also has a total for the table.
var (
	totalled = []string{"records", "files-size", "data-files", "delete-files", "position-deletes", "equality-deletes"}
	figures  = slices.Concat(totalled, []string{"position-delete-files", "equality-delete-files", "dvs"})
)

// notRecounted are the figures that describe how the source was written, and are not true of its replay.
var notRecounted = []string{
	"changed-partition-count", "deleted-duplicate-files", "entries-processed", "manifests-created", "manifests-kept", "manifests-replaced",
}

// recount makes a summary's figures those of a change to the head.
func (s *stage) recount(properties iceberg.Properties, change turnover) {
	maps.DeleteFunc(properties, func(key, _ string) bool {
		return slices.Contains(notRecounted, key) || strings.HasPrefix(key, "partitions.") || key == "partition-summaries-included"
	})
	count := func(key string, n int64) {
		delete(properties, key)
		if n > 0 {
			properties[key] = strconv.FormatInt(n, 10)
		}
	}
	partitions := setOf(slices.Concat(change.Added, change.Removed), func(f *file) string { return fmt.Sprint(f.SpecID, f.Partition) })
	count("changed-partition-count", int64(len(partitions)))
	added, removed := tally(change.Added), tally(change.Removed)
	for _, figure := range figures {
		count("added-"+figure, added[figure])
		if figure == "records" || figure == "data-files" {
			count("deleted-"+figure, removed[figure])
		} else {
			count("removed-"+figure, removed[figure])
		}
	}
	for _, figure := range totalled {
		total := "total-" + figure
		delete(properties, total)
		if s.head.Summary == nil {
			continue
		}
		if before, err := strconv.ParseInt(s.head.Summary.Properties[total], 10, 64); err == nil {
			properties[total] = strconv.FormatInt(before+added[figure]-removed[figure], 10)
		}
	}
}

func tally(files []*file) map[string]int64 {
	sums := map[string]int64{}
	for _, f := range files {
		size, kind := f.Size, "position-delete-files"
		if f.isVector() {
			size, kind = f.Length, "dvs"
		}
		sums["files-size"] += size
		switch f.Content {
		case iceberg.EntryContentData:
			sums["data-files"]++
			sums["records"] += f.Rows
		case iceberg.EntryContentPosDeletes:
			sums["delete-files"]++
			sums[kind]++
			sums["position-deletes"] += f.Rows
		case iceberg.EntryContentEqDeletes:
			sums["delete-files"]++
			sums["equality-delete-files"]++
			sums["equality-deletes"] += f.Rows
		}
	}
	return sums
}
