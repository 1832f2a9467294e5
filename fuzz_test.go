package tenon_test

import (
	"bytes"
	"context"
	"math"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/cpu"
)

// FuzzBytecode holds the verifier to all that the VM takes for granted: whatever passes it must run to a result or
// an error. There are no kernels, since those are trusted.
func FuzzBytecode(f *testing.F) {
	if err := cpu.Available(); err != nil {
		f.Skip(err)
	}
	for op := range byte(format.OpReturn + 1) {
		for _, counts := range []byte{0x01, 0x03, 0x10, 0x11, 0x20, 0x22} {
			f.Add([]byte{op, counts, 1, 0, 1, 0, 1}, []byte{op, counts, byte(dtype.I32), 1, 1, 0, 0})
		}
	}
	f.Fuzz(func(t *testing.T, main, callee []byte) {
		signature := format.Signature{Inputs: params(vector("x", "n")), Outputs: params(vector("y", ""))}
		m := assemble(signature.Inputs, signature.Outputs, instructions(main)...)
		m.Constants, m.Imports = [][]byte{nil, []byte("constant")}, []format.Import{{Name: "same", Signature: signature}}
		p := &m.Programs[0]
		p.Kernels, p.Messages = nil, []string{"", "{} and {}"}
		p.Functions = append(p.Functions, format.Function{Ints: 4, Buffers: 4, IntArgs: 1, BufferArgs: 1, Code: instructions(callee)})
		var file bytes.Buffer
		if format.Write(&file, m) != nil {
			return
		}
		same := tenon.WithImport("same", "(i32[n]) -> (i32[?])", func(_ context.Context, args []*tenon.Tensor) ([]*tenon.Tensor, error) {
			return args, nil
		})
		module := must(tenon.Load(file.Bytes(), same, tenon.WithMemoryLimit(1<<20)))(t)
		defer module.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Millisecond)
		defer cancel()
		x := ints(1, 2)
		_, _ = module.Run(ctx, x)
		_ = module.Functions()[0].RunInto(ctx, []*tenon.Tensor{ints(0, 0)}, x)
		wantInts(t, x, 1, 2)
	})
}

// instructions spells each as an opcode, its numbers of buffers and of integers in a byte, an immediate and registers.
func instructions(text []byte) (code []format.Instr) {
	next := func() (b byte) {
		if len(text) > 0 {
			b, text = text[0], text[1:]
		}
		return b
	}
	registers := func(n byte) (list regs) {
		for range n % 8 {
			list = append(list, int32(next()%5))
		}
		return list
	}
	for len(text) > 0 {
		op, counts, imm := format.Opcode(next()), next(), int64(int8(next()))
		if imm < -64 {
			imm = math.MinInt64>>(imm&63) ^ -(imm & 1)
		}
		code = append(code, instr(op, imm, registers(counts), registers(counts>>4)))
	}
	return append(code, instr(format.OpReturn, 0, regs{0}, regs{0}))
}
