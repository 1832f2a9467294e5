package cpu

import (
	"time"

	"github.com/tenon/tenon/internal/runtime/cpu/sharing"
)

// A timeSlice tells a thread in a long dispatch when to let other goroutines run. Left to itself, Go's scheduler would
// take 10 to 20 ms to preempt it, and a context's timer would fire that much later.
type timeSlice struct {
	parts int
	began time.Time
}

const timeSliceLength = 2 * time.Millisecond

// used is called once for each part, and reports whether the thread should yield. A short dispatch never reads the clock.
func (s *timeSlice) used() bool {
	if s.parts++; s.parts <= sharing.PartsPerThread {
		return false
	}
	if s.began.IsZero() {
		s.began = time.Now()
	}
	if time.Since(s.began) < timeSliceLength {
		return false
	}
	s.began = time.Time{}
	return true
}
