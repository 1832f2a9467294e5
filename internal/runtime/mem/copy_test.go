package mem

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"
)

func TestCopyAgreesWithTheBuiltIn(t *testing.T) {
	const size = 2*copyPiece + 5
	original := make([]byte, 2*size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(original)
	for _, c := range []struct{ to, from, length int }{{0, size, size}, {3, 0, size}, {0, 3, size}, {7, 7, size}, {size, 0, 9}, {1, 0, 0}} {
		got, want := bytes.Clone(original), bytes.Clone(original)
		CopyAll(got[c.to:], got[c.from:][:c.length])
		if copy(want[c.to:], want[c.from:][:c.length]); !bytes.Equal(got, want) {
			t.Errorf("%+v gives other bytes", c)
		}
	}
}

func TestCopyStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dst := make([]byte, 3*copyPiece)
	err := Copy(ctx, dst, bytes.Repeat([]byte{1}, len(dst)))
	if copied := bytes.Count(dst, []byte{1}); !errors.Is(err, context.Canceled) || copied > copyPiece {
		t.Errorf("copied %d bytes, with error %v", copied, err)
	}
}
