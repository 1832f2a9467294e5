package mem

import (
	"context"
	"runtime"
)

// copyPiece is how many bytes are copied at once. Go cannot preempt its built-in copy, so one of gigabytes would hold
// up a collection, and with it every goroutine. A piece takes about a millisecond if its pages are new.
const copyPiece = 2 << 20

// Copy is the built-in copy in pieces, between which other goroutines may run. If ctx ends, it stops there with ctx's error.
func Copy(ctx context.Context, dst, src []byte) error {
	if Address(dst) == Address(src) {
		return nil
	}
	n := min(len(dst), len(src))
	backwards := Overlap(dst, src) && Address(dst) > Address(src)
	for done := 0; done < n; {
		if done > 0 {
			runtime.Gosched()
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		start, size := done, min(copyPiece, n-done)
		if backwards {
			start = n - done - size
		}
		copy(dst[start:][:size], src[start:])
		done += size
	}
	return nil
}

// CopyAll is Copy with nothing to stop it.
func CopyAll(dst, src []byte) { _ = Copy(context.Background(), dst, src) }
