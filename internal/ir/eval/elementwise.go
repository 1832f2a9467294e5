package eval

import (
	"encoding/binary"
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// An element is the bits of one element of a tensor. Only a C128 has high ones.
type element struct{ bits, high uint64 }

func load(x *literal.Tensor, i int) element {
	if x.DType == dtype.C128 {
		return element{binary.LittleEndian.Uint64(x.Data[16*i:]), binary.LittleEndian.Uint64(x.Data[16*i+8:])}
	}
	return element{bits: x.Bits(i)}
}

func store(x *literal.Tensor, i int, e element) {
	if x.DType == dtype.C128 {
		binary.LittleEndian.PutUint64(x.Data[16*i:], e.bits)
		binary.LittleEndian.PutUint64(x.Data[16*i+8:], e.high)
		return
	}
	x.SetBits(i, e.bits)
}

func truth(holds bool) element {
	if holds {
		return element{bits: 1}
	}
	return element{}
}

// A scalarFunc is an elementwise op on certain types. A unary one ignores y.
type scalarFunc func(x, y element) element

// scalarOp returns any elementwise op but Select.
func scalarOp(op hlo.Op, to, from dtype.Type) scalarFunc {
	switch {
	case op == hlo.Convert:
		return conversion(to, from)
	case op == hlo.Bitcast:
		return bitcast(to)
	case from.Is(dtype.Float):
		return floatOp(op, to, from)
	case from.Is(dtype.Complex):
		return complexOp(op, from)
	}
	return integerOp(op, from)
}

func elementwise(op hlo.Op, to dtype.Type, args ...*literal.Tensor) *literal.Tensor {
	x, y := args[0], args[len(args)-1]
	result := literal.New(to, x.Shape...)
	count := result.Len()
	if op == hlo.Select {
		for i, condition := range x.Data {
			store(result, i, load(args[2-min(condition, 1)], i))
		}
		return result
	}
	if x.DType == dtype.F32 && arithmetic32(op, result.Data, x.Data, y.Data) {
		return result
	}
	apply := scalarOp(op, to, x.DType)
	if size := x.DType.Size(); len(args) == 1 && size <= 2 && count > 2<<(8*size) {
		apply = tabulate(apply, 1<<(8*size))
	}
	for i := range count {
		store(result, i, apply(load(x, i), load(y, i)))
	}
	return result
}

// tabulate evaluates a unary op on every bit pattern once, which pays when converting a model's narrow weights.
func tabulate(apply scalarFunc, patterns int) scalarFunc {
	table := make([]element, patterns)
	for bits := range table {
		table[bits] = apply(element{bits: uint64(bits)}, element{})
	}
	return func(x, _ element) element { return table[x.bits] }
}

// arithmetic32 is a quick path for the ops that most of a model's elements go through. It reports whether it has op.
func arithmetic32(op hlo.Op, result, x, y []byte) bool {
	switch op {
	case hlo.Add:
		map32(result, x, y, func(a, b float32) float32 { return a + b })
	case hlo.Sub:
		map32(result, x, y, func(a, b float32) float32 { return a - b })
	case hlo.Mul:
		map32(result, x, y, func(a, b float32) float32 { return a * b })
	case hlo.Div:
		map32(result, x, y, func(a, b float32) float32 { return a / b })
	case hlo.Max:
		map32(result, x, y, func(a, b float32) float32 { return max(a, b) })
	case hlo.Min:
		map32(result, x, y, func(a, b float32) float32 { return min(a, b) })
	default:
		return false
	}
	return true
}

func map32(result, x, y []byte, apply func(a, b float32) float32) {
	for i := 0; i < len(result); i += 4 {
		a, b := binary.LittleEndian.Uint32(x[i:]), binary.LittleEndian.Uint32(y[i:])
		binary.LittleEndian.PutUint32(result[i:], math.Float32bits(apply(math.Float32frombits(a), math.Float32frombits(b))))
	}
}
