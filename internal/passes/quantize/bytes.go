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
//
// Given statistics, which may be nil, it first evens out the ranges of the channels, after SmoothQuant: it divides each channel
// of the activations by a factor, and multiplies the weights by it. It also takes out the mean error of rounding the weights.
func (l layer) inBytes(b *hlo.Builder, x *hlo.Value, weights *literal.Tensor, seen *Statistics) *hlo.Value {
	var factors []float64
	if seen != nil {
		factors = seen.smoothing()
	}
	w := l.roundWeights(weights, factors, seen)
	var q, scale, zero *hlo.Value
	if l.isConvolution() {
		q, scale, zero = l.withStaticRange(b, x, factors, seen)
	} else {
		q, scale, zero = l.withRangeOfRows(b, x, factors)
	}
	perColumn := func(values []float64) *hlo.Value {
		return canon.SpreadOverResult(b, l.Value, l.side, b.Const(literal.Floats(dtype.F32, values, w.columns...)))
	}
	sums := b.Convert(l.product(b, dtype.I32, dtype.Invalid, q, b.Const(w.bytes)), dtype.F32)
	y := b.Mul(b.Mul(b.Sub(sums, b.Mul(zero, perColumn(w.sums))), scale), perColumn(w.scales))
	if seen != nil {
		y = b.Add(y, perColumn(w.meanErrors))
	}
	return y
}

// roundedWeights is weights as bytes, with some figures for each column.
type roundedWeights struct {
	bytes                    *literal.Tensor
	columns                  []int // the shape of the rest
	scales, sums, meanErrors []float64
}

func (l layer) roundWeights(weights *literal.Tensor, factors []float64, seen *Statistics) roundedWeights {
	depth, rank := l.DepthAxes(l.side), len(weights.Shape)
	values, means := make([]float64, weights.Len()), make([]float64, weights.Len())
	for i := range values {
		values[i] = weights.Float(i)
	}
	if seen != nil {
		_, axes := l.channelAxes()
		for i, channel := range weights.Without(hlo.Others(rank, axes)) {
			values[i], means[i] = values[i]*factors[channel], seen.mean(channel)/factors[channel]
		}
	}
	w := roundedWeights{bytes: literal.New(dtype.I8, weights.Shape...), columns: hlo.Pick(weights.Shape, hlo.Others(rank, depth))}
	count := literal.Count(w.columns)
	w.scales, w.sums, w.meanErrors = slices.Repeat([]float64{leastScale}, count), make([]float64, count), make([]float64, count)
	for i, column := range weights.Without(depth) {
		w.scales[column] = max(w.scales[column], math.Abs(values[i])/math.MaxInt8)
	}
	for i, column := range weights.Without(depth) {
		n := math.RoundToEven(values[i] / w.scales[column])
		w.bytes.Data[i] = byte(int8(n))
		w.sums[column] += n
		w.meanErrors[column] += means[i] * (values[i] - n*w.scales[column])
	}
	return w
}

// withRangeOfRows returns x as bytes, and the scale and the zero point of each row, spread over the result.
func (l layer) withRangeOfRows(b *hlo.Builder, x *hlo.Value, factors []float64) (q, scale, zero *hlo.Value) {
	if factors != nil {
		s := l.reciprocals(b, factors, 1)
		x = b.Mul(x, b.Broadcast(s.Factors, x.Shape, s.Axes))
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
	return underViews(b, x, l.reciprocals(b, factors, step), zero), b.Float(dtype.F32, step), zero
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

// reciprocals returns the scale that divides each channel of the activations by its factor times step.
func (l layer) reciprocals(b *hlo.Builder, factors []float64, step float64) canon.Scale {
	axes, _ := l.channelAxes()
	shape, _ := l.activations().Shape.Pick(axes).Ints()
	x := literal.New(dtype.F32, shape...)
	for c, factor := range factors {
		x.SetFloat(c, 1/(factor*step))
	}
	return canon.Scale{Factors: b.Const(x), Axes: axes}
}

// channelAxes returns the axes that the activations and the weights share, outside any window, in the order of the weights.
func (l layer) channelAxes() (ofActivations, ofWeights []int) {
	x := l.activations()
	slides, _ := x.Attr.(hlo.WindowAttr)
	for axis, label := range l.attr.Labels(l.side) {
		i := slices.Index(l.attr.Labels(1-l.side), label)
		if i >= 0 && i < x.Rank()-len(slides) && x.Shape[i] != dim.One && !slices.ContainsFunc(slides, func(s hlo.Slide) bool { return s.Axis == i }) {
			ofActivations, ofWeights = append(ofActivations, i), append(ofWeights, axis)
		}
	}
	return ofActivations, ofWeights
}
