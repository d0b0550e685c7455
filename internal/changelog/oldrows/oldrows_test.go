package oldrows_test

import (
	"fmt"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/oldrows"
)

func TestRowsComeBackInAnyMemory(t *testing.T) {
	const count = 1024
	for _, memory := range []int64{0, 10 << 10, 1 << 20} {
		store, err := oldrows.New(count, memory, t.TempDir())
		for n := uint64(0); n < count && err == nil; n++ {
			err = store.Put(oldrows.Numbered(2*n), fmt.Append(nil, "row ", 2*n))
		}
		if err != nil {
			t.Fatal(err)
		}
		for n := range uint64(2 * count) {
			want := []string{fmt.Sprint("row ", n), ""}[n%2]
			if got, err := store.Get(oldrows.Numbered(n)); err != nil || string(got) != want {
				t.Fatalf("in %d bytes, got %q and %v, want %q", memory, got, err, want)
			}
		}
		store.Close()
	}
}
