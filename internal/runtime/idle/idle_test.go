package idle

import (
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/runtime/hal"
)

type stream struct {
	hal.Stream
	Usage
	discards atomic.Int32
}

func (s *stream) Discard() { s.discards.Add(1) }

const large = 100 * small

func newList() *List { return &List{Calls: 16, Period: time.Second} }

// call ends so many calls in turn, and returns the stream of the last.
func call(l *List, times int, needed int64) *stream {
	var s *stream
	for range times {
		if s, _ = l.Take().(*stream); s == nil {
			s = new(stream)
		}
		l.Put(s, needed)
	}
	return s
}

func wantDiscards(t *testing.T, s *stream, want int32, when string) {
	t.Helper()
	if got := s.discards.Load(); got != want {
		t.Errorf("%s, the stream has been discarded %d times, want %d", when, got, want)
	}
}

func TestSmallCallsDisplaceALargeStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newList()
		s := call(l, 1, large)
		for range 10 {
			call(l, l.Calls-1, 1)
			call(l, 1, large/2+1)
		}
		wantDiscards(t, s, 0, "while some calls are large")
		call(l, l.Calls, large/2)
		wantDiscards(t, s, 1, "after smaller calls")
		if l.Take() != nil {
			t.Error("the list still has it")
		}
	})
}

func TestAStreamThatIsPassedOverGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newList()
		below, above := new(stream), new(stream)
		l.Put(below, large)
		l.Put(above, large)
		call(l, l.Calls, large)
		wantDiscards(t, below, 1, "once calls come one at a time")
		wantDiscards(t, above, 0, "while it is used")
	})
}

func TestALargeStreamGoesWhenCallsStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newList()
		s := call(l, 1, large)
		for range 10 {
			time.Sleep(l.Period * 9 / 10)
			call(l, 1, large)
		}
		taken := l.Take()
		time.Sleep(10 * l.Period)
		l.Put(taken, large)
		wantDiscards(t, s, 0, "while it is used")
		time.Sleep(2*l.Period + 1)
		wantDiscards(t, s, 1, "after two periods")
	})
}

func TestASmallStreamStaysUntilClear(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newList()
		s := call(l, 1, small)
		call(l, 10*l.Calls, 0)
		time.Sleep(10 * l.Period)
		wantDiscards(t, s, 0, "before Clear")
		pending := new(stream)
		l.Put(pending, large)
		l.Clear()
		time.Sleep(10 * l.Period)
		wantDiscards(t, s, 1, "after Clear")
		wantDiscards(t, pending, 1, "after Clear and a sweep")
	})
}

func TestABurstLeavesFewStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newList()
		most := 2 * runtime.GOMAXPROCS(0)
		for i := range most + 5 {
			s := new(stream)
			if l.Put(s, 0); i < most {
				wantDiscards(t, s, 0, "with room in the list")
			} else {
				wantDiscards(t, s, 1, "with the list full")
			}
		}
	})
}
