package scan_test

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

func TestValuesNeverRuleOutAFileThatHasOne(t *testing.T) {
	long := func(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }
	for _, batches := range []int{3, 300} { // the second passes the limit of exact values
		random, given := rand.New(rand.NewPCG(1, 0)), map[int64]bool{}
		column := &scan.ColumnValues{Field: iceberg.NestedField{ID: 1, Type: iceberg.PrimitiveTypes.Int64}}
		for range batches {
			start, values := random.Int64N(2_000_000)-1_000_000, make([][]byte, 300)
			for i := range values {
				n := start + random.Int64N(3000)
				values[i], given[n] = long(n), true
			}
			column.Add(values)
		}
		column.Seal()
		ruledOut := 0
		for n := int32(-1_000_000); n < 1_000_000; n += 7 {
			bound := binary.LittleEndian.AppendUint32(nil, uint32(n)) // from before a promotion
			kept := scan.Values{column}.MayMatch(func(int) (manifest.Range, bool) { return manifest.Range{Lower: bound, Upper: bound}, true })
			if given[int64(n)] && !kept {
				t.Fatalf("a file of %d was ruled out", n)
			} else if !kept {
				ruledOut++
			}
		}
		if unbounded := (scan.Values{column}).MayMatch(func(int) (manifest.Range, bool) { return manifest.Range{}, true }); !unbounded ||
			ruledOut == 0 {
			t.Errorf("a file with no bounds is kept: %t; %d files were ruled out", unbounded, ruledOut)
		}
	}
}
