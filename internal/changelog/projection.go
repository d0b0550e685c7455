package changelog

import (
	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
)

// projection is some fields to read, and the columns in them to hash.
type projection struct {
	fields  []iceberg.NestedField
	columns []rowhash.Column
	// isKey means that the hashes are those of the shape's key.
	isKey bool
}

// add reads one more field, if it is among fields or in their structs.
func (p *projection) add(fields []iceberg.NestedField, id int) bool {
	top, depth, found := datafile.Narrow(fields, id)
	if found {
		p.columns = append(p.columns, rowhash.Column{Indexes: append([]int{len(p.fields)}, make([]int, depth)...)})
		p.fields = append(p.fields, top)
	}
	return found
}

func (p *projection) hash(batch datafile.Batch) []rowhash.Hash { return hash(batch, p.columns) }

// hash returns hashes that last as long as the batch does.
func hash(batch datafile.Batch, columns []rowhash.Column) []rowhash.Hash {
	return pool.Lend(batch.Loan, rowhash.Rows(batch.Columns, columns, len(batch.Positions)))
}
