package tenon_test

import (
	"context"
	"errors"
	"io"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/cpu"
	"github.com/tenon/tenon/internal/runtime/mem"
)

func useProcessors(t *testing.T, n int) {
	t.Helper()
	before := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

// counter adds 1 to each element of x, so many times, in place. A step counts as so much work.
func counter(work int64) *format.Module {
	return assemble(params(vector("x", "n"), format.Param{Name: "steps", DType: dtype.I64}), params(vector("y", "n")),
		instr(format.OpLoad, int64(dtype.I64), regs{1}, regs{1}),
		constant(2, 1),
		constant(3, work),
		instr(format.OpJumpIfZero, 10, regs{1}, nil),
		instr(format.OpOwn, 0, nil, regs{0}),
		instr(format.OpAlloc, 4, regs{0}, regs{2}),
		instr(format.OpDispatch, kernelCount, regs{3, 0}, regs{0}),
		instr(format.OpRelease, 0, nil, regs{2}),
		instr(format.OpSub, int64(dtype.I64), regs{1, 1, 2}, nil),
		instr(format.OpJump, 3, nil, nil),
		instr(format.OpReturn, 0, regs{0}, regs{0}))
}

func steps(n int64) *tenon.Tensor {
	x, _ := tenon.NewTensor([]int64{n})
	return x
}

func TestResultsAreTheCallersOwn(t *testing.T) {
	v := vector("", "")
	source := assemble(params(v), params(v, v, v, v),
		constant(1, 1),
		instr(format.OpConstant, 1, nil, regs{1}),
		instr(format.OpOutput, 4, regs{1}, regs{2}),
		instr(format.OpDispatch, kernelAdd, regs{1, 1}, regs{0, 1, 2}),
		instr(format.OpReturn, 0, regs{0, 1, 1, 1}, regs{0, 1, 2, 2}))
	source.Constants = [][]byte{{1}, {5, 0, 0, 0}}
	file := encode(t, source)
	for _, data := range [][]byte{file, append([]byte{0}, file...)[1:]} {
		m, x := must(tenon.Load(data))(t), ints(2)
		for range 2 {
			for i, out := range must(m.Run(t.Context(), x))(t) {
				wantInts(t, out, []int32{2, 5, 7, 7}[i])
				clear(out.Bytes())
			}
		}
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestRunInto(t *testing.T) {
	f := load(t, adder(1)).Functions()[0]
	x, y, sum := ints(1, 2), ints(10, 20), ints(0, 0)
	into := func(out *tenon.Tensor) error { return f.RunInto(t.Context(), []*tenon.Tensor{out}, x, y) }
	if err := errors.Join(into(sum), into(y)); err != nil {
		t.Fatal(err)
	}
	wantInts(t, sum, 21, 42)
	wantInts(t, y, 21, 42)
	wantError(t, into(ints(0)), `output "sum" has shape [2], and the tensor given for it has [1]`)
	wantError(t, into(steps(0)), `output "sum" is i64[], and must be i32[n]`)
	wantError(t, f.RunInto(t.Context(), nil, x, y), "0 outputs were given, and there are 1: sum i32[n]")

	a, b := vector("a", ""), vector("b", "")
	swap := load(t, assemble(params(a, b), params(b, a), instr(format.OpReturn, 0, regs{1, 0}, regs{1, 0}))).Functions()[0]
	if err := swap.RunInto(t.Context(), []*tenon.Tensor{x, y}, x, y); err != nil {
		t.Fatal(err)
	}
	wantInts(t, x, 21, 42)
	wantInts(t, y, 1, 2)
	wantError(t, swap.RunInto(t.Context(), []*tenon.Tensor{x, x}, x, y), `outputs "b" and "a" share memory`)
}

func TestNothingIsAllocated(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector empties pools at random")
	}
	x, n := ints(make([]int32, 100)...), steps(1000)
	outputs := []*tenon.Tensor{ints(make([]int32, 100)...)}
	for name, c := range map[string]struct {
		module *format.Module
		inputs []*tenon.Tensor
	}{"in place": {adder(1), []*tenon.Tensor{x, x}}, "loop": {counter(1), []*tenon.Tensor{x, n}}} {
		f := load(t, c.module).Functions()[0]
		if got := testing.AllocsPerRun(20, func() {
			if err := f.RunInto(t.Context(), outputs, c.inputs...); err != nil {
				t.Fatal(err)
			}
		}); got != 0 {
			t.Errorf("%s: %v allocations in a call", name, got)
		}
	}
}

func TestMemoryLimit(t *testing.T) {
	m := load(t, adder(1), tenon.WithMemoryLimit(800))
	_, err := m.Run(t.Context(), ints(make([]int32, 101)...), ints(make([]int32, 101)...))
	wantError(t, err, "out of memory: a tensor of 404 bytes, beside the 404 in use, is over the memory limit of 800 bytes")
	must(m.Run(t.Context(), ints(make([]int32, 100)...), ints(make([]int32, 100)...)))(t)

	for _, op := range []format.Opcode{format.OpAlloc, format.OpOutput} {
		m := load(t, assemble(params(format.Param{DType: dtype.I64}), nil,
			instr(format.OpLoad, int64(dtype.I64), regs{0}, regs{0}),
			instr(op, 4, regs{0, 0}, regs{1}),
			instr(format.OpReturn, 0, nil, nil)))
		for size, want := range map[int64]string{1 << 24: "over " + mem.Usable().Name, 1 << 32: "out of memory", -1: "the negative size -1"} {
			_, err := m.Run(t.Context(), steps(size))
			wantError(t, err, want)
		}
	}
}

func TestChecksAndRecursion(t *testing.T) {
	source := assemble(nil, nil,
		constant(0, 0), constant(1, 7), instr(format.OpCheck, 0, regs{0, 1, 0}, nil), instr(format.OpReturn, 0, nil, nil))
	source.Programs[0].Messages = []string{"index {} is outside a size of {}"}
	_, err := load(t, source).Run(t.Context())
	wantError(t, err, "index 7 is outside a size of 0")
	_, err = load(t, assemble(nil, nil, instr(format.OpCall, 0, nil, nil), instr(format.OpReturn, 0, nil, nil))).Run(t.Context())
	wantError(t, err, "calls are nested more than 10000 deep")
}

// Each part must run exactly once, however helpers come and go, while the collector and the profiler send signals.
func TestConcurrentCalls(t *testing.T) {
	useProcessors(t, 4)
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	m := load(t, counter(200_000))
	slow := load(t, assemble(nil, nil, constant(0, 300_000), instr(format.OpDispatch, kernelSlow, regs{0, 0}, nil), instr(format.OpReturn, 0, nil, nil)))
	for _, goroutines := range []int{1, 2, 8} {
		var wg sync.WaitGroup
		for g := range goroutines {
			wg.Go(func() {
				for i := range 10 {
					n := 1 + 5000*i + g
					out, err := m.Run(t.Context(), ints(make([]int32, n)...), steps(30))
					if _, slowErr := slow.Run(t.Context()); err != nil || slowErr != nil {
						t.Error(err, slowErr)
						return
					}
					wantInts(t, out[0], slices.Repeat([]int32{30}, n)...)
					runtime.GC()
				}
			})
		}
		wg.Wait()
	}
}

func TestTwoThreadsShareADispatch(t *testing.T) {
	if useProcessors(t, 4); cpu.Processors() < 2 {
		t.Skip("the process has one CPU")
	}
	m := load(t, assemble(params(vector("x", "")), params(vector("y", "")),
		constant(1, 10_000),
		instr(format.OpOwn, 0, nil, regs{0}),
		instr(format.OpDispatch, kernelMeet, regs{1}, regs{0}),
		instr(format.OpReturn, 0, regs{0}, regs{0})), tenon.WithThreads(2))
	// A helper may come too late for any one attempt.
	for range 10 {
		if slices.Equal(must(tenon.Values[int32](must(m.Run(t.Context(), ints(0, 0)))(t)[0]))(t), []int32{2, 2}) {
			return
		}
	}
	t.Error("two parts never ran at once")
}

func TestHelpersLeaveWhenIdle(t *testing.T) {
	useProcessors(t, 4)
	m, before := load(t, counter(200_000)), runtime.NumGoroutine()
	must(m.Run(t.Context(), ints(make([]int32, 1000)...), steps(100)))(t)
	for start := time.Now(); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Since(start) > 10*time.Second {
			t.Fatalf("%d goroutines are left", runtime.NumGoroutine()-before)
		}
	}
}

func TestCloseRacesWithRun(t *testing.T) {
	useProcessors(t, 4)
	for range 20 {
		m := load(t, counter(200_000))
		var started, finished sync.WaitGroup
		started.Add(4)
		for range 4 {
			finished.Go(func() {
				for started.Done(); ; runtime.Gosched() {
					out, err := m.Run(t.Context(), ints(1, 2), steps(3))
					if err != nil {
						wantError(t, err, "the module is closed")
						return
					}
					wantInts(t, out[0], 4, 5)
				}
			})
		}
		started.Wait()
		if err := m.Close(); err != nil {
			t.Error(err)
		}
		finished.Wait()
	}
}

func TestCancellation(t *testing.T) {
	useProcessors(t, 2)
	// Its work is overstated, so that each part is short under an emulator too.
	longKernel := assemble(nil, nil,
		constant(0, 2e10), constant(1, 1e9), instr(format.OpDispatch, kernelSlow, regs{0, 1}, nil), instr(format.OpReturn, 0, nil, nil))
	for name, m := range map[string]*tenon.Module{
		"endless loop":             load(t, assemble(nil, nil, instr(format.OpJump, 0, nil, nil))),
		"long kernel, one thread":  load(t, longKernel, tenon.WithThreads(1)),
		"long kernel, two threads": load(t, longKernel),
	} {
		// A busy machine can delay any one attempt.
		quickest := time.Hour
		for attempt := 0; attempt < 20 && quickest > 10*time.Millisecond; attempt++ {
			ctx, cancel := context.WithCancel(t.Context())
			cancelled := make(chan time.Time, 1)
			time.AfterFunc(5*time.Millisecond, func() {
				cancelled <- time.Now()
				cancel()
			})
			if _, err := m.Run(ctx); !errors.Is(err, context.Canceled) {
				t.Fatalf("%s: got %v", name, err)
			}
			quickest = min(quickest, time.Since(<-cancelled))
		}
		if quickest > 10*time.Millisecond {
			t.Errorf("%s: it took %v to stop", name, quickest)
		}
	}
}

// A countdown is a context that is cancelled once Err has been called so many times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

// swap is a module whose only work is to copy its two inputs, each to the other's place among the outputs.
func swap() *format.Module {
	v := vector("", "n")
	return assemble(params(v, v), params(v, v), instr(format.OpReturn, 0, regs{0, 0}, regs{1, 0}))
}

func TestLargeCopiesAreCancelled(t *testing.T) {
	m, x := load(t, swap()), ints(make([]int32, 8<<20)...)
	if _, err := m.Run(&countdown{t.Context(), 8}, x, x); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCancellingNeverHalfReplacesInputs(t *testing.T) {
	const n = 2 << 20
	f := load(t, swap()).Functions()[0]
	ones, twos := slices.Repeat([]int32{1}, n), slices.Repeat([]int32{2}, n)
	x, y := ints(slices.Clone(ones)...), ints(slices.Clone(twos)...)
	for checks := 0; ; checks++ {
		err := f.RunInto(&countdown{t.Context(), checks}, []*tenon.Tensor{x, y}, x, y)
		if err == nil {
			ones, twos = twos, ones
		}
		if !slices.Equal(must(tenon.Values[int32](x))(t), ones) || !slices.Equal(must(tenon.Values[int32](y))(t), twos) {
			t.Fatalf("cancelled after %d checks, the call gave %v and left other values", checks, err)
		}
		if !errors.Is(err, context.Canceled) {
			return
		}
	}
}

// BenchmarkDeadline reports the worst that a call of many seconds overran its deadline, and that a goroutine which
// sleeps a millisecond at a time waited meanwhile. A collection runs during each call.
func BenchmarkDeadline(b *testing.B) {
	long := assemble(nil, nil,
		constant(0, 1e11), constant(1, 5e10), instr(format.OpDispatch, kernelSlow, regs{0, 1}, nil), instr(format.OpReturn, 0, nil, nil))
	large := ints(make([]int32, 1<<28)...)
	for name, c := range map[string]struct {
		module *format.Module
		inputs []*tenon.Tensor
	}{"kernel": {long, nil}, "copy": {swap(), []*tenon.Tensor{large, large}}} {
		b.Run(name, func(b *testing.B) {
			const limit = 100 * time.Millisecond
			m := load(b, c.module)
			var late, waited time.Duration
			for b.Loop() {
				ctx, cancel := context.WithTimeout(b.Context(), limit)
				start := time.Now()
				var others sync.WaitGroup
				others.Go(func() {
					time.Sleep(limit / 4)
					runtime.GC()
				})
				others.Go(func() {
					for last := start; ctx.Err() == nil; last = time.Now() {
						time.Sleep(time.Millisecond)
						waited = max(waited, time.Since(last))
					}
				})
				if _, err := m.Run(ctx, c.inputs...); !errors.Is(err, context.DeadlineExceeded) {
					b.Fatalf("got %v", err)
				}
				late = max(late, time.Since(start)-limit)
				others.Wait()
				cancel()
			}
			b.ReportMetric(late.Seconds()*1e3, "ms-late")
			b.ReportMetric(waited.Seconds()*1e3, "ms-waited")
		})
	}
}

func BenchmarkCall(b *testing.B) {
	m, x := load(b, adder(1)), ints(1, 2, 3)
	for b.Loop() {
		must(m.Run(b.Context(), x, x))(b)
	}
}

// BenchmarkLoopStep times seven instructions, among them an allocation and a dispatch.
func BenchmarkLoopStep(b *testing.B) {
	m := load(b, counter(1))
	b.ResetTimer()
	must(m.Run(b.Context(), ints(1), steps(int64(b.N))))(b)
}

// BenchmarkForkAndJoin is BenchmarkLoopStep with every thread taking part in the dispatch.
func BenchmarkForkAndJoin(b *testing.B) {
	m := load(b, counter(int64(runtime.GOMAXPROCS(0))*5000))
	b.ResetTimer()
	must(m.Run(b.Context(), ints(), steps(int64(b.N))))(b)
}

// Sizes are kept from one call to the next, and computed ahead of the branch that needs them.
func TestSizesFollowTheInputs(t *testing.T) {
	m := load(t, assemble(params(vector("x", ""), format.Param{DType: dtype.I64}), params(vector("y", "")),
		instr(format.OpLoad, int64(dtype.I64), regs{1}, regs{1}),
		instr(format.OpJumpIfZero, 4, regs{1}, nil),
		constant(2, 1<<61),
		instr(format.OpMulSize, 0, regs{3, 2, 0}, nil),
		constant(4, 2),
		instr(format.OpDivSize, 0, regs{5, 0, 4}, nil),
		instr(format.OpReturn, 0, regs{5}, regs{0})))
	values := []int32{1, 2, 3, 4, 5, 6}
	for _, n := range []int{2, 2, 0, 6, 6, 2, 4, 3} {
		wantInts(t, must(m.Run(t.Context(), ints(values[:n]...), steps(0)))(t)[0], values[:n/2]...)
	}
	_, err := m.Run(t.Context(), ints(values...), steps(1))
	wantError(t, err, "* 6 is too large")
}
