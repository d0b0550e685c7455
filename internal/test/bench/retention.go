package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

func (b *bench) historyTable() (*testbed.Lake, *historytest.Writer) {
	l := testbed.NewLocalLake(b)
	_, err := l.Client().CreateTable(b.Context(), []string{"s", "t"}, historytest.Schema())
	testbed.Must(b, err)
	return l, historytest.NewWriter(b, l.Client(), "s", "t")
}

// growthOfRebase replays nine appends and a rewrite over ten appends. The table's other files are only listed in manifests.
func growthOfRebase(b *bench) report.Result {
	b.inProcess()
	const perManifest, commits = 1000, 10
	rebase := func(files int) contender {
		_, w := b.historyTable()
		var last *historytest.File
		for start := 0; start < files; start += perManifest {
			var listed []*historytest.File
			for i := start; i < min(files, start+perManifest); i++ {
				file, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, fmt.Sprintf("/data/%d.parquet", i),
					iceberg.ParquetFile, nil, nil, nil, 1, 1)
				testbed.Must(b, err)
				last = &historytest.File{DataFile: file.Build()}
				listed = append(listed, last)
			}
			w.Commit("main", historytest.Commit{Operation: table.OpAppend, Added: listed})
		}
		// Both tables keep one snapshot, so that they differ only in their files.
		for _, old := range refs.View(w.Table()).Snapshots()[1:] {
			w.Update(table.NewRemoveSnapshotsUpdate([]int64{old.SnapshotID}, false))
		}
		w.Branch("written", "main")
		w.Commit("written", historytest.Commit{
			Operation: table.OpOverwrite, Added: w.Data(historytest.Row{}), Removed: []*historytest.File{last},
		})
		for i := range commits {
			w.Append("main", historytest.Row{})
			if i > 0 {
				w.Append("written", historytest.Row{})
			}
		}
		return contender{"the same on " + count(files) + " files", func() report.Sample {
			w.Branch("target", "main")
			w.Branch("audit", "written")
			start, startCPU := time.Now(), cpuSeconds()
			testbed.Must(b, w.Publish("audit", "target", refs.None))
			sample := report.Sample{Wall: time.Since(start).Seconds(), CPU: cpuSeconds() - startCPU}
			if got, want := len(w.Listed("target")), files+2*commits-1; got != want {
				b.Fatalf("the rebased table has %d files, want %d", got, want)
			}
			return sample
		}}
	}
	return b.race(fmt.Sprintf("Rebase 10 commits over 10, on a table of %s files", count(b.scaled(100_000))), report.Goal{TimesAsLong: 2},
		rebase(b.scaled(100_000)), rebase(b.scaled(10_000)))
}

// expireSnapshots expires a stream's appends. Every hundredth commit compacts the files, and merges the manifests as Iceberg Java does.
func expireSnapshots(b *bench) report.Result {
	snapshots := b.scaled(1000)
	l, w := b.historyTable()
	for i := range snapshots + 1 {
		if i%100 == 99 {
			w.Commit("main", historytest.Commit{Operation: table.OpReplace, Added: w.Data(historytest.Row{}), Removed: w.Live("main"), Merge: true})
		} else {
			w.Append("main", historytest.Row{})
		}
	}
	w.Update(table.NewSetPropertiesUpdate(iceberg.Properties{"history.expire.max-snapshot-age-ms": "1"}))
	metadata, folder, backup := w.Table().MetadataLocation(), strings.TrimPrefix(w.Table().Location(), "file://"), b.TempDir()
	others, err := filepath.Glob(folder + "/metadata/*.json")
	testbed.Must(b, err)
	for _, path := range others {
		if !strings.HasSuffix(metadata, path) {
			testbed.Must(b, os.Remove(path))
		}
	}
	testbed.Must(b, os.CopyFS(backup, os.DirFS(folder)))
	space, live := b.workspace(l), len(w.Live("main"))
	expire := func(name string, command ...string) contender {
		return contender{name, func() report.Sample {
			testbed.Must(b, os.RemoveAll(folder))
			testbed.Must(b, os.CopyFS(folder, os.DirFS(backup)))
			l.Python(fmt.Sprintf(`catalog.drop_table("s.t"); catalog.register_table("s.t", %q)`, metadata))
			sample, _ := b.measure(space, command...)
			if left, err := os.ReadDir(folder + "/data"); err != nil || len(left) != live {
				b.Fatalf("%s left %d data files (%v), want %d", name, len(left), err, live)
			}
			return sample
		}}
	}
	tools := testbed.Tools(b, "trino") // it ships Iceberg's jars
	jars := fmt.Sprintf("%[1]s/plugin/iceberg/*:%[1]s/lib/*", filepath.Join(tools, "opt", "trino-server"))
	java := func(name, warmUps string) contender {
		return expire(name, filepath.Join(tools, "bin", "java"), "-cp", jars, historytest.ExpireJava(), warmUps, metadata)
	}
	result := b.race(fmt.Sprintf("Expire %s snapshots", count(snapshots)), report.Goal{TimesFaster: 5},
		expire(product, space.Binary, "expire", "s.t"), java("Iceberg Java 1.4.2's expireSnapshots, in a new JVM", "0"))
	warm := b.repeat(java("Iceberg Java, warm", "2"))
	result.Facts = []report.Fact{fact("times as fast as Java on its third run in one JVM", warm.Wall/result.Ours.Median().Wall)}
	return result
}
