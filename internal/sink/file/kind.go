package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// PrefixSetting names the setting that says where to look for syncs.
const PrefixSetting = "files"

// Kind is the sink of event files.
var Kind = sink.Kind{
	Name:        "file",
	Description: "Sync into files of events, whose names sort in the order in which to apply them.",
	Traits: sink.Traits{
		Log: true, Rebuild: "compares the folder's events with the table, and appends those that make a replay give the table again. " +
			"No file is changed",
	},
	Address: sink.Attribute{
		Name:        "path",
		Description: "A local folder, or a prefix on S3, GCS or Azure such as `s3://feeds/orders`. It must hold no other event files.",
		Parse:       func(text string) (any, error) { return parsePath(text) },
	},
	Options: []sink.Attribute{{
		Name: sink.FormatOption,
		Description: "`ndjson` (the default), `parquet`, or `debezium` for lines in Debezium's envelope. " +
			"A folder keeps the format that it began with.",
		Parse: func(text string) (any, error) { return formatOf(sink.Options{sink.FormatOption: text}) },
	}, sink.RestateAttribute},
	Settings: []sink.Attribute{{
		Name: PrefixSetting, Repeated: true, Flag: "files",
		Usage:       "with --all, look for syncs in and below this folder or `PREFIX`; may be repeated",
		Description: "Local folders, or prefixes such as `s3://feeds`, in and below which to look for syncs into files.",
	}},
	Connect: func(environment sink.Environment) sink.Server { return &server{Environment: environment} },
}

var objectSchemes = []string{"s3", "s3a", "s3n", "gs", "abfs", "abfss", "wasb", "wasbs"}

// parsePath returns an absolute path, or a location with no slash at its end.
func parsePath(path string) (string, error) {
	scheme, rest, remote := strings.Cut(path, "://")
	rest = strings.TrimRight(rest, "/")
	switch {
	case path == "" || strings.ContainsRune(path, 0) || remote && (rest == "" || !slices.Contains(objectSchemes, scheme)):
		return "", sink.ErrInvalid.Errorf(`%q is not a folder. `+
			`Give a path such as "out/orders", or a location that starts with s3://, gs:// or abfss://.`, path).At("file")
	case strings.HasPrefix(path, "~"):
		return "", sink.ErrInvalid.Errorf(`%q starts with ~, which only a shell expands. In Terraform, write pathexpand(%[1]q).`, path).At("file")
	case remote:
		return scheme + "://" + rest, nil
	default:
		return filepath.Abs(path)
	}
}

type server struct {
	sink.Environment
	// known holds the paths that had a sync when they were listed, which saves looking into them again.
	known sync.Map
}

func (s *server) folder(path string) folder {
	if strings.Contains(path, "://") {
		return objects{path, s.Storage}
	}
	return local(path)
}

func (s *server) Open(path string, _ sink.Options) sink.Sink {
	return &Sink{path: path, folder: s.folder(path)}
}

func (s *server) List(ctx context.Context) (paths []string, err error) {
	var next []string
	var missing error
	for _, prefix := range s.Settings[PrefixSetting] {
		path, err := parsePath(prefix)
		if err != nil {
			return nil, err
		}
		if _, isLocal := s.folder(path).(local); isLocal {
			if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
				missing = sink.ErrInvalid.Errorf("There is no folder %s to look for syncs in. Check the path, or create the folder.", path)
			}
		}
		next = append(next, path)
	}
	for ; len(next) > 0; next = next[1:] {
		path := next[0]
		if _, known := s.known.Load(path); known {
			paths = append(paths, path)
			continue
		}
		_, below, err := s.folder(path).list(ctx, "")
		if err != nil {
			return paths, err
		}
		if slices.Contains(below, stateFolder) {
			s.known.Store(path, true)
			paths = append(paths, path)
			continue
		}
		for _, name := range below {
			next = append(next, s.folder(path).location(name))
		}
	}
	return paths, missing
}
