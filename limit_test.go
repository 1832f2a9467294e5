package tenon_test

import (
	"context"
	"math"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
)

// Each program needs exactly so many bytes.
func TestTheLimitCountsCopies(t *testing.T) {
	const n, size = 1 << 15, 4 << 15
	v, x := vector("", ""), ints(make([]int32, n)...)
	returning := func(buffers regs, code ...format.Instr) *format.Module {
		return assemble(params(v), params(v, v, v)[:len(buffers)], append(code, instr(format.OpReturn, 0, make(regs, len(buffers)), buffers))...)
	}
	alloc := func(op format.Opcode, r int32) format.Instr { return instr(op, 4, regs{0}, regs{r}) }
	weights := returning(regs{1, 1}, instr(format.OpConstant, 0, nil, regs{1}))
	weights.Constants = [][]byte{make([]byte, size)}
	importsTwice := returning(nil, instr(format.OpImport, 0, regs{0}, regs{0}), instr(format.OpImport, 0, regs{0}, regs{0}))
	importsTwice.Imports = []format.Import{{Name: "sink", Signature: format.Signature{Inputs: params(v)}}}
	sink := tenon.WithImport("sink", "(i32[?]) -> ()", func(context.Context, []*tenon.Tensor) ([]*tenon.Tensor, error) { return nil, nil })

	for name, c := range map[string]struct {
		module *format.Module
		needs  int64
	}{
		"an input, three times":   {returning(regs{0, 0, 0}), 3 * size},
		"a constant, twice":       {weights, 2 * size},
		"an output, twice":        {returning(regs{1, 1}, alloc(format.OpOutput, 1)), 2 * size},
		"two temporaries":         {returning(regs{1, 2}, alloc(format.OpAlloc, 1), alloc(format.OpAlloc, 2)), 3 * size},
		"outputs that are lost":   {returning(nil, alloc(format.OpOutput, 1), alloc(format.OpOutput, 1), alloc(format.OpOutput, 1)), 2 * size},
		"the argument of imports": {importsTwice, size},
	} {
		for _, device := range cpuAndMock {
			run := func(limit int64) error {
				onDevice(t, device)
				source := *c.module
				return failure(load(t, alsoForMock(t, &source), sink, tenon.WithDevice(device), tenon.WithMemoryLimit(limit)).Run(t.Context(), x))
			}
			if err := run(c.needs); err != nil {
				t.Errorf("%s, on %s: %v", name, device, err)
			}
			wantKind(t, name, run(c.needs-1), tenon.ErrOutOfMemory)
		}
	}
}

func TestTheLimitCountsTheItemsOfASequence(t *testing.T) {
	scalars := format.Param{DType: dtype.U8, Sequence: true}
	m := load(t, assemble(params(format.Param{DType: dtype.I64}), params(scalars),
		instr(format.OpLoad, int64(dtype.I64), regs{0}, regs{0}),
		constant(1, 0),
		instr(format.OpOutput, 1, regs{0}, regs{1}),
		instr(format.OpOutput, 8, regs{0, 1}, regs{2}),
		instr(format.OpReturn, 0, regs{0, 0, 1}, regs{1, 2})), tenon.WithMemoryLimit(1<<20))
	if items := must(m.Run(t.Context(), steps(1000)))(t)[0].Items(); len(items) != 1000 || cap(items[0].Bytes()) != 1 {
		t.Errorf("there are %d items, and the first has room for %d bytes", len(items), cap(items[0].Bytes()))
	}
	wantKind(t, "items of one byte", failure(m.Run(t.Context(), steps(1<<19))), tenon.ErrOutOfMemory)
}

func TestAHugeAbsentInputIsAnError(t *testing.T) {
	huge := format.Param{DType: dtype.I64, Dims: []format.Dim{{Size: math.MaxInt32}, {Size: 1 << 16}}, Optional: true}
	m := load(t, assemble(params(huge), nil, instr(format.OpReturn, 0, nil, nil)))
	wantKind(t, "its placeholder", failure(m.Run(t.Context(), nil)), tenon.ErrOutOfMemory)
}
