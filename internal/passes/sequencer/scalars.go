package sequencer

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// compute writes an instruction whose result is an integer, and returns the register of that.
func (f *function) compute(op format.Opcode, t dtype.Type, operands ...register) register {
	r := f.newInt()
	f.emit(op, int(t), slices.Concat(regs(r), operands), nil)
	return r
}

// integer returns a new register that holds n.
func (f *function) integer(n int64) register {
	r := f.compute(format.OpConst, dtype.Invalid)
	f.Code[len(f.Code)-1].Imm = n
	return r
}

// size returns a register that holds e, computing only what the open blocks have not.
func (f *function) size(e dim.Expr) register {
	for _, known := range slices.Backward(f.sizes) {
		if r, ok := known[e]; ok {
			return r
		}
	}
	r := f.computeSize(e)
	f.sizes[len(f.sizes)-1][e] = r
	return r
}

func (f *function) computeSize(e dim.Expr) register {
	if n, ok := e.Value(); ok {
		return f.integer(n)
	}
	terms := e.Terms()
	last := terms[len(terms)-1]
	product := dim.Product(last.Atoms...)
	switch term := product.Times(last.Coefficient); {
	case len(terms) > 1:
		return f.compute(format.OpAddSize, dtype.Invalid, f.size(e.Sub(term)), f.size(term))
	case last.Coefficient != 1:
		return f.compute(format.OpMulSize, dtype.Invalid, f.size(product), f.size(dim.Const(last.Coefficient)))
	case len(last.Atoms) > 1:
		return f.compute(format.OpMulSize, dtype.Invalid, f.size(last.Atoms[0]), f.size(dim.Product(last.Atoms[1:]...)))
	}
	switch kind, x, y := e.Atom(); kind {
	case dim.Quotient:
		return f.compute(format.OpDivSize, dtype.Invalid, f.size(x), f.size(y))
	case dim.Minimum:
		return f.compute(format.OpMin, dtype.I64, f.size(x), f.size(y))
	case dim.Maximum:
		return f.compute(format.OpMax, dtype.I64, f.size(x), f.size(y))
	}
	panic(fmt.Sprintf("sequencer: the size %v is not bound", e))
}

func (f *function) sizesOf(exprs []dim.Expr) []register {
	registers := make([]register, len(exprs))
	for i, e := range exprs {
		registers[i] = f.size(e)
	}
	return registers
}

// scalar returns an integer register that holds t.
func (f *function) scalar(t *formula.Tensor) register {
	switch {
	case t.Literal != nil:
		return f.size(dim.Const(t.Literal.Int(0)))
	case t.Host:
		return f.homes[t]
	}
	r := f.newInt()
	f.emit(format.OpLoad, int(t.DType), regs(r), regs(f.homes[t]))
	return r
}

func (f *function) scalars(tensors []*formula.Tensor) []register {
	registers := make([]register, len(tensors))
	for i, t := range tensors {
		registers[i] = f.scalar(t)
	}
	return registers
}

// read binds a symbol to a scalar, clamped to the symbol's bounds.
func (f *function) read(symbol dim.Expr, t *formula.Tensor) {
	_, lo, hi := symbol.Atom()
	r := f.scalar(t)
	if t.DType == dtype.U64 {
		r = f.compute(format.OpMin, dtype.U64, r, f.size(dim.Const(int64(dim.MaxSize))))
	}
	r = f.compute(format.OpMax, dtype.I64, r, f.size(lo))
	f.sizes[len(f.sizes)-1][symbol] = f.compute(format.OpMin, dtype.I64, r, f.size(hi))
}

var opcodes = map[hlo.Op]format.Opcode{
	hlo.Add: format.OpAdd, hlo.Sub: format.OpSub, hlo.Mul: format.OpMul, hlo.Div: format.OpDiv, hlo.Rem: format.OpRem,
	hlo.Min: format.OpMin, hlo.Max: format.OpMax, hlo.And: format.OpAnd, hlo.Or: format.OpOr, hlo.Xor: format.OpXor,
	hlo.Eq: format.OpEq, hlo.Lt: format.OpLt, hlo.Select: format.OpSelect,
}

// arithmetic evaluates an op on integer scalars.
func (f *function) arithmetic(v *hlo.Value, in []*formula.Tensor) register {
	switch v.Op {
	case hlo.Sizes:
		r := f.size(v.Attr.([]dim.Expr)[0])
		if v.DType == dtype.I64 || v.DType == dtype.Bool {
			return r
		}
		return f.compute(format.OpWrap, v.DType, r)
	case hlo.Entropy:
		return f.compute(format.OpEntropy, dtype.Invalid)
	}
	args, t := f.scalars(in), in[len(in)-1].DType
	not := func(r register) register { return f.compute(format.OpEq, dtype.I64, r, f.size(dim.Zero)) }
	switch {
	case v.Op == hlo.Convert && v.DType == dtype.Bool:
		return not(not(args[0]))
	case v.Op == hlo.Convert:
		return f.compute(format.OpWrap, v.DType, args[0])
	case v.Op == hlo.Not:
		return f.compute(format.OpXor, t, args[0], f.size(dim.Const(t.Wrap(-1))))
	case v.Op == hlo.Neg:
		return f.compute(format.OpSub, t, f.size(dim.Zero), args[0])
	case v.Op == hlo.Ne:
		return not(f.compute(format.OpEq, t, args...))
	case v.Op == hlo.Le:
		return not(f.compute(format.OpLt, t, args[1], args[0]))
	case v.Op == hlo.Add && t == dtype.Bool:
		return f.compute(format.OpOr, t, args...)
	}
	return f.compute(opcodes[v.Op], t, args...)
}
