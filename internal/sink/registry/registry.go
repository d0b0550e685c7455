// Package registry lists the kinds of sink, and finds the one that a sync's id names.
package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/file"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/kafka"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/opensearch"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/postgresql"
	"github.com/lakeform/terraform-provider-iceberg/internal/storage"
)

// Kinds are all the kinds of sink.
var Kinds = []*sink.Kind{
	&file.Kind,
	&kafka.Kind,
	&opensearch.Kind,
	&postgresql.Kind,
}

// ErrID is text that is not a sync's id.
const ErrID fault.Kind = "Invalid sync id"

// ID is a sync's id.
type ID struct {
	Kind    *sink.Kind
	Address string
}

func (id ID) String() string { return id.Kind.Name + ":" + id.Address }

// Parse checks an id, and gives its address the one spelling that it has in state and logs.
func Parse(text string) (ID, error) {
	var forms []string
	for _, kind := range Kinds {
		if address, ok := strings.CutPrefix(text, kind.Name+":"); ok {
			parsed, err := kind.Address.Parse(address)
			return ID{kind, fmt.Sprint(parsed)}, err
		}
		forms = append(forms, kind.Name+":"+strings.ToUpper(kind.Address.Name))
	}
	return ID{}, ErrID.Errorf("%q names no sink. Give the id of an iceberg_changelog_sync, which is one of %s.",
		text, strings.Join(forms, ", "))
}

// Servers reaches the sinks of every kind.
type Servers map[*sink.Kind]sink.Server

// Connect returns without connecting. Settings are by the name of their kind.
func Connect(settings map[string]sink.Settings, files func(context.Context) (storage.Objects, error)) Servers {
	servers := Servers{}
	for _, kind := range Kinds {
		servers[kind] = kind.Connect(sink.Environment{Settings: settings[kind.Name], Storage: files})
	}
	return servers
}

// Open returns an id's sink without connecting.
func (s Servers) Open(id ID, local sink.Options) sink.Sink { return s[id.Kind].Open(id.Address, local) }

// List finds every sync. If one server fails, it returns the others' syncs with the error.
func (s Servers) List(ctx context.Context) (ids []ID, err error) {
	for _, kind := range Kinds {
		addresses, failure := s[kind].List(ctx)
		slices.Sort(addresses)
		for _, address := range slices.Compact(addresses) {
			ids = append(ids, ID{kind, address})
		}
		err = errors.Join(err, failure)
	}
	return ids, err
}
