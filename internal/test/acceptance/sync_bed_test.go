package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// syncBed is a workspace with one sync of s.t, into any sink.
type syncBed struct {
	*testbed.Workspace
	t *testing.T
	// search, database and kafka are nil for the file sink.
	search    *testbed.Search
	database  *testbed.Database
	kafka     *testbed.Kafka
	index, id string
}

type syncState struct {
	ID         string
	Synced     string `json:"synced_snapshot_id"`
	Generation int64
}

func newSyncBed(t *testing.T, l *testbed.Lake, search *testbed.Search) *syncBed {
	b := &syncBed{Workspace: l.Workspace(), t: t, search: search}
	b.id = "file:" + b.folder()
	if search != nil {
		b.index = search.Index()
		b.id = "opensearch:" + b.index
		b.reachAt(search.URL)
	}
	return b
}

func newDatabaseBed(t *testing.T, l *testbed.Lake, database *testbed.Database) *syncBed {
	b := &syncBed{Workspace: l.Workspace(), t: t, database: database, id: "postgresql:app.orders"}
	b.Env = append(b.Env, "POSTGRESQL_URL="+database.URL)
	return b
}

// newPooledBed reaches an application's database through PgBouncer.
func newPooledBed(t *testing.T, l *testbed.Lake) *syncBed {
	b := newDatabaseBed(t, l, testbed.NewDatabase(t))
	b.Env = append(b.Env, "POSTGRESQL_URL="+b.database.Pooled())
	return b
}

// newStoreBed has its events in the lake's own object store.
func newStoreBed(t *testing.T, l *testbed.Lake) *syncBed {
	return &syncBed{Workspace: l.Workspace(), t: t, id: "file:" + l.Config.Warehouse + "/feed"}
}

func (b *syncBed) inStore() bool { return strings.Contains(b.id, "://") }

func onEverySink(t *testing.T, test func(t *testing.T, b *syncBed)) {
	onBothSinks(t, test)
	t.Run("postgresql", func(t *testing.T) {
		t.Parallel()
		test(t, newPooledBed(t, testbed.NewLake(t)))
	})
	t.Run("Kafka", func(t *testing.T) {
		t.Parallel()
		test(t, newKafkaBed(t, testbed.NewLocalLake(t), testbed.StartKafka(t)))
	})
	t.Run("s3", func(t *testing.T) {
		t.Parallel()
		test(t, newStoreBed(t, testbed.NewS3Lake(t)))
	})
}

// onBothSinks runs a test on local files and on OpenSearch.
func onBothSinks(t *testing.T, test func(t *testing.T, b *syncBed)) {
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		test(t, newSyncBed(t, testbed.NewLake(t), nil))
	})
	t.Run("opensearch", func(t *testing.T) {
		t.Parallel()
		test(t, newSyncBed(t, testbed.NewLake(t), testbed.StartOpenSearch(t)))
	})
}

func (b *syncBed) reachAt(url string) { b.Env = append(b.Env, "OPENSEARCH_URL="+url) }

// proxy puts a fault proxy before OpenSearch, for the product alone.
func (b *syncBed) proxy() *testbed.Proxy {
	proxy := testbed.NewProxy(b.t, b.search.URL)
	b.reachAt(proxy.URL)
	return proxy
}

func (b *syncBed) folder() string { return filepath.Join(b.Dir, "out") }

// hcl is the sync, with more attributes.
func (b *syncBed) hcl(extra string) string {
	sink := `file = { path = "out" }`
	switch {
	case b.search != nil:
		sink = fmt.Sprintf("opensearch = { index = %q }", b.index)
	case b.database != nil:
		sink = `postgresql = { table = "app.orders" }`
	case b.kafka != nil:
		sink = fmt.Sprintf(`kafka = { topic = %q, format = "debezium", partitions = 3 }`, b.topic())
	case b.inStore():
		sink = fmt.Sprintf("file = { path = %q }", strings.TrimPrefix(b.id, "file:"))
	}
	return block("changelog_sync", "x", `table = "s.t"; identifier_columns = ["id"]; `+sink+"; "+extra)
}

