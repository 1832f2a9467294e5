// Package idle keeps a device's streams between calls, so that a warm call finds its memory ready, and discards those
// that hold much more memory than calls now need.
package idle

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/runtime/hal"
)

// Stream is a stream that a List can keep. It embeds a Usage.
type Stream interface {
	hal.Stream
	// Discard frees all that the stream holds. It has ended, and is not used again.
	Discard()
	usage() *Usage
}

// Usage is what a List knows of one stream.
type Usage struct {
	held     int64 // the most bytes that one of its calls needed, all of which it still holds
	unneeded int   // how many calls have ended since one needed half of that, not counting those while it was taken
	stale    bool  // no call has needed half of that since the last sweep
}

func (u *Usage) usage() *Usage { return u }

// small is the most bytes that a stream may keep for good.
const small = 8 << 20

// A List holds one executable's streams that no call is using. It is safe for concurrent use.
//
// A stream that is not small is discarded when half of its memory has been of no use for a while: because the calls
// are smaller now, or fewer run at once, or there are none. The fields say how long, and so how seldom a call pays
// for getting that memory again.
type List struct {
	Calls  int           // a while, in calls
	Period time.Duration // a while is one to two of these

	mu       sync.Mutex
	streams  []Stream // in the order that they ended
	most     int      // a bound on their number
	sweeping bool     // a timer will call sweep

	discarding sync.Mutex // held by sweep and Clear, so that Clear leaves no Discard running
}

// Take returns the stream that ended last, or nil. Its memory is the likeliest to suit the next call, and to be in cache.
func (l *List) Take() Stream {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.streams) - 1
	if last < 0 {
		return nil
	}
	s := l.streams[last]
	l.streams[last], l.streams = nil, l.streams[:last]
	return s
}

// Put takes a stream whose call has ended, and had at most so many bytes of temporaries at once.
func (l *List) Put(s Stream, needed int64) {
	l.mu.Lock()
	if len(l.streams) >= l.most {
		l.most = 2 * runtime.GOMAXPROCS(0)
	}
	if len(l.streams) >= l.most { // A burst has left more than can run at once.
		l.mu.Unlock()
		s.Discard()
		return
	}
	l.streams = append(l.streams, s)
	u := s.usage()
	if u.held = max(u.held, needed); needed > u.held/2 {
		u.unneeded, u.stale = -1, false // This call is counted below.
	}
	spare := l.remove(func(u *Usage) bool {
		u.unneeded++
		return u.unneeded >= l.Calls
	})
	l.mu.Unlock()
	discard(spare)
}

// remove takes out the large streams that are spare, and arranges a sweep for any others. The caller holds mu.
func (l *List) remove(isSpare func(*Usage) bool) (spare []Stream) {
	for i := len(l.streams) - 1; i >= 0; i-- {
		switch u := l.streams[i].usage(); {
		case u.held <= small:
		case isSpare(u):
			spare = append(spare, l.streams[i])
			l.streams = slices.Delete(l.streams, i, i+1)
		case !l.sweeping:
			l.sweeping = true
			time.AfterFunc(l.Period, l.sweep)
		}
	}
	return spare
}

func (l *List) sweep() {
	l.discarding.Lock()
	defer l.discarding.Unlock()
	l.mu.Lock()
	l.sweeping = false
	spare := l.remove(func(u *Usage) bool {
		wasStale := u.stale
		u.stale = true
		return wasStale
	})
	l.mu.Unlock()
	discard(spare)
}

// Clear discards every stream in the list.
func (l *List) Clear() {
	l.discarding.Lock()
	defer l.discarding.Unlock()
	l.mu.Lock()
	all := l.streams
	l.streams = nil
	l.mu.Unlock()
	discard(all)
}

func discard(streams []Stream) {
	for _, s := range streams {
		s.Discard()
	}
}
