// Package opensearch is the sink that keeps an OpenSearch index equal to a table. It is
// the only package that imports the OpenSearch client.
//
// The user's index name is an alias of the present generation, NAME-sync-GENERATION.
// Writers go through a hidden alias of their own fence, and demand that it is an alias:
// so removing it stops them, and no write can make an index.
package opensearch

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// records is the alias of the hidden index that holds a cluster's sync records.
const records = ".iceberg-sync"

var (
	_ sink.Preparer   = (*Sink)(nil)
	_ sink.Judge      = (*Sink)(nil)
	_ sink.Retractor  = (*Sink)(nil)
	_ sink.Advisor    = (*Sink)(nil)
	_ sink.Validator  = (*Sink)(nil)
	_ sink.KeyCounter = (*Sink)(nil)
	_ sink.Tallier    = (*writer)(nil)
	_ sink.Reporter   = (*Sink)(nil)
)

// reorder is how long an index is sure to remember a delete's version. An event that
// follows a newer one by more than this could revive a document.
const reorder = 5 * time.Minute

// Sink is one alias and its indexes.
type Sink struct {
	client *client
	alias  string
	// deadLetters is nil if a refused document stops the batch.
	deadLetters *deadLetters
	// conflicts are events that the index already had, or had a newer form of.
	conflicts, setAside atomic.Int64
}

func parseIndex(name string) (string, error) {
	const longest, forbidden = 200, `\/*?"<>|,#:`
	var rule string
	switch {
	case name == "" || len(name) > longest || !utf8.ValidString(name):
		rule = fmt.Sprintf("have 1 to %d bytes of UTF-8", longest)
	case name != strings.ToLower(name):
		rule = "be in lower case"
	case strings.ContainsAny(name[:1], "-_+."):
		rule = "not start with -, _, + or a dot"
	case strings.ContainsAny(name, forbidden) ||
		strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		rule = "have no space and none of " + forbidden
	default:
		return name, nil
	}
	return "", sink.ErrInvalid.Errorf("%q can't name an index: it must %s.", name, rule).At("opensearch")
}

// ID implements sink.Sink.
func (s *Sink) ID() string { return Kind.Name + ":" + s.alias }

// Traits implements sink.Sink.
func (*Sink) Traits() sink.Traits { return Kind.Traits }

// Counters implements sink.Reporter.
func (s *Sink) Counters() []sink.Counter {
	return []sink.Counter{
		{Name: "conflicts_total", Help: "Events that OpenSearch already had, or had a newer form of.", Value: s.conflicts.Load()},
		{Name: "retries_total", Help: "Requests to OpenSearch that were repeated.", Value: s.client.retries.Load()},
		{Name: "dead_letters_total", Help: "Documents sent to the dead-letter file.", Value: s.setAside.Load()},
	}
}

// segment escapes a name, which has no space, for a path.
func segment(name string) string { return "/" + url.QueryEscape(name) }

func (s *Sink) recordPath() string { return "/" + records + "/_doc" + segment(s.alias) }

// document is the reply to a read or write of one document.
type document struct {
	Found  *bool           `json:"found"`
	SeqNo  *int64          `json:"_seq_no"`
	Term   int64           `json:"_primary_term"`
	Source json.RawMessage `json:"_source"`
}

func (d document) revision() sink.Revision {
	return sink.Revision(fmt.Sprintf("if_seq_no=%d&if_primary_term=%d", *d.SeqNo, d.Term))
}

// Load implements sink.Sink. A record is missing only if OpenSearch's own reply says so, since a proxy can send a 404 too.
func (s *Sink) Load(ctx context.Context) ([]byte, sink.Revision, error) {
	r, err := s.client.call(ctx, http.MethodGet, s.recordPath()+"?preference=_primary", nil)
	if err != nil {
		return nil, "", err
	}
	var d document
	err = json.Unmarshal(r.body, &d)
	switch {
	case r.problem.Type == noIndex || (err == nil && d.Found != nil && !*d.Found):
		return nil, "", sink.ErrNoSync.Errorf("OpenSearch at %s has no sync into %q. "+
			"Check the address, or apply an iceberg_changelog_sync that names the index.",
			s.client.address, s.alias)
	case err != nil || !r.ok() || d.SeqNo == nil:
		return nil, "", s.client.unexpected("reading the sync's record", r)
	}
	return d.Source, d.revision(), nil
}

// Store implements sink.Sink.
func (s *Sink) Store(ctx context.Context, record []byte, at sink.Revision) (sink.Revision, error) {
	condition := string(at)
	if at == "" {
		condition = "op_type=create"
	}
	for mayCreate := at == ""; ; mayCreate = false {
		r, err := s.client.send(ctx, newPacing(), http.MethodPut, s.recordPath()+"?require_alias=true&"+condition, record)
		if err != nil {
			return "", err
		}
		var d document
		switch {
		case r.ok() && json.Unmarshal(r.body, &d) == nil && d.SeqNo != nil:
			return d.revision(), nil
		case r.status == http.StatusConflict || (r.problem.Type == noIndex && at != ""):
			return "", sink.ErrConflict
		case r.problem.Type != noIndex || !mayCreate:
			return "", s.client.unexpected("writing the sync's record", r)
		}
		if err := s.createIndex(ctx, records+"-1", object{
			"aliases":  object{records: object{"is_hidden": true}},
			"settings": object{"hidden": true, "number_of_shards": 1, "auto_expand_replicas": "0-2"},
			"mappings": object{"dynamic": false},
		}); err != nil {
			return "", err
		}
	}
}

// Drop implements sink.Sink. The record goes last, so that it can be tried again.
func (s *Sink) Drop(ctx context.Context) error {
	found, err := s.listIndexes(ctx)
	if err != nil {
		return err
	}
	paths := []string{}
	for generation := range found.own {
		paths = append(paths, segment(s.index(generation)))
	}
	for _, path := range append(paths, s.recordPath()) {
		r, err := s.client.call(ctx, http.MethodDelete, path, nil)
		if err != nil {
			return err
		}
		if !r.ok() && r.status != http.StatusNotFound {
			return s.client.unexpected("deleting "+path[1:], r)
		}
	}
	return nil
}
