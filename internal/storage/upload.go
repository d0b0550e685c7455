package storage

import (
	"bytes"
	"cmp"
	"io"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/scratch"
)

// upload is a new object. It is sent when it is closed, so that a failed request can be made
// again. Until then a large one waits on disk.
type upload struct {
	files    FS
	location string
	closed   bool
	// failure keeps an object with a gap from being sent.
	failure error

	// The first spilled bytes are on disk, and the rest in tail.
	disk    *scratch.File
	spilled int64
	tail    []byte
}

func (u *upload) Write(data []byte) (int, error) {
	const mostInMemory = 4 << 20
	if len(u.tail)+len(data) <= mostInMemory {
		u.tail = append(u.tail, data...)
		return len(data), nil
	}
	return len(data), u.spill(data)
}

func (u *upload) ReadFrom(from io.Reader) (int64, error) {
	return io.Copy(struct{ io.Writer }{u}, from)
}

// spill puts the tail on disk, and then more.
func (u *upload) spill(more []byte) error {
	for _, data := range [][]byte{u.tail, more} {
		if _, err := u.disk.WriteAt(data, u.spilled); err != nil {
			u.failure = err
			return err
		}
		u.spilled += int64(len(data))
	}
	u.tail = u.tail[:0]
	return nil
}

func (u *upload) Close() error {
	if u.closed {
		return nil
	}
	u.closed = true
	defer u.disk.Close()
	switch {
	case u.failure != nil || u.files.ctx.Err() != nil:
		return cmp.Or(u.failure, u.files.ctx.Err())
	case u.spilled == 0:
		return u.files.write(u.location, whole(u.tail), false)
	}
	if err := u.spill(nil); err != nil {
		return err
	}
	return u.files.write(u.location, io.NewSectionReader(u.disk, 0, u.spilled), false)
}

func whole(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}
