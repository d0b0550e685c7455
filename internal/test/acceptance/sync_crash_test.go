package acceptance

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/registry"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// crashRounds picks the quick or the long form of a proof.
func crashRounds(quick, long int) int {
	if os.Getenv("ICEBERG_TEST_CRASHES") == "long" {
		return long
	}
	return quick
}

const crashSync = "catch_up_on_apply = false; max_snapshots_per_batch = 3"

// underWrites runs trouble while a writer updates, deletes, revives and rolls back rows.
// Then the sink must equal the table, by PyIceberg's scan and by verify.
func (b *syncBed) underWrites(trouble func()) {
	b.t.Helper()
	var writer sync.WaitGroup
	var stop atomic.Bool
	writer.Go(func() {
		for round := 2; !stop.Load(); round++ {
			_, err := b.TryPython(fmt.Sprintf(`
				import random, time
				t, low = catalog.load_table("s.t"), random.Random(%[1]d).randrange(1500)
				before = t.current_snapshot().snapshot_id
				t.overwrite(orders(range(low, low + 300), %[1]d), f"id >= {low} and id < {low + 400}")
				time.sleep(0.3)
				if %[1]d %% 5 == 0:
					t.manage_snapshots().rollback_to_snapshot(before).commit()`, round))
			if err != nil {
				b.t.Error(err)
				return
			}
		}
	})
	func() {
		defer writer.Wait()
		defer stop.Store(true)
		trouble()
	}()
	b.Worker("sync", b.id).Exits(0)
	b.equalsTable()
	b.Worker("verify", b.id).Exits(0)
}

func (b *syncBed) record() func() record.Record {
	settings := map[string]sink.Settings{}
	switch {
	case b.search != nil:
		settings["opensearch"] = sink.Settings{"url": {b.search.URL}}
	case b.database != nil:
		settings["postgresql"] = sink.Settings{"url": {b.database.URL}}
	case b.kafka != nil:
		settings["kafka"] = sink.Settings{"brokers": {b.kafka.Brokers}}
	}
	id, err := registry.Parse(b.id)
	testbed.Must(b.t, err)
	p := pipeline.New(registry.Connect(settings, b.Client().Storage).Open(id, nil), nil, pipeline.Options{})
	return func() record.Record {
		r, _, err := p.Load(b.t.Context())
		testbed.Must(b.t, err)
		return r
	}
}

func (p *syncProcess) holds(r record.Record) bool {
	return r.Lease != nil && r.Lease.PID == p.Process.Pid
}

// catchHolding stops the worker at a seeded moment at which it holds the lease.
func (p *syncProcess) catchHolding(random *rand.Rand) {
	p.b.t.Helper()
	record := p.b.record()
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(3 * time.Millisecond) {
		if p.holds(record()) {
			time.Sleep(time.Duration(random.ExpFloat64() * float64(15*time.Millisecond)))
			p.signal(syscall.SIGSTOP)
			if p.holds(record()) {
				return
			}
			p.signal(syscall.SIGCONT)
		}
	}
	p.b.t.Fatal("the worker never held the lease")
}

func TestCrashKillsAndPauses(t *testing.T) {
	t.Parallel()
	onEverySink(t, func(t *testing.T, b *syncBed) {
		random := rand.New(rand.NewPCG(1, 2))
		b.commit(`t.append(orders(range(2000)))`)
		b.TryApply(b.hcl(crashSync)).Exits(0)
		b.underWrites(func() {
			for range crashRounds(6, 50) {
				worker := b.follow("--lease-duration", "1s")
				worker.catchHolding(random)
				worker.signal(syscall.SIGKILL).exits(-1)
			}
		})
		b.underWrites(func() {
			record := b.record()
			for range crashRounds(1, 5) {
				paused := b.follow("--lease-duration", "1s")
				paused.catchHolding(random)
				other, version := b.follow(), record().Progress.Version
				b.eventually("the other worker", func() bool { return record().Progress.Version > version+4 })
				paused.signal(syscall.SIGCONT)
				version = record().Progress.Version
				b.eventually("both workers", func() bool { return record().Progress.Version > version+2 })
				paused.signal(syscall.SIGTERM).exits(0)
				other.signal(syscall.SIGTERM).exits(0)
			}
		})
	})
}

