package file

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// local is a folder on a file system.
type local string

func (l local) location(name string) string {
	return filepath.Join(string(l), filepath.FromSlash(name))
}

func (l local) make(context.Context) error {
	if err := os.MkdirAll(l.location(stateFolder), 0o777); err != nil {
		return err
	}
	return errors.Join(syncFolder(string(l)), syncFolder(filepath.Dir(string(l))))
}

func (l local) list(_ context.Context, below string) (files, folders []string, err error) {
	entries, err := os.ReadDir(l.location(below))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil, nil
	case errors.Is(err, syscall.ENOTDIR):
		return nil, nil, sink.ErrForeign.Errorf("%s is a file. Give the path of a folder.", string(l)).At("file")
	}
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, entry.Name())
		} else {
			files = append(files, entry.Name())
		}
	}
	return files, folders, err
}

func (l local) read(_ context.Context, name string) ([]byte, error) {
	return os.ReadFile(l.location(name))
}

func (l local) open(_ context.Context, name string) (source, error) {
	file, err := os.Open(l.location(name))
	if err != nil {
		return nil, err
	}
	return &localSource{File: file}, nil
}

// localSource is read once. A large one gives its pages back on the way, so a scan reuses a few, and pushes out no other file's.
type localSource struct {
	*os.File
	done int64
}

func (s *localSource) Read(data []byte) (int, error) {
	n, err := s.File.Read(data)
	s.done += int64(n)
	if s.done > blockSize {
		evict(s.File, s.done)
	}
	return n, err
}

// writeNew links a finished file to the name, since a link fails if the name is taken.
func (l local) writeNew(_ context.Context, name string, data []byte) error {
	draft, err := createNew(l.location(stateFolder + "/_" + rand.Text() + draftSuffix))
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), l.location(name)); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(l.location(name)))
}

func (l local) create(_ context.Context, name string) (upload, error) {
	file, err := createNew(l.location(name))
	if err != nil {
		return nil, err
	}
	return newLocalUpload(file), nil
}

func (l local) move(_ context.Context, from, to string) error {
	if err := os.Rename(l.location(from), l.location(to)); err != nil {
		return err
	}
	return syncFolder(string(l))
}

func (l local) remove(_ context.Context, name string) error {
	if info, err := os.Lstat(l.location(name)); name == "" && (err != nil || !info.IsDir()) {
		return nil //nolint:nilerr // a link to the folder is the user's own
	}
	if err := os.Remove(l.location(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func createNew(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" { // it can't, and journals names itself
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
