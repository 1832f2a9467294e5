package cpu

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/tenon/tenon/internal/runtime/cpu/sharing"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// The words of the one buffer that the kernels of these tests take.
const (
	released = iota // set by the test
	started         // counts the parts
	held            // counts the parts that ended before the test released them
	words
)

// holding is a kernel whose parts each spin for a millisecond or so, until the test releases them.
const holding = `
	void kernel(int **buffers, long long *sizes, long long part, long long parts) {
		int *words = buffers[0];
		__atomic_fetch_add(words + 1, 1, __ATOMIC_SEQ_CST);
		for (int i = 0; i < 2000000; i++)
			if (__atomic_load_n(words, __ATOMIC_RELAXED)) return;
		__atomic_fetch_add(words + 2, 1, __ATOMIC_SEQ_CST);
	}`

// newTeam returns a team of so many threads, whose job is a kernel in C with one buffer.
func newTeam(t *testing.T, threads int, source string, buffer []int32) *team {
	t.Helper()
	image, functions, err := loadELF(link(t, source))
	if err != nil {
		t.Fatal(err)
	}
	s, err := getStack()
	if err != nil {
		t.Fatal(err)
	}
	before := runtime.GOMAXPROCS(threads)
	maxProcs.Store(int32(threads)) // as if the machine had that many CPUs
	processors.Store(int32(threads))
	team := &team{stack: s, job: job{entry: functions["kernel"].address, buffers: []uintptr{mem.Address(mem.Bytes(buffer))}}}
	team.begin(0)
	t.Cleanup(func() {
		team.end()
		for helpers.Load() > 0 {
			runtime.Gosched()
		}
		runtime.GOMAXPROCS(before)
		maxProcs.Store(0)
		putStack(s)
		_ = mem.Unmap(image)
		runtime.KeepAlive(buffer)
	})
	return team
}

func newWords(n int) []int32 {
	buffer := mem.Values[int32](mem.Uncleared(4 * n))
	clear(buffer)
	return buffer
}

// onceStarted calls f in another goroutine, when the first part has begun.
func onceStarted(buffer []int32, f func()) {
	go func() {
		for atomic.LoadInt32(&buffer[started]) == 0 {
			runtime.Gosched()
		}
		f()
	}()
}

func TestCollectionEndsDuringDispatch(t *testing.T) {
	for _, threads := range []int{1, 2} {
		buffer := newWords(words)
		team := newTeam(t, threads, holding, buffer)
		onceStarted(buffer, func() {
			runtime.GC()
			atomic.StoreInt32(&buffer[released], 1)
		})
		if err := team.run(context.Background(), 5000*sharing.LongestPart); err != nil || buffer[held] == buffer[started] {
			t.Errorf("on %d threads, a collection waited for %d parts of %d; error %v", threads, buffer[held], buffer[started], err)
		}
	}
}

// A loop of nothing but calls must let Go stop it, as it must for a collection.
func TestCallIsPreemptible(t *testing.T) {
	const parts = 5000
	buffer := newWords(words)
	team := newTeam(t, 1, holding, buffer)
	onceStarted(buffer, func() { atomic.StoreInt32(&buffer[released], 1) })
	for part := range parts {
		team.job.call(part, team.stack)
	}
	if buffer[held] == parts {
		t.Error("another goroutine waited for every part")
	}
}

// The caller deals the parts and does none, as if it had lost its processor.
func TestHelperHeedsCancellation(t *testing.T) {
	const parts = 5000
	buffer := newWords(words)
	team := newTeam(t, 2, holding, buffer)
	ctx, cancel := context.WithCancel(t.Context())
	onceStarted(buffer, cancel)
	team.job.parts = parts
	team.deal(ctx, 2)
	team.work(team.seats, 1, false, team.stack)
	if left := team.unfinished.Load(); left != 0 || buffer[started] == parts {
		t.Errorf("%d parts ran, and %d are left", buffer[started], left)
	}
}

func TestCancelledDispatchFails(t *testing.T) {
	for _, threads := range []int{1, 3} {
		buffer := newWords(words)
		team := newTeam(t, threads, holding, buffer)
		ctx, cancel := context.WithCancel(t.Context())
		onceStarted(buffer, cancel)
		if err := team.run(ctx, 5000*sharing.LongestPart); !errors.Is(err, context.Canceled) || int(buffer[started]) == team.job.parts {
			t.Errorf("on %d threads, %d parts of %d ran; error %v", threads, buffer[started], team.job.parts, err)
		}
	}
}

func TestEveryPartRunsOnce(t *testing.T) {
	const threads = 13
	counts := newWords(sharing.Parts(1e8, threads) + threads)
	team := newTeam(t, threads, `
		void kernel(int **buffers, long long *sizes, long long part, long long parts) {
			__atomic_fetch_add(buffers[0] + part, 1, __ATOMIC_SEQ_CST);
			for (volatile int i = 0; i < 20000 * (part & 3); i++) {}
		}`, counts)
	for range 20 {
		for _, work := range []int64{1, 7e3, 2e4, 1e6, 1e4, 1e8, 1e5} {
			clear(counts)
			if err := team.run(t.Context(), work); err != nil {
				t.Fatal(err)
			}
			for part, count := range counts {
				if (count == 1) != (part < team.job.parts) || count > 1 {
					t.Fatalf("part %d of %d ran %d times", part, team.job.parts, count)
				}
			}
		}
	}
}

func TestNoMoreThreadsThanCPUs(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.NumCPU() + 62))
	var team team
	team.begin(0)
	defer team.end()
	if team.threads < 1 || team.threads > runtime.NumCPU() {
		t.Errorf("%d threads on %d CPUs", team.threads, runtime.NumCPU())
	}
}
