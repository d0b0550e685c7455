package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/debezium"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/eventjson"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// ErrDamaged is a file of events that can't be read.
const ErrDamaged fault.Kind = "Damaged event file"

var ops = eventjson.Ops

// format is one way to put events in a file.
type format interface {
	suffix() string
	check(s *shape.Shape) error
	encoder(s *shape.Shape, out io.Writer) (encoder, error)
	scan(ctx context.Context, file source, part int64, visit func(sink.Held) error) error
	retract(ctx context.Context, r retraction) ([]sink.Receipt, error)
}

// encoder writes events to its output. After end, what it writes begins a new file.
type encoder interface {
	Encode(chunk *changelog.Chunk) func() error
	end() error
}

func formatOf(options sink.Options) (format, error) {
	switch name := options[sink.FormatOption]; name {
	case "", "ndjson":
		return ndjson{}, nil
	case debezium.Name:
		return ndjson{debezium: true}, nil
	case "parquet":
		return parquetEvents{}, nil
	default:
		return nil, sink.ErrInvalid.Errorf(`%q is not a format. Write "ndjson", "parquet" or "debezium".`, name).At("file")
	}
}

// Scan implements sink.Sink. Each event says for itself whether it has a key.
func (s *Sink) Scan(ctx context.Context, target sink.Target, visit func(sink.Held) error) (whole bool, err error) {
	whole = true
	err = s.ScanRemaining(ctx, target, visit, func() { whole = false })
	return whole, err
}

// ScanRemaining is Scan, and calls gap in the place of each file that is gone.
func (s *Sink) ScanRemaining(ctx context.Context, target sink.Target, visit func(sink.Held) error, gap func()) error {
	l, err := ledgerOf(target)
	if err != nil {
		return err
	}
	names, _, err := s.folder.list(ctx, "") // it saves a request for each file that is long gone
	for number := int64(1); err == nil && number <= l.Parts; number++ {
		err = fs.ErrNotExist
		if _, listed := slices.BinarySearch(names, l.part(number)); listed {
			err = s.readPart(ctx, l.part(number), func(file source) error { return l.scan(ctx, file, number, visit) })
		}
		if errors.Is(err, fs.ErrNotExist) {
			gap()
			err = nil
		}
	}
	return err
}

// damage is what is wrong with the content of a file.
type damage struct{ error }

func (s *Sink) readPart(ctx context.Context, name string, read func(source) error) error {
	file, err := s.folder.open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	err = read(file)
	if cause, damaged := errors.AsType[damage](err); damaged {
		return ErrDamaged.Errorf("%s can't be read: %w. Restore the file; or remove it, and run `verify --repair --all-files`.",
			s.folder.location(name), cause.error)
	}
	return err
}

// retraction is one call of Retract.
type retraction struct {
	sink   *Sink
	target sink.Target
	stamp  changelog.Stamp
	each   func(visit func(sink.Held) error) error
}

// Retract implements sink.Retractor.
func (s *Sink) Retract(
	ctx context.Context, target sink.Target, stamp changelog.Stamp, each func(visit func(sink.Held) error) error,
) ([]sink.Receipt, error) {
	f, err := formatOf(target.Options)
	if err != nil {
		return nil, err
	}
	return f.retract(ctx, retraction{s, target, stamp, each})
}
