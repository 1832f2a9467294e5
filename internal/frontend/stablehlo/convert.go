package stablehlo

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/stablehlo/mlir"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

func conversionRules() table {
	return table{
		"convert":            single(1, convert),
		"bitcast_convert":    single(1, bitcastConvert).onStorage(),
		"reduce_precision":   single(1, reducePrecision).on(dtype.Float),
		"uniform_quantize":   single(1, convert),
		"uniform_dequantize": single(1, convert),
	}
}

func convert(n *node) *hlo.Value {
	x := n.term(n.args[0])
	if !n.elements().Is(dtype.Complex) {
		x = x.real()
	}
	return x.convert(n.elements()).Value
}

// dequantised lowers an op on quantised tensors as the specification defines it: on the numbers that they stand for.
func (n *node) dequantised(lower func(*node) []*hlo.Value) []*hlo.Value {
	for i, t := range n.leaves(typesOf(n.op.Operands)) {
		if q := t.Quant; q != nil {
			scale, zero := n.quantParameters(q, n.args[i].Shape)
			n.args[i] = n.term(n.args[i]).convert(q.Expressed).minus(zero).times(scale).Value
		}
	}
	declared := slices.Clone(n.results)
	for i, t := range declared {
		if t.Quant != nil {
			n.results[i].DType = t.Quant.Expressed
		}
	}
	results := lower(n)
	for i, t := range declared[:min(len(declared), len(results))] {
		if q := t.Quant; q != nil {
			scale, zero := n.quantParameters(q, results[i].Shape)
			x := n.term(results[i]).convert(q.Expressed).over(scale).plus(zero)
			results[i] = x.apply(hlo.Max, float64(q.Min)).apply(hlo.Min, float64(q.Max)).apply(hlo.RoundEven).convert(t.DType).Value
		}
	}
	return results
}

func (n *node) quantParameters(q *mlir.Quant, shape dim.Shape) (scale, zero term) {
	var axes, sizes []int
	if q.Axis >= 0 {
		axes, sizes = []int{q.Axis}, []int{len(q.Scales)}
	}
	spread := func(x *literal.Tensor) term { return n.term(n.Broadcast(n.Const(x), shape, axes)) }
	return spread(literal.Floats(q.Expressed, q.Scales, sizes...)), spread(literal.Ints(q.Expressed, q.ZeroPoints, sizes...))
}

// width is the number of bits that an element has in StableHLO.
func width(t dtype.Type) int {
	if t == dtype.Bool {
		return 1
	}
	return t.Bits()
}

// word is the unsigned type that holds the bits of t's part.
func (n *node) word(t dtype.Type) dtype.Type {
	word := dtype.Of(dtype.Unsigned, t.Part().Bits())
	n.require(word.Valid(), "is not supported on %v", t)
	return word
}

// bitcastConvert may split each element along a new last axis, or join those along the last, the low bits first.
func bitcastConvert(n *node) *hlo.Value {
	x, from, to := n.args[0], n.args[0].DType, n.elements()
	if from == to || width(from) == width(to) && from.Is(dtype.Real) && to.Is(dtype.Real) {
		return n.Bitcast(x, to)
	}
	outer, shape, total := x.Shape, x.Shape, max(width(from), width(to))
	if width(from) > width(to) {
		shape = slices.Concat(outer, dim.Static(total/width(to)))
	} else if width(from) < width(to) {
		n.require(x.Rank() > 0, "cannot make %v of one %v", to, from)
		outer, shape = outer[:x.Rank()-1], outer[:x.Rank()-1]
	}
	within := func(sizes ...int) dim.Shape { return slices.Concat(outer, dim.Static(sizes...)) }
	if from.Is(dtype.Complex) {
		column := slices.Concat(x.Shape, dim.Static(1))
		x = n.Concat(x.Rank(), n.Reshape(n.Map(hlo.Real, x), column), n.Reshape(n.Map(hlo.Imag, x), column))
	}
	if from == dtype.Bool {
		x = n.Convert(x, dtype.U8)
	}
	x = n.Bitcast(x, n.word(from))

	before, after := width(from.Part()), width(to.Part())
	wide, narrow := max(before, after), min(before, after)
	pieces, last := within(total/wide, wide/narrow), len(outer)+1
	shifts := func(t dtype.Type) term { return n.term(n.Iota(t, pieces, last)).times(narrow) }
	if before > after {
		x = n.Broadcast(n.Reshape(x, within(total/wide)), pieces, hlo.Range(last))
		x = n.term(x).apply(hlo.ShiftRightLogical, shifts(x.DType)).and(uint64(1)<<narrow - 1).Value
	} else if before < after {
		x = n.Reduce(hlo.Or, n.term(n.Reshape(x, pieces)).convert(n.word(to)).apply(hlo.ShiftLeft, shifts(n.word(to))).Value, last)
	}

	if to == dtype.Bool {
		return n.Reshape(n.Convert(x, to), shape)
	}
	x = n.Bitcast(n.Convert(x, n.word(to)), to.Part())
	if to.Is(dtype.Complex) {
		x = n.Reshape(x, slices.Concat(shape, dim.Static(2)))
		return n.Map(hlo.Complex, n.element(x, len(shape), 0), n.element(x, len(shape), 1))
	}
	return n.Reshape(x, shape)
}

// reducePrecision rounds to fewer mantissa bits, ties to even, and then turns what fewer exponent bits cannot
// hold as a normal number into infinity or zero.
func reducePrecision(n *node) *hlo.Value {
	exponent, mantissa := n.attrs().integer("exponent_bits"), n.attrs().integer("mantissa_bits")
	n.require(exponent >= 1 && mantissa >= 0, "needs at least 1 exponent bit and 0 mantissa bits, not %d and %d", exponent, mantissa)
	x := n.term(n.args[0])
	if x.DType.Format().Specials != dtype.IEEE {
		x = x.widened()
	}
	format, bits := x.DType.Format(), x.bitcast(n.word(x.DType))
	if dropped := int64(format.Mantissa) - mantissa; dropped > 0 {
		odd := bits.apply(hlo.ShiftRightLogical, int(dropped)).and(1)
		bits = bits.plus(odd).plus(uint64(1)<<(dropped-1) - 1).and(^uint64(0) << dropped)
	}
	if exponent < int64(format.Exponent) {
		field := func(e int) uint64 { return uint64(e) << format.Mantissa }
		bias, infinity := 1<<(exponent-1)-1, field(1<<format.Exponent-1)
		scale, sign := bits.and(infinity), bits.and(format.SignBit())
		bits = scale.above(field(format.Bias+bias)).choose(sign.or(infinity), scale.atMost(field(format.Bias-bias)).choose(sign, bits))
	}
	var ofNaN operand = x
	if mantissa == 0 {
		ofNaN = math.Inf(1)
	}
	return x.isNaN().choose(ofNaN, bits.bitcast(x.DType)).convert(n.args[0].DType).Value
}
