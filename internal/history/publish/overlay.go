package publish

import (
	"cmp"
	"io"
	"testing/fstest"

	icebergio "github.com/apache/iceberg-go/io"
)

// overlay is a table's storage, with the files of a stage on top.
type overlay struct {
	icebergio.IO
	files map[string][]byte
	// aliases are other names for stored files.
	aliases map[string]string
}

func (o overlay) Open(path string) (icebergio.File, error) {
	data, staged := o.files[path]
	if !staged {
		return o.IO.Open(cmp.Or(o.aliases[path], path))
	}
	file, err := fstest.MapFS{"staged": {Data: data}}.Open("staged")
	if err != nil {
		return nil, err
	}
	return file.(icebergio.File), nil
}

func (o overlay) ReadFile(path string) ([]byte, error) {
	if data, staged := o.files[path]; staged {
		return data, nil
	}
	path = cmp.Or(o.aliases[path], path)
	if whole, ok := o.IO.(icebergio.ReadFileIO); ok {
		return whole.ReadFile(path)
	}
	file, err := o.IO.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}
