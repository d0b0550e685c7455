package file

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestALocalFileIsWholeAtEverySize(t *testing.T) {
	t.Parallel()
	const most = directBytes + (blocksInFlight+3)*blockSize
	content := make([]byte, most+1)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(content)
	for _, boundary := range []int{1, directBytes, 2 * directBytes, directBytes + blockSize, most} {
		for size := boundary - 1; size <= boundary+1; size++ {
			for _, piece := range []int{50_001, len(content)} {
				if got := uploaded(t, content[:size], piece); !bytes.Equal(got, content[:size]) {
					t.Errorf("%d bytes in pieces of %d came back as %d other bytes", size, piece, len(got))
				}
			}
		}
	}
}

func uploaded(t *testing.T, content []byte, piece int) []byte {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "events"))
	if err != nil {
		t.Fatal(err)
	}
	upload := newLocalUpload(file)
	for part := range slices.Chunk(content, piece) {
		if n, err := upload.Write(part); n != len(part) || err != nil {
			t.Fatalf("wrote %d of %d bytes: %v", n, len(part), err)
		}
	}
	if err := upload.finish(); err != nil {
		t.Fatal(err)
	}
	stored, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return stored
}
