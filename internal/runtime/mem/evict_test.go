package mem

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestEvictKeepsContent(t *testing.T) {
	path, heap := filepath.Join(t.TempDir(), "weights"), bytes.Repeat([]byte{7}, 3*PageSize)
	if err := os.WriteFile(path, heap, 0o644); err != nil {
		t.Fatal(err)
	}
	mapped, free, err := MapFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range [][]byte{mapped, heap} {
		if Evict(b[5:]); bytes.Count(b, []byte{7}) != 3*PageSize {
			t.Error("the content changed")
		}
	}
	if err := free(); err != nil {
		t.Error(err)
	}
}
