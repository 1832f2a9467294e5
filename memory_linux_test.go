//go:build !race

package tenon_test

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/mem"
)

const mb = 1 << 20

// status returns one of the sizes that Linux gives for this process, in bytes.
func status(t *testing.T, field string) (size int64) {
	t.Helper()
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))(t)), field+":")
	must(fmt.Sscan(rest, &size))(t)
	return size << 10
}

func resident(t *testing.T) int64 {
	t.Helper()
	debug.FreeOSMemory()
	return status(t, "VmRSS")
}

// peakDuring returns the most that resident memory rises by while f runs.
func peakDuring(t *testing.T, f func()) int64 {
	t.Helper()
	before := resident(t)
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		t.Skipf("the peak cannot be reset: %v", err)
	}
	f()
	return status(t, "VmHWM") - before
}

// filler writes to a buffer of so many words, of the kind that op makes.
func filler(op format.Opcode) *format.Module {
	return assemble(params(format.Param{DType: dtype.I64}), nil,
		instr(format.OpLoad, int64(dtype.I64), regs{0}, regs{0}),
		instr(op, 4, regs{0}, regs{1}),
		instr(format.OpDispatch, kernelCount, regs{0, 0}, regs{1}),
		instr(format.OpReturn, 0, nil, nil))
}

// grower has a state that grows by a megabyte at each step, up to so many. It outgrows each hole that it leaves.
func grower(megabytes int64) *format.Module {
	var code []format.Instr
	for n := range megabytes {
		code = append(code,
			constant(0, (n+1)*mb/4),
			instr(format.OpAlloc, 4, regs{0}, regs{1}),
			instr(format.OpDispatch, kernelCount, regs{0, 0}, regs{1}),
			instr(format.OpMove, 0, nil, regs{0, 1}))
	}
	return assemble(nil, nil, append(code, instr(format.OpReturn, 0, nil, nil))...)
}

func TestAGrowingStateStaysUnderTheLimit(t *testing.T) {
	const limit, slack = 64 * mb, 8 * mb // which is for huge pages that are partly used
	peak := func(options ...tenon.Option) int64 {
		m := load(t, grower(32), options...)
		defer m.Close()
		return peakDuring(t, func() {
			for range 2 {
				must(m.Run(t.Context()))(t)
			}
		})
	}
	if free := peak(); free <= limit+slack {
		t.Errorf("with no limit the peak is %d MB, so this shows nothing", free/mb)
	}
	if limited := peak(tenon.WithMemoryLimit(limit)); limited > limit+slack {
		t.Errorf("the peak is %d MB, under a limit of %d", limited/mb, limit/mb)
	}
}

func TestFreedTemporariesMakeRoomForOutputs(t *testing.T) {
	const size = 48 * mb
	m := load(t, assemble(nil, params(vector("", "")),
		constant(0, size/4),
		instr(format.OpAlloc, 4, regs{0}, regs{0}),
		instr(format.OpDispatch, kernelCount, regs{0, 0}, regs{0}),
		instr(format.OpOutput, 4, regs{0}, regs{0}),
		instr(format.OpDispatch, kernelCount, regs{0, 0}, regs{0}),
		instr(format.OpReturn, 0, regs{0}, regs{0})), tenon.WithMemoryLimit(64*mb))
	if peak := peakDuring(t, func() { must(m.Run(t.Context()))(t) }); peak > 64*mb {
		t.Errorf("the peak is %d MB, under a limit of 64", peak/mb)
	}
}

func TestMemoryComesBackAfterSmallCalls(t *testing.T) {
	useProcessors(t, 2)
	m := load(t, filler(format.OpAlloc))
	must(m.Run(t.Context(), steps(100)))(t)
	before := resident(t)
	peak := peakDuring(t, func() {
		var calls sync.WaitGroup
		for range 4 {
			calls.Go(func() {
				if _, err := m.Run(t.Context(), steps(48*mb/4)); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
	})
	for range 50 {
		must(m.Run(t.Context(), steps(100)))(t)
	}
	if kept := resident(t) - before; peak < 40*mb || kept > 12*mb {
		t.Errorf("of a peak of %d MB, %d are kept", peak/mb, kept/mb)
	}
}

func TestMemoryDoesNotGrowWithTheCallers(t *testing.T) {
	useProcessors(t, 2)
	const callers, words = 300, 4 * mb / 4
	m := load(t, filler(format.OpAlloc))
	peak := peakDuring(t, func() {
		var calls sync.WaitGroup
		for range callers {
			calls.Go(func() {
				if _, err := m.Run(t.Context(), steps(words)); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
	})
	// Two calls run at once, and a few more where a busy machine makes them look endless.
	if calls := peak / (4 * words); calls > callers/5 {
		t.Errorf("the peak is %d MB, which is that of %d calls", peak/mb, calls)
	}
}

func TestTheLimitsOfTheProcess(t *testing.T) {
	temporary, output := encode(t, filler(format.OpAlloc)), encode(t, filler(format.OpOutput))
	for field, resource := range map[string]int{"VmSize": unix.RLIMIT_AS, "VmData": unix.RLIMIT_DATA} {
		t.Run(field, func(t *testing.T) {
			const room = 400 * mb
			var before, now unix.Rlimit
			_ = unix.Getrlimit(resource, &before)
			limit := unix.Rlimit{Cur: uint64(status(t, field) + room), Max: before.Max}
			if unix.Setrlimit(resource, &limit) != nil || unix.Getrlimit(resource, &now) != nil || now != limit {
				t.Skip("the limit cannot be set, as under an emulator")
			}
			defer func() { _ = unix.Setrlimit(resource, &before) }()
			if usable := mem.Usable(); usable.Bytes > int64(limit.Cur) {
				t.Errorf("the default limit is %v, and the process may have %d", usable, limit.Cur)
			}
			for _, file := range [][]byte{temporary, output} {
				m := must(tenon.Load(file))(t)
				defer m.Close()
				wantError(t, failure(m.Run(t.Context(), steps(int64(limit.Cur)))), "over "+mem.Usable().Name)
				// This is under the limit, but not beside what the process has already.
				wantKind(t, "all the room", failure(m.Run(t.Context(), steps(int64(limit.Cur-mb)/4))), tenon.ErrOutOfMemory)
				must(m.Run(t.Context(), steps(16*mb/4)))(t)
			}
		})
	}
}
