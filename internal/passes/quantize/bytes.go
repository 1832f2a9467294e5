package quantize

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// leastScale keeps the reciprocal of a scale finite.
const leastScale = 0x1p-100

// inBytes builds a layer from weights of I8, with a scale for each column, and activations of U8. Those of a convolution have the
// range that calibration saw. Others have the range of their own row, so that no row's result depends on another.
// The statistics may be nil.
func (l layer) inBytes(b *hlo.Builder, x *hlo.Value, weights *literal.Tensor, seen *Statistics) *hlo.Value {
	w := roundedOnce(seen, func() byteWeights { return l.toBytes(weights, seen) })
	var q, scale, zero *hlo.Value
	if l.isConvolution() {
		q, scale, zero = l.withStaticRange(b, x, w.factors, seen)
	} else {
		q, scale, zero = l.withRangeOfRows(b, x, w.equaliser)
	}
	sums := b.Convert(l.product(b, dtype.I32, dtype.Invalid, q, b.Const(w.bytes)), dtype.F32)
	y := b.Mul(b.Mul(b.Sub(sums, b.Mul(zero, l.perColumn(b, w.sums))), scale), l.perColumn(b, w.scales))
	return l.biased(b, y, w.meanErrors)
}

// byteWeights is weights as bytes, with some figures for each column.
type byteWeights struct {
	equaliser
	bytes                    *literal.Tensor
	scales, sums, meanErrors []float64
}

func (l layer) toBytes(weights *literal.Tensor, seen *Statistics) byteWeights {
	w := byteWeights{equaliser: l.equalise(weights, seen), bytes: literal.New(dtype.I8, weights.Shape...)}
	count, columns := literal.Count(l.columns()), make([]int32, weights.Len())
	w.scales, w.sums = slices.Repeat([]float64{leastScale}, count), make([]float64, count)
	for i, column := range weights.Without(l.DepthAxes(l.side)) {
		columns[i] = int32(column)
	}
	_, axes := l.channelAxes()
	for i, channel := range weights.Without(hlo.Others(len(weights.Shape), axes)) {
		w.scales[columns[i]] = max(w.scales[columns[i]], math.Abs(weights.Float(i))*w.factor(channel)/math.MaxInt8)
	}
	w.meanErrors = l.round(weights, seen, w.equaliser, func(i int, x float64) float64 {
		n := min(max(math.RoundToEven(x/w.scales[columns[i]]), -math.MaxInt8), math.MaxInt8)
		w.bytes.Data[i] = byte(int8(n))
		w.sums[columns[i]] += n
		return n * w.scales[columns[i]]
	})
	return w
}

// withRangeOfRows returns x as bytes, and the scale and the zero point of each row, spread over the result.
func (l layer) withRangeOfRows(b *hlo.Builder, x *hlo.Value, e equaliser) (q, scale, zero *hlo.Value) {
	spread := func(s canon.Scale) *hlo.Value { return b.Broadcast(s.Factors, x.Shape, s.Axes) }
	if e.centres != nil {
		x = b.Sub(x, spread(l.perChannel(b, e.centre)))
	}
	if e.factors != nil {
		x = b.Mul(x, spread(l.perChannel(b, func(c int) float64 { return 1 / e.factors[c] })))
	}
	depth, number := l.DepthAxes(1-l.side), func(f float64) *hlo.Value { return b.Float(dtype.F32, f) }
	inSteps := func(extreme hlo.Op) *hlo.Value {
		return b.Mul(b.Map(extreme, b.Reduce(extreme, x, depth...), number(0)), number(1.0/math.MaxUint8))
	}
	lo := inSteps(hlo.Min)
	scale = b.Map(hlo.Max, b.Sub(inSteps(hlo.Max), lo), number(leastScale))
	zero = b.Map(hlo.RoundEven, b.Mul(b.Div(lo, scale), number(-math.MaxUint8)))
	overRow := func(v *hlo.Value) *hlo.Value { return b.Broadcast(v, x.Shape, hlo.Others(x.Rank(), depth)) }
	q = toBytes(b, x, overRow(b.Div(number(1), scale)), overRow(zero))
	return q, canon.SpreadOverResult(b, l.Value, 1-l.side, scale), canon.SpreadOverResult(b, l.Value, 1-l.side, zero)
}

func toBytes(b *hlo.Builder, x, multiplier, zero *hlo.Value) *hlo.Value {
	return b.Convert(b.Add(b.Map(hlo.RoundEven, b.Mul(x, multiplier)), zero), dtype.U8)
}

// withStaticRange returns x as bytes, and one scale and one zero point for all of it. What is out of range saturates.
func (l layer) withStaticRange(b *hlo.Builder, x *hlo.Value, factors []float64, seen *Statistics) (q, scale, zero *hlo.Value) {
	var lo, hi float64
	for c, factor := range factors {
		lo, hi = min(lo, seen.least[c]/factor), max(hi, seen.greatest[c]/factor)
	}
	step := max((hi-lo)/math.MaxUint8, leastScale)
	zero = b.Float(dtype.F32, math.Round(-lo/step))
	multipliers := l.perChannel(b, func(c int) float64 { return 1 / (factors[c] * step) })
	return underViews(b, x, multipliers, zero), b.Float(dtype.F32, step), zero
}

// underViews quantises x beneath its windows and its padding, so that the layer before can store bytes.
func underViews(b *hlo.Builder, x *hlo.Value, multipliers canon.Scale, zero *hlo.Value) *hlo.Value {
	inner, passes, args := multipliers, false, make([]*hlo.Value, 1)
	switch x.Op {
	case hlo.Window:
		passes = true
	case hlo.Reshape:
		inner, passes = multipliers.Reshaped(b, x.Shape, x.Args[0].Shape)
	case hlo.Transpose:
		inner.Axes, passes = hlo.Pick(x.Axes(), inner.Axes), true
	case hlo.Pad:
		attr, padding := x.Attr.(hlo.PadAttr), x.Args[1].Splat()
		args, passes = append(args, b.Convert(zero, dtype.U8)), padding != nil && padding.Float(0) == 0 && !slices.ContainsFunc(inner.Axes, func(axis int) bool {
			return attr.Low[axis] != dim.Zero || attr.Step[axis] != dim.One || x.Shape[axis] != x.Args[0].Shape[axis]
		})
	}
	if !passes {
		return toBytes(b, x, b.Broadcast(multipliers.Factors, x.Shape, multipliers.Axes), zero)
	}
	args[0] = underViews(b, x.Args[0], inner, zero)
	return b.Emit(x.Op, hlo.Type{DType: dtype.U8, Shape: x.Shape}, x.Attr, args...)
}
