// Package storage reads and writes a table's files, on local disk, S3, GCS and Azure.
// It shares clients between tables and renews vended credentials.
package storage

import (
	"context"
	"io"

	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/scratch"
)

var (
	_ iceio.ReadFileIO  = FS{}
	_ iceio.WriteFileIO = FS{}
)

// FS reaches any location that a table names. It can't list on purpose: tables may
// share a folder after a rename, so a purge must delete only what its table refers to.
type FS struct {
	ctx    context.Context // the library's file interface takes none
	access *Access
}

// FS returns the files for the life of ctx. It does no work.
func (a *Access) FS(ctx context.Context) FS { return FS{ctx, a} }

// ForTable is FS in the form that a table holds.
func (a *Access) ForTable() table.FSysF {
	return func(ctx context.Context) (iceio.IO, error) { return a.FS(ctx), nil }
}

// Open opens a file. An object is first asked for by the first read.
func (f FS) Open(location string) (iceio.File, error) {
	if path, ok := LocalPath(location); ok {
		return openLocal(path)
	}
	return &object{files: f, location: location}, nil
}

// ReadFile reads a whole file, with one request.
func (f FS) ReadFile(location string) (data []byte, err error) {
	if path, ok := LocalPath(location); ok {
		return readLocal(path)
	}
	err = f.read(location, 0, -1, func(whole io.Reader, size int64) (err error) {
		if size <= 0 { // the store did not say
			data, err = io.ReadAll(whole)
			return err
		}
		data = make([]byte, size)
		_, err = io.ReadFull(whole, data)
		return err
	})
	return data, err
}

// WriteFile writes a whole file durably.
func (f FS) WriteFile(location string, data []byte) error {
	if path, ok := LocalPath(location); ok {
		return writeLocal(path, data)
	}
	return f.write(location, whole(data), false)
}

// Create starts a file, which is complete when it is closed.
func (f FS) Create(location string) (iceio.FileWriter, error) {
	if path, ok := LocalPath(location); ok {
		return createLocal(path)
	}
	return &upload{files: f, location: location, disk: scratch.New("")}, nil
}

// Remove deletes a file.
func (f FS) Remove(location string) error {
	if path, ok := LocalPath(location); ok {
		return removeLocal(path)
	}
	return f.request("delete", location, func(ctx context.Context, a attempt) error { return a.bucket.remove(ctx, a.key) })
}
