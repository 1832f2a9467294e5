package sharing

import (
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/format"
)

func TestParts(t *testing.T) {
	for _, c := range []struct {
		work           int64
		threads, parts int
	}{
		{1, 1, 1}, {400_000, 1, 1}, {10_000_000, 1, 21},
		{7_000, 2, 2}, {100_000, 2, 8}, {10_000_000, 2, 22},
		{1000e9, 1, 2_000_001}, {math.MaxInt64, 1, format.MaxParts}, {math.MaxInt64, 3, format.MaxParts - 1},
	} {
		if got := Parts(c.work, c.threads); got != c.parts {
			t.Errorf("%d ns on %d threads is %d parts, want %d", c.work, c.threads, got, c.parts)
		}
	}
}

func TestStealingIsBounded(t *testing.T) {
	const threads = 32
	visits := func(thread, parts int) (distances []int) {
		for d := 0; d < threads; d = Next(d, thread == 0 || IsLong(parts, threads)) {
			distances = append(distances, d)
		}
		return distances
	}
	short, long := Parts(1e6, threads), Parts(1e9, threads)
	if got := visits(5, short); !slices.Equal(got, []int{0, 1, 2, 4, 8, 16}) {
		t.Errorf("a helper visits %v", got)
	}
	if caller, helper := visits(0, short), visits(5, long); len(caller) != threads || len(helper) != threads {
		t.Errorf("the caller visits %v, and a helper in a long dispatch %v", caller, helper)
	}
}
