package cpu

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/runtime/cpu/sharing"
)

// patience is how long a helper spins for its next job. Waking another takes some tens of microseconds.
const patience = 300 * time.Microsecond

// A team is the threads that work on one stream: its caller in seat 0, and helpers in the others.
//
// A helper is a goroutine that lives while jobs keep coming, so Go's scheduler does the parking and an idle
// process has none. Each seat is dealt the same contiguous share of every job, whose data is then likely to be in
// its cache from the job before. Whoever has finished takes parts from the far end of other shares. The caller tries
// them all, so it never waits for a helper that has claimed nothing.
type team struct {
	stack   stack // the caller's
	threads int
	seats   []*seat
	job     job // written only while no part is unfinished, and read only by the holder of a part

	_          [cacheLines]byte
	dealt      atomic.Uint64 // the latest round
	_          [cacheLines]byte
	unfinished atomic.Int32
	_          [cacheLines]byte
}

// cacheLines keeps apart what different threads write. Neighbouring lines are fetched in pairs.
const cacheLines = 128

type job struct {
	entry   uintptr
	buffers []uintptr
	sizes   []int64
	parts   int
	ctx     context.Context // set while helpers may hold parts
}

// call does one part. Its prologue checks the stack, which is where Go stops a goroutine for a collection. A loop of
// inlined calls would have no such point, since callKernel has no prologue and a signal cannot preempt a kernel.
//
//go:noinline
func (j *job) call(part int, s stack) {
	callKernel(j.entry, unsafe.SliceData(j.buffers), unsafe.SliceData(j.sizes), int64(part), int64(j.parts), s)
}

// A round is what a helper may know of a job before it holds a part, in one word: from the top, a serial number, a bit that
// says whether helpers steal from every share, and 16 bits that count the seats with a share.
type round uint64

const (
	mostSeats          = 1<<16 - 1
	stealFromAll round = 1 << 16
	nextSerial   round = 1 << 17
)

func (r round) seats() int { return int(r & mostSeats) }

type seat struct {
	share atomic.Uint64 // the unclaimed parts: the first in the low half, and the end in the high
	taken atomic.Bool   // by a helper
	help  func()        // the helper's body, made once so that starting it allocates nothing
	_     [cacheLines]byte
}

// claim takes the first or the last part of the seat's share.
func (s *seat) claim(first bool) (part int, ok bool) {
	for {
		share := s.share.Load()
		from, to := uint32(share), uint32(share>>32)
		switch {
		case from == to:
			return 0, false
		case first && s.share.CompareAndSwap(share, share+1):
			return int(from), true
		case !first && s.share.CompareAndSwap(share, share-1<<32):
			return int(to - 1), true
		}
	}
}

// claimAll takes what is left of the seat's share, and returns how many parts that is.
func (s *seat) claimAll() int32 {
	share := s.share.Swap(0)
	return int32(share>>32) - int32(share)
}

// begin counts the caller in, for a call that may use so many threads, or all if that is 0.
func (t *team) begin(threads int) {
	n := min(Processors(), mostSeats)
	callers.Add(1)
	if t.threads = n; threads > 0 {
		t.threads = min(threads, n)
	}
	if t.threads > 1 && t.threads > len(t.seats) {
		// The helpers of the old seats find no more parts there, and leave.
		seats := make([]*seat, t.threads)
		for i := range seats {
			seats[i] = &seat{help: func() { t.help(seats, i) }}
		}
		t.seats = seats
	}
}

func (t *team) end() { callers.Add(-1) }

// run does t.job, which is about work nanoseconds for one thread.
func (t *team) run(ctx context.Context, work int64) error {
	if work < 2*sharing.ShortestShare { // Even the divisions below are a good part of such a job.
		t.job.parts = 1
		t.job.call(0, t.stack)
		return nil
	}
	threads := 1
	if t.threads > 1 {
		threads = t.recruit(sharing.Threads(work, t.threads))
	}
	t.job.parts = sharing.Parts(work, threads)
	if threads == 1 {
		var slice timeSlice
		for part := range t.job.parts {
			if slice.used() {
				runtime.Gosched()
			}
			if part > 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			t.job.call(part, t.stack)
		}
		return nil
	}
	t.deal(ctx, threads)
	t.work(t.seats[:threads], 0, true, t.stack)
	t.wait()
	t.job.ctx = nil
	return ctx.Err()
}

// deal gives the first seats equal shares of the job's parts.
func (t *team) deal(ctx context.Context, threads int) {
	t.job.ctx = ctx
	t.unfinished.Store(int32(t.job.parts))
	each := uint64(t.job.parts / threads)
	for i, s := range t.seats[:threads] {
		s.share.Store(uint64(i)*each | uint64(i+1)*each<<32)
	}
	next := round(t.dealt.Load())&^(nextSerial-1) + nextSerial + round(threads)
	if sharing.IsLong(t.job.parts, threads) {
		next |= stealFromAll
	}
	t.dealt.Store(uint64(next))
}

// recruit fills seats from the front while the process has processors to spare, and returns how many are filled.
func (t *team) recruit(want int) int {
	for i := 1; i < want; i++ {
		s := t.seats[i]
		if s.taken.Load() {
			continue
		}
		if spareProcessors() <= 0 {
			return i
		}
		helpers.Add(1)
		s.taken.Store(true)
		go s.help()
	}
	return want
}

// work does the parts of one seat, and then what it can steal. Once the job's context has ended it drops them.
func (t *team) work(seats []*seat, own int, thorough bool, s stack) {
	var claimed int32
	var slice timeSlice
	for i := 0; i < len(seats); i = sharing.Next(i, thorough) {
		for seat := seats[(own+i)%len(seats)]; ; {
			part, ok := seat.claim(i == 0)
			if !ok {
				break
			}
			if claimed++; t.job.ctx.Err() != nil {
				claimed += seat.claimAll()
				break
			}
			if t.job.call(part, s); slice.used() {
				t.unfinished.Add(-claimed) // so that the caller does not wait for a helper that has given way
				claimed = 0
				runtime.Gosched()
			}
		}
	}
	if claimed > 0 {
		t.unfinished.Add(-claimed)
	}
}

// wait returns when the helpers have finished the parts that they hold. That is soon, unless one has lost its
// processor, in which case it had better have ours.
func (t *team) wait() {
	for spins := 0; t.unfinished.Load() != 0; spins++ {
		switch {
		case spins < 1<<13:
			pause()
		case spins < 1<<14:
			runtime.Gosched()
		default:
			time.Sleep(50 * time.Microsecond)
		}
	}
}

func (t *team) help(seats []*seat, own int) {
	defer seats[own].taken.Store(false)
	s, err := getStack()
	if err != nil {
		helpers.Add(-1)
		return // The caller will do this seat's share.
	}
	defer putStack(s)
	for {
		r := round(t.dealt.Load())
		if n := min(r.seats(), len(seats)); own < n {
			t.work(seats[:n], own, r&stealFromAll != 0, s)
		}
		if !t.await(r) {
			return
		}
	}
}

// await spins until a job after the given one is dealt. If none comes, or callers need the processor, it counts
// the helper out and returns false.
func (t *team) await(last round) bool {
	var since time.Time
	for spins := 1; ; spins++ {
		if n := helpers.Load(); n+callers.Load() > processors.Load() && helpers.CompareAndSwap(n, n-1) {
			return false
		}
		if round(t.dealt.Load()) != last {
			return true
		}
		pause()
		switch {
		case spins%64 != 0:
		case since.IsZero():
			since = time.Now()
		case time.Since(since) > patience:
			helpers.Add(-1)
			return false
		}
	}
}
