package opensearch

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// aliasGuard always fails with a conflict. OpenSearch applies require_alias to index
// actions only, so a request of nothing but deletes would create a missing index.
const aliasGuard = `{"index":{"_id":"-","if_seq_no":9223372036854775806,"if_primary_term":9223372036854775806}}` + "\n{}\n"

// bulk is the body of one request.
type bulk struct {
	body  []byte
	items []item
}

// item locates one action in a body. A delete has no row.
type item struct {
	idStart, idEnd, rowStart, rowEnd int
	version                          int64
	op                               changelog.Op
}

func (b *bulk) id(it item) []byte  { return b.body[it.idStart:it.idEnd] }
func (b *bulk) row(it item) []byte { return b.body[it.rowStart:it.rowEnd] }

// add appends an action. A delete's row is empty.
func (b *bulk) add(op changelog.Op, id []byte, version int64, row []byte) {
	action := `{"index":{"version_type":"external","_id":`
	if op == changelog.Delete { // a repeated delete succeeds, and so is remembered afresh
		action = `{"delete":{"version_type":"external_gte","_id":`
	}
	body := b.body
	body = append(body, action...)
	it := item{idStart: len(body), idEnd: len(body) + len(id), version: version, op: op}
	body = append(append(body, id...), `,"version":`...)
	body = append(strconv.AppendInt(body, version, 10), "}}\n"...)
	if len(row) > 0 {
		it.rowStart, it.rowEnd = len(body), len(body)+len(row)
		body = append(append(body, row...), '\n')
	}
	b.body, b.items = body, append(b.items, it)
}

func (b *bulk) of(items []item) *bulk {
	part := &bulk{}
	for _, it := range items {
		part.add(it.op, b.id(it), it.version, b.row(it))
	}
	return part
}

// created counts the inserts that made a document, by a reply that has only statuses.
func (b *bulk) created(reply []byte) (count int64) {
	for _, it := range b.items {
		_, reply, _ = bytes.Cut(reply, []byte(`"status":`))
		if it.op == changelog.Insert && bytes.HasPrefix(reply, []byte("201")) {
			count++
		}
	}
	return count
}

// outcome is the answer to one action.
type outcome struct {
	Status int
	Error  *problem
}

// deliver sends a bulk until every action of it has succeeded, or met a newer version.
func (w *writer) deliver(pace *pacing, b *bulk) error {
	for len(b.items) > 0 {
		outcomes, err := w.post(pace, b)
		if errors.Is(err, errTooLarge) {
			half := len(b.items) / 2
			if err := w.deliver(pace, b.of(b.items[:half])); err != nil {
				return err
			}
			b = b.of(b.items[half:])
			continue
		} else if err != nil {
			return err
		}
		var busy *problem
		b, busy, err = w.settle(b, outcomes)
		if err == nil && busy != nil {
			err = w.sink.client.wait(w.ctx, pace, 0, errors.New(busy.String()))
		}
		if err != nil {
			return err
		}
	}
	if time.Since(pace.started) > reorder { // only a paused process gets here
		return sink.ErrUnavailable.Errorf("A bulk request took so long that it may have overtaken a delete. The next run repeats the batch.")
	}
	return nil
}

var errTooLarge = errors.New("the request is too large")

// post returns each action's outcome, or none if all went well.
func (w *writer) post(pace *pacing, b *bulk) ([]outcome, error) {
	s := w.sink
	body, guarded := b.body, !slices.ContainsFunc(b.items, func(it item) bool { return it.rowEnd > 0 })
	if guarded {
		body = append(body, aliasGuard...)
	}
	path := segment(s.writeAlias(w.target)) + "/_bulk?require_alias=true&filter_path=errors,items.*.status,items.*.error"
	r, err := s.client.send(w.ctx, pace, http.MethodPost, path, body)
	switch {
	case err != nil:
		return nil, err
	case r.ok() && bytes.HasPrefix(r.body, []byte(`{"errors":false`)):
		w.tally.created.Add(b.created(r.body))
		return nil, nil
	case r.status == http.StatusRequestEntityTooLarge && len(b.items) > 1:
		return nil, errTooLarge
	case r.status == http.StatusRequestEntityTooLarge:
		return []outcome{
			{http.StatusBadRequest, &problem{Type: "request_too_large", Reason: "the document is over the cluster's limit for a request"}},
		}, nil
	}
	var answer struct {
		Items []struct{ Index, Delete outcome }
	}
	if !r.ok() || json.Unmarshal(r.body, &answer) != nil || len(answer.Items) < len(b.items) {
		return nil, s.client.unexpected("a bulk request", r)
	}
	outcomes := make([]outcome, len(b.items))
	for i := range outcomes {
		outcomes[i] = answer.Items[i].Index
		if outcomes[i].Status == 0 {
			outcomes[i] = answer.Items[i].Delete
		}
	}
	return outcomes, nil
}

// settle returns what must be sent next, and why to pause first.
func (w *writer) settle(b *bulk, outcomes []outcome) (next *bulk, busy *problem, err error) {
	s, next := w.sink, &bulk{}
	var refused []deadLetter
	for i, o := range outcomes {
		switch it := b.items[i]; {
		case o.Status == http.StatusCreated && it.op == changelog.Insert:
			w.tally.created.Add(1)
		case o.Error == nil:
		case o.Status == http.StatusConflict:
			s.conflicts.Add(1)
		case transient(o.Status):
			next.add(it.op, b.id(it), it.version, b.row(it))
			busy = o.Error
		case o.Error.Type == noIndex:
			return nil, nil, s.gone()
		case o.Status != http.StatusBadRequest || o.Error.Type == "index_closed_exception" || it.rowEnd == 0:
			return nil, nil, sink.ErrUnavailable.Errorf("%q takes no writes: %s. Mend that, and run the sync again.", s.alias, o.Error)
		case s.deadLetters == nil:
			return nil, nil, sink.ErrRefused.Errorf("OpenSearch refused document %s of %q: %s. The checkpoint has not moved. "+
				"Correct the row, change mappings or fields, "+
				"or set opensearch.dead_letter_file (the worker's --dead-letter-file) to go on without it.", b.id(it), s.alias, o.Error)
		default:
			refused = append(refused, deadLetter{s.ID(), b.id(it), it.version, o.Error.String(), b.row(it)})
			next.add(changelog.Delete, b.id(it), it.version, nil) // so that its old contents are not taken for current
		}
	}
	if len(refused) > 0 {
		w.tally.setAside.Store(true)
		err = s.deadLetters.append(refused)
		s.setAside.Add(int64(len(refused)))
	}
	return next, busy, err
}
