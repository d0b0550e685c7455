package opensearch

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

const (
	pageSize      = 1000
	scrollTimeout = "5m"
)

type hit struct {
	ID      string          `json:"_id"`
	Version int64           `json:"_version"`
	Source  json.RawMessage `json:"_source"`
}

type page struct {
	ScrollID string `json:"_scroll_id"`
	Hits     struct {
		Total struct{ Value int64 }
		Hits  []hit
	}
}

// Scan implements sink.Sink.
func (s *Sink) Scan(ctx context.Context, target sink.Target, visit func(sink.Held) error) (bool, error) {
	if err := s.refresh(ctx, target); err != nil {
		return false, err
	}
	return true, s.client.scroll(ctx, s.index(target.Generation), object{"version": true}, func(h hit) error {
		return visit(sink.Held{Op: changelog.Insert, Keyed: target.Keyed(), ID: h.ID, Version: h.Version, Row: h.Source, Ref: h.ID})
	})
}

// CountKeys implements sink.KeyCounter.
func (s *Sink) CountKeys(ctx context.Context, target sink.Target) (int64, error) {
	if err := s.refresh(ctx, target); err != nil {
		return 0, err
	}
	p, err := s.client.page(ctx, segment(s.index(target.Generation))+"/_search?allow_partial_search_results=false",
		object{"size": 0, "track_total_hits": true})
	return p.Hits.Total.Value, err
}

// scroll visits every document of an index.
func (c *client) scroll(ctx context.Context, index string, search object, visit func(hit) error) error {
	search["size"], search["sort"], search["track_total_hits"] = pageSize, "_doc", true
	p, err := c.page(ctx, segment(index)+"/_search?allow_partial_search_results=false&scroll="+scrollTimeout, search)
	if err != nil {
		return err
	}
	scroll, left := p.ScrollID, p.Hits.Total.Value
	defer func() { // it expires by itself otherwise
		_, _ = c.call(ctx, http.MethodDelete, "/_search/scroll", object{"scroll_id": scroll})
	}()
	for len(p.Hits.Hits) > 0 {
		for _, h := range p.Hits.Hits {
			if err := visit(h); err != nil {
				return err
			}
		}
		left -= int64(len(p.Hits.Hits))
		if left <= 0 {
			break
		}
		p, err = c.page(ctx, "/_search/scroll", object{"scroll": scrollTimeout, "scroll_id": scroll})
		if err != nil {
			return err
		}
		scroll = p.ScrollID
	}
	if left != 0 { // a page's reply was lost, or a shard failed
		return sink.ErrUnavailable.Errorf("OpenSearch left %d documents of %s out of its listing. Try again.", left, index)
	}
	return nil
}

func (c *client) page(ctx context.Context, path string, body object) (p page, err error) {
	r, err := c.call(ctx, http.MethodPost, path, body)
	if err == nil && (!r.ok() || json.Unmarshal(r.body, &p) != nil) {
		err = c.unexpected("listing documents", r)
	}
	return p, err
}