func TestCrashProxyFaults(t *testing.T) {
	t.Parallel()
	b := newSyncBed(t, testbed.NewLake(t), testbed.StartOpenSearch(t))
	proxy := b.proxy()
	b.commit(`t.append(orders(range(2000)))`)
	random := rand.New(rand.NewPCG(3, 4))
	sometimes := func(*http.Request, []byte) bool { return random.IntN(10) == 0 } // under the proxy's lock
	proxy.Inject(testbed.Fault{Match: sometimes, Status: http.StatusTooManyRequests},
		testbed.Fault{Match: sometimes, Status: http.StatusServiceUnavailable, Deliver: true},
		testbed.Fault{Match: sometimes, Drop: true, Deliver: true})
	b.underWrites(func() {
		defer proxy.Heal()
		b.TryApply(b.hcl(crashSync)).Exits(0)
		worker := b.follow()
		for round := range crashRounds(1, 6) {
			goal := proxy.Count("", "_bulk") + 8
			b.eventually("bulk requests", func() bool { return proxy.Count("", "_bulk") > goal })
			// A rebuild, and an apply that competes with the worker.
			b.TryApply(b.hcl(fmt.Sprintf(`filter = "id > -%d"`, round+1))).Exits(0)
		}
		worker.signal(syscall.SIGTERM).exits(0)
	})
	wantSyncValue(t, "indexes", len(b.search.Indexes(b.index+"*")), 1)
}

func TestCrashPostgreSQLDropsRepliesAndRestarts(t *testing.T) {
	t.Parallel()
	server := testbed.StartOwnPostgres(t)
	b := newDatabaseBed(t, testbed.NewLake(t), server.NewDatabase().LivedIn())
	relay := testbed.NewRelay(t, b.database.URL)
	b.Env = append(b.Env, "POSTGRESQL_URL="+relay.URL)
	b.commit(`t.append(orders(range(2000)))`)
	b.TryApply(b.hcl(crashSync)).Exits(0)
	b.underWrites(func() {
		worker := b.follow("--lease-duration", "1s")
		more := func(phrase string, n int) {
			goal := strings.Count(worker.output(), phrase) + n
			b.eventually(phrase, func() bool { return strings.Count(worker.output(), phrase) >= goal })
		}
		more("batch done", 1)
		for round := range crashRounds(6, 50) {
			relay.DropOneIn.Store(int64(7 + round%13))
			more("sync failed", 1)
			relay.DropOneIn.Store(0)
			more("batch done", 1)
		}
		worker.catchHolding(rand.New(rand.NewPCG(5, 6)))
		server.Kill()
		worker.signal(syscall.SIGCONT)
		server.Start()
		more("batch done", 2)
		worker.signal(syscall.SIGTERM).exits(0)
	})
}

func TestCrashObjectStoreDropsReplies(t *testing.T) {
	t.Parallel()
	l, proxy := testbed.NewS3Lake(t).ProxyStore()
	b := newStoreBed(t, l)
	b.commit(`t.append(orders(range(2000)))`)
	b.TryApply(b.hcl(crashSync)).Exits(0)
	random := rand.New(rand.NewPCG(7, 8))
	proxy.Inject(testbed.Fault{Path: "/feed/", Drop: true, Deliver: true, Match: func(r *http.Request, _ []byte) bool {
		return r.Method != http.MethodGet && random.IntN(8) == 0 // under the proxy's lock
	}})
	b.underWrites(func() {
		defer proxy.Heal()
		worker := b.follow("--lease-duration", "1s")
		b.eventually("batches", func() bool { return strings.Count(worker.output(), "batch done") >= crashRounds(6, 50) })
		worker.signal(syscall.SIGTERM).exits(0)
	})
}

func TestCrashOpenSearchRestart(t *testing.T) {
	t.Parallel()
	for _, major := range []int{2, 3}[:crashRounds(1, 2)] {
		server := testbed.StartOwnOpenSearch(t, major)
		b := newSyncBed(t, testbed.NewLake(t), server.Search)
		proxy := b.proxy()
		var bulks atomic.Int32
		written, killed := make(chan struct{}), make(chan struct{})
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(w, r)
			if strings.Contains(r.URL.Path, "_bulk") && bulks.Add(1) == 3 {
				close(written)
				<-killed
				panic(http.ErrAbortHandler)
			}
		})
		b.commit(`t.append(orders(range(2000)))`)
		b.TryApply(b.hcl(crashSync)).Exits(0)
		b.underWrites(func() {
			worker := b.follow()
			<-written
			server.Kill()
			close(killed)
			server.Start()
			before := strings.Count(worker.output(), "batch done")
			b.eventually("the worker", func() bool { return strings.Count(worker.output(), "batch done") > before+1 })
			worker.signal(syscall.SIGTERM).exits(0)
		})
		server.Kill()
	}
}
