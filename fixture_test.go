package tenon_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/runtime/cpu"
	"github.com/tenon/tenon/internal/target/toolchain"
)

// The tests of this package assemble their modules by hand, around the kernels in testdata/kernels.c, so that
// they reach each instruction whatever the compiler happens to emit.

// The kernels' ordinals.
const (
	kernelAdd = iota
	kernelCount
	kernelSlow
	kernelMeet
)

var kernels = []format.Kernel{
	{Name: "add", Buffers: 3, Sizes: 1},
	{Name: "count", Buffers: 1, Sizes: 1},
	{Name: "slow", Sizes: 1},
	{Name: "meet", Buffers: 1},
}

var library = sync.OnceValues(func() ([]byte, error) {
	tools, err := toolchain.Find()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kernels")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	object, shared := filepath.Join(dir, "kernels.o"), filepath.Join(dir, "kernels.so")
	var baseline machine.CPU
	for _, c := range machine.CPUs {
		if c.Arch == runtime.GOARCH {
			baseline = c
		}
	}
	compile := exec.Command(tools.Clang, append(toolchain.Flags(baseline), "-O1", "-fPIC", "-ffreestanding", "-c", "testdata/kernels.c", "-o", object)...)
	compile.Stderr = os.Stderr
	if err := compile.Run(); err != nil {
		return nil, err
	}
	if err := tools.Link(context.Background(), baseline, []string{object}, shared); err != nil {
		return nil, err
	}
	return os.ReadFile(shared)
})

type regs = []int32

func instr(op format.Opcode, imm int64, ints, buffers regs) format.Instr {
	return format.Instr{Op: op, Imm: imm, I: ints, B: buffers, Loc: format.NoLoc}
}

func constant(r int32, value int64) format.Instr { return instr(format.OpConst, value, regs{r}, nil) }

func vector(name, size string) format.Param {
	return format.Param{Name: name, DType: dtype.I32, Dims: []format.Dim{{Size: format.Dynamic, Name: size}}}
}

func params(list ...format.Param) []format.Param { return list }

// assemble returns a module that exports the code as "main".
func assemble(inputs, outputs []format.Param, code ...format.Instr) *format.Module {
	main := format.Function{Name: "main", Ints: 16, Buffers: 16, Code: code}
	for _, p := range format.Tensors(inputs) {
		main.IntArgs, main.BufferArgs = main.IntArgs+len(p.Dims), main.BufferArgs+1
	}
	return &format.Module{
		Exports:  []format.Export{{Name: "main", Signature: format.Signature{Inputs: inputs, Outputs: outputs}}},
		Programs: []format.Program{{Target: "cpu", Functions: []format.Function{main}, Kernels: kernels}},
	}
}

// adder adds two vectors twice, through a temporary: x + y + y. Each element counts as so much work.
func adder(work int64) *format.Module {
	return assemble(params(vector("x", "n"), vector("y", "n")), params(vector("sum", "n")),
		constant(2, work),
		instr(format.OpMulSize, 0, regs{2, 2, 0}, nil),
		instr(format.OpAlloc, 4, regs{0}, regs{2}),
		instr(format.OpDispatch, kernelAdd, regs{2, 0}, regs{0, 1, 2}),
		instr(format.OpOutput, 4, regs{0}, regs{3}),
		instr(format.OpDispatch, kernelAdd, regs{2, 0}, regs{2, 1, 3}),
		instr(format.OpReturn, 0, regs{0}, regs{3}))
}

func encode(t testing.TB, m *format.Module) []byte {
	t.Helper()
	if err := cpu.Available(); err != nil {
		t.Skip(err)
	}
	p := &m.Programs[0]
	if p.Variants == nil {
		p.Variants = []format.Variant{
			{Name: "future", Arch: runtime.GOARCH, Features: []string{"avx9000"}, Executables: format.Holding(nil, len(p.Kernels))},
			{Name: "baseline", Arch: runtime.GOARCH, Executables: format.Holding(must(library())(t), len(p.Kernels))},
		}
	}
	var file bytes.Buffer
	if err := format.Write(&file, m); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func load(t testing.TB, m *format.Module, options ...tenon.Option) *tenon.Module {
	t.Helper()
	module := must(tenon.Load(encode(t, m), options...))(t)
	t.Cleanup(func() {
		if err := module.Close(); err != nil {
			t.Error(err)
		}
	})
	return module
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func ints(values ...int32) *tenon.Tensor {
	x, _ := tenon.NewTensor(values, len(values))
	return x
}

func wantInts(t testing.TB, x *tenon.Tensor, want ...int32) {
	t.Helper()
	if got, err := tenon.Values[int32](x); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got[:min(len(got), 9)], err, want[:min(len(want), 9)])
	}
}

func wantError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error: %v\nwant one with: %s", err, want)
	}
}

// delegator returns what the import "f" makes of its input.
func delegator() *format.Module {
	v := params(vector("", ""))
	m := assemble(v, v, instr(format.OpImport, 0, regs{0, 1}, regs{0, 1}), instr(format.OpReturn, 0, regs{1}, regs{1}))
	m.Imports = []format.Import{{Name: "f", Signature: format.Signature{Inputs: v, Outputs: v}}}
	return m
}

func importing(f func(context.Context, *tenon.Tensor) (*tenon.Tensor, error)) tenon.Option {
	return tenon.WithImport("f", "(i32[?]) -> (i32[?])", func(ctx context.Context, args []*tenon.Tensor) ([]*tenon.Tensor, error) {
		y, err := f(ctx, args[0])
		return []*tenon.Tensor{y}, err
	})
}