// commit runs PyIceberg on the table t, which it makes if need be.
func (b *syncBed) commit(script string) {
	b.t.Helper()
	b.Python("t = catalog.load_table('s.t') if catalog.table_exists('s.t') else catalog.create_table('s.t', ORDERS)\n" +
		strings.ReplaceAll(script, "; ", "\n"))
}

func (b *syncBed) rows() testbed.Rows {
	b.t.Helper()
	switch {
	case b.search != nil:
		return b.search.Documents(b.index)
	case b.database != nil:
		return b.database.Rows("app.orders")
	case b.kafka != nil:
		return b.kafka.Replay(b.topic(), true)
	case b.inStore():
		b.Python(fmt.Sprintf(`
			import os, pyarrow.fs
			store = catalog._load_file_io(location=%[1]q).fs_by_scheme("s3", None)
			os.makedirs(%[2]q, exist_ok=True)
			pyarrow.fs.copy_files(%[1]q.removeprefix("s3://"), %[2]q, source_filesystem=store)`, strings.TrimPrefix(b.id, "file:"), b.folder()))
	}
	return testbed.ReplayFiles(b.t, b.folder())
}

func (b *syncBed) equalsTable() {
	b.t.Helper()
	b.rows().MustEqual(b.t, b.ScanRows("s.t"))
}

func (b *syncBed) state() syncState {
	b.t.Helper()
	return testbed.State[syncState](b.Workspace, "iceberg_changelog_sync.x")
}

// eventually waits for as long as a very slow machine may need.
func (b *syncBed) eventually(what string, holds func() bool) {
	b.t.Helper()
	for pause, deadline := time.Millisecond, time.Now().Add(10*time.Minute); !holds(); pause = min(pause+pause/8, 500*time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// syncProcess is a program in the background.
type syncProcess struct {
	*exec.Cmd
	b   *syncBed
	log string
}

func (b *syncBed) start(program string, args ...string) *syncProcess {
	b.t.Helper()
	log, err := os.CreateTemp(b.Dir, "*.log")
	testbed.Must(b.t, err)
	defer log.Close()
	p := &syncProcess{b.Command(program, args...), b, log.Name()}
	p.Stdout, p.Stderr = log, log
	testbed.Must(b.t, p.Start())
	b.t.Cleanup(func() {
		_ = p.Wait()
		if b.t.Failed() { // the test's context has ended it
			b.t.Logf("%v:\n%s", args, p.output())
		}
	})
	return p
}

// reachesHead waits until the sink is at the head of main.
func (b *syncBed) reachesHead() {
	b.t.Helper()
	record, head := b.record(), b.Head("s.t", "main")
	b.eventually("the head", func() bool {
		r := record()
		return r.Progress.Synced().String() == head && !r.Progress.Unfinished() && r.Progress.Built.Shape.Filter == r.Definition.Shape.Filter
	})
}

func (b *syncBed) follow(args ...string) *syncProcess {
	b.t.Helper()
	p := b.start(b.Binary, append([]string{"sync", b.id, "--follow", "--poll-interval", "100ms"}, args...)...)
	p.awaits("following")
	return p
}

func (p *syncProcess) output() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

func (p *syncProcess) awaits(phrase string) {
	p.b.t.Helper()
	p.b.eventually(phrase, func() bool { return strings.Contains(p.output(), phrase) })
}

func (p *syncProcess) signal(signal os.Signal) *syncProcess {
	p.b.t.Helper()
	testbed.Must(p.b.t, p.Process.Signal(signal))
	return p
}

func (p *syncProcess) exits(code int) {
	p.b.t.Helper()
	_ = p.Wait()
	if p.ProcessState.ExitCode() != code {
		p.b.t.Fatalf("exit code %d, want %d", p.ProcessState.ExitCode(), code)
	}
}

func wantSyncValue[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
