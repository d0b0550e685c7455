package publish

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/google/uuid"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
)

// newPath names a new file in the folder that a property gives, or else in one of the table's own.
// A location only looks like a URL, so nothing in it is escaped.
func (s *stage) newPath(folder, name string) string {
	own := strings.TrimRight(s.table.Location(), "/") + "/" + folder
	return strings.TrimRight(cmp.Or(s.table.Properties()["write."+folder+".path"], own), "/") + "/" + name
}

func (s *stage) store(ctx context.Context) (icebergio.WriteFileIO, error) {
	store, err := s.table.FS(ctx)
	if err != nil {
		return nil, err
	}
	writable, ok := store.(icebergio.WriteFileIO)
	if !ok {
		return nil, errors.New("the table's storage is read-only")
	}
	return writable, nil
}

func altered(path string) error {
	return ErrAltered.Errorf("The storage gave back other bytes for %s than were written to it, so the table was not changed. "+
		"Check the storage's settings, and any proxy in front of it.", path)
}

// writeStaged writes the files that are in memory.
func (s *stage) writeStaged(ctx context.Context) error {
	store, err := s.store(ctx)
	if err != nil {
		return err
	}
	return parallel.Each(ctx, slices.Collect(maps.Keys(s.files.Staged)), func(_ context.Context, path string) error {
		s.cache.written.Store(path, nil)
		if err := store.WriteFile(path, s.files.Staged[path]); err != nil {
			return fmt.Errorf("writing %s: %w", path, err)
		}
		// A store or a proxy that alters an upload would leave the branch unreadable.
		stored, err := overlay{IO: store}.ReadFile(path)
		if err != nil {
			return fmt.Errorf("reading back %s: %w", path, err)
		}
		if !bytes.Equal(stored, s.files.Staged[path]) {
			return altered(path)
		}
		return nil
	})
}

// create starts a file in the table's data folder. End it with seal.
func (s *stage) create(ctx context.Context, suffix string) (path string, _ io.WriteCloser, err error) {
	store, err := s.store(ctx)
	if err != nil {
		return "", nil, err
	}
	path = s.newPath("data", uuid.NewString()+suffix)
	s.cache.written.Store(path, nil)
	to, err := store.Create(path)
	if err != nil {
		return "", nil, fmt.Errorf("writing %s: %w", path, err)
	}
	return path, to, nil
}

// seal makes a file durable, and checks that its end is where it should be. failure is that of writing it.
func (s *stage) seal(ctx context.Context, to io.WriteCloser, f manifest.File, failure error) error {
	const magic = "PAR1"
	if local, ok := to.(interface{ Sync() error }); ok && failure == nil {
		failure = local.Sync()
	}
	if err := cmp.Or(failure, to.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", f.Path, err)
	}
	store, err := s.store(ctx)
	if err != nil {
		return err
	}
	stored, err := store.Open(f.Path)
	if err != nil {
		return fmt.Errorf("reading back %s: %w", f.Path, err)
	}
	defer stored.Close()
	end := make([]byte, len(magic)+1)
	n, err := stored.ReadAt(end, f.Size-int64(len(magic)))
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading back %s: %w", f.Path, err)
	}
	if string(end[:n]) != magic {
		return altered(f.Path)
	}
	return nil
}
