package cli

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/lease"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/temporal"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/registry"
)

// worker is the syncs that one command works on.
type worker struct {
	flags   *sinkFlags
	catalog *rotatingCatalog
	servers registry.Servers
	options pipeline.Options
	// named are the ids on the command line.
	named []string
	// bar is nil unless there is just one sync.
	bar *progressBar

	// searchFails means that the last search for syncs ended in an error.
	searchFails atomic.Bool
	// temporal is nil unless the work is shared.
	temporal atomic.Pointer[temporal.Driver]

	mu   sync.Mutex
	open map[string]*monitor
}

func newWorker(flags *sinkFlags, ids []string, options pipeline.Options) (w *worker, err error) {
	w = &worker{flags: flags, options: options, open: map[string]*monitor{}}
	for _, text := range ids {
		id, err := registry.Parse(text)
		if err != nil {
			return nil, exitError{err, exitUsage}
		}
		if !slices.Contains(w.named, id.String()) {
			w.named = append(w.named, id.String())
		}
	}
	w.catalog, err = newRotatingCatalog(flags.catalog)
	w.servers = registry.Connect(flags.settings, w.catalog.Storage)
	return w, err
}

// single reports whether the command names one sync and no more.
func (w *worker) single() bool { return len(w.named) == 1 && !w.flags.all }

// list returns the ids that are named, and with --all those that are found.
func (w *worker) list(ctx context.Context) ([]string, error) {
	if !w.flags.all {
		return w.named, nil
	}
	found, err := w.servers.List(ctx)
	w.searchFails.Store(err != nil)
	ids := slices.Clone(w.named)
	for _, id := range w.inNamespaces(ctx, found) {
		if !slices.Contains(w.named, id.String()) {
			ids = append(ids, id.String())
		}
	}
	return ids, err
}

// inNamespaces leaves out the syncs that --namespace does. One whose record can't be read stays, so that its error is seen.
func (w *worker) inNamespaces(ctx context.Context, ids []registry.ID) (wanted []registry.ID) {
	const atOnce = 16
	if len(w.flags.namespaces) == 0 {
		return ids
	}
	unwanted := make([]bool, len(ids))
	var loads errgroup.Group
	loads.SetLimit(atOnce)
	for i, id := range ids {
		if w.monitor(id.String()) != nil { // its follower asks Wants at each poll
			continue
		}
		loads.Go(func() error {
			r, _, err := pipeline.New(w.servers.Open(id, nil), w.catalog, pipeline.Options{}).Load(ctx)
			unwanted[i] = err == nil && !w.Wants(id.String(), r)
			return nil
		})
	}
	_ = loads.Wait() // none fails
	for i, id := range ids {
		if !unwanted[i] {
			wanted = append(wanted, id)
		}
	}
	return wanted
}

// Wants implements fleet.Syncs.
func (w *worker) Wants(id string, r record.Record) bool {
	if len(w.flags.namespaces) == 0 || slices.Contains(w.named, id) {
		return true
	}
	name, err := dotted.Parse(r.Definition.Table)
	return err != nil || slices.Contains(w.flags.namespaces, name[:len(name)-1].String())
}

// listSome is list for a command that runs once, to which finding nothing is a mistake.
func (w *worker) listSome(ctx context.Context) ([]string, error) {
	ids, err := w.list(ctx)
	if len(ids) == 0 && err == nil {
		err = sink.ErrNoSync.Errorf("--all found none. It looks in the servers whose addresses are set, such as OPENSEARCH_URL, " +
			"POSTGRESQL_URL and KAFKA_BROKERS, and under each --files. With --namespace, it keeps to the tables there.")
	}
	return ids, err
}

// Open implements fleet.Syncs.
func (w *worker) Open(text string) (*lease.Driver, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if m := w.open[text]; m != nil {
		return m.driver, nil
	}
	id, err := registry.Parse(text)
	if err != nil {
		return nil, err
	}
	m, options := &monitor{bar: w.bar}, w.options
	options.Observer, options.ObserverOf = m, w.observer
	m.driver = lease.New(pipeline.New(w.servers.Open(id, w.flags.local), w.catalog, options))
	w.open[text] = m
	return m.driver, nil
}

// Polled implements fleet.Syncs.
func (w *worker) Polled(id string, err error) {
	if m := w.monitor(id); m != nil {
		m.polled(err == nil)
	}
}

// Close implements fleet.Syncs.
func (w *worker) Close(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if m := w.open[id]; m != nil {
		m.driver.Forget()
		delete(w.open, id)
	}
}

func (w *worker) monitor(id string) *monitor {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.open[id]
}

func (w *worker) observer(id string) pipeline.Observer {
	if m := w.monitor(id); m != nil {
		return m
	}
	return nil
}

func (w *worker) monitors() []*monitor {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.open))
}
