package lower

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
)

// Winograd returns the pass that computes convolutions by Winograd's minimal filtering, where a model of a CPU's costs says
// that it pays. It takes those with constant weights: of floats with F32 sums, or of bytes with no stride or dilation.
//
// Each becomes a Transform of tiles of the input, a Dot with a Transform of the weights, and a Transform of the products.
// The transformed weights are several times as large, so they are left for the module to compute as it loads. Sums of bytes
// stay exact. Those of floats round differently, to about 1e-5 of the largest terms, and an infinite or NaN input spoils the
// whole tile around it.
func Winograd(m machine.CPU, sizes dim.Estimates) func(*hlo.Func) *hlo.Func {
	return eachDot(func(p product) *hlo.Value {
		c, ok := asConvolution(p)
		switch {
		case !ok:
		case c.stride > 1 && canon.IsRectified(c.windows): // Skipping its zeros saves as much, with no larger weights.
		case p.dot.DType == dtype.F32 && c.weights.DType.Is(dtype.Float) && c.windows.DType.Is(dtype.Float):
			return c.transformedFloats(sizes)
		case p.dot.DType == dtype.I32 && c.stride == 1 && !c.isDilated() && (isByte(c.windows.DType) || c.attr.Magnitude != 0) && c.weights.DType == dtype.I8:
			return c.inIntegers(m, sizes)
		}
		return nil
	})
}

// transformedFloats returns the quickest form of a convolution of floats transformed, or nil if that would not pay.
func (c convolution) transformedFloats(sizes dim.Estimates) *hlo.Value {
	floats := arithmetic{2 * modelLanes, dtype.F32.Size()}
	_, direct := c.bestTile(sizes, floats, floats, 0)
	_, withoutTaps := bestTaps(c.product, sizes)
	best, tile, least := form{}, 1, min(direct, withoutTaps)
	for _, f := range c.forms(sizes) {
		if outputs, cycles := f.bestTile(sizes, floats, floats, f.longest); outputs > 1 && f.prepare+cycles < least {
			best, tile, least = f, outputs, f.prepare+cycles
		}
	}
	if tile == 1 || !isModerate(c.weights) {
		return nil
	}
	input, weight, output := polyphase(tile, best.taps, best.stride)
	return best.restore(best.transform(dtype.F32, input, weight, output, hlo.DotAttr{Remark: c.attr.Remark}))
}

// isModerate reports whether weights are finite, and stay so through any transform.
func isModerate(weights *hlo.Value) bool {
	x, ok := eval.Constant(weights)
	for i := 0; ok && i < x.Len(); i++ {
		ok = math.Abs(x.Float(i)) < 0x1p100
	}
	return ok
}

// A convolution is a Dot of windows and weights.
type convolution struct {
	product
	windows, weights *hlo.Value
	slides           []int // those of the windows' that have several taps
	taps, stride     int
}

// tapAxis is the axis of the windows that runs within a slide.
func (c convolution) tapAxis(slide int) int { return c.windows.Args[0].Rank() + slide }

func asConvolution(p product) (convolution, bool) {
	c, dot := convolution{product: p, windows: p.args[0], weights: p.args[1]}, p.dot
	if !canon.IsWeights(c.weights) || c.windows.Op != hlo.Window {
		return c, false
	}
	for i, s := range c.windows.Attr.(hlo.WindowAttr) {
		taps, static := c.windows.Shape[c.tapAxis(i)].Value()
		if static && taps == 1 {
			continue
		}
		if !static || s.Stride >= taps || c.taps != 0 && (c.taps != int(taps) || c.stride != int(s.Stride)) ||
			c.attr.Left[c.tapAxis(i)] < dot.Rank() || slices.Contains(c.attr.Right, c.attr.Left[s.Axis]) {
			return c, false
		}
		c.slides, c.taps, c.stride = append(c.slides, i), int(taps), int(s.Stride)
	}
	_, static := c.weights.Shape.Ints()
	return c, static && c.taps > 1 && len(c.slides) <= 2
}

// An arithmetic is what the cost model knows of one way to multiply.
type arithmetic struct {
	productsPerCycle float64
	weightBytes      int
}

// The cost model, in cycles of one core.
const (
	modelLanes          = 8
	weightBytesPerCycle = 5 // from memory
	cyclesPerTransform  = 0.6
	requiredGain        = 1.15
	// minChannelBytes keeps vectors full.
	minChannelBytes = 32
)

const (
	// A tile has at most maxSpan inputs. Up to accurateSpan, its error is about that of the plain sum, whose terms are more.
	maxSpan, accurateSpan = 8, 6
	// Each phase of a stride has at most phaseSpan, and the spans along all axes add up to at most maxStridedSpan.
	phaseSpan, maxStridedSpan = 4, 16
)

// span is the inputs of a tile along each axis.
func (c convolution) span(outputs int) int { return (outputs-1)*c.stride + c.taps }

// longestTile bounds the span of a plain convolution's tile. Along two axes, the errors of the two transforms multiply.
func (c convolution) longestTile() int {
	if len(c.slides) == 1 {
		return maxSpan
	}
	return accurateSpan
}

// bestTile returns how many outputs along each axis a tile should have: 1 for no transform. Its inputs are at most longest.
// It also returns the cycles that the convolution then takes.
func (c convolution) bestTile(estimates dim.Estimates, direct, transformed arithmetic, longest int) (int, float64) {
	sizes := c.attr.Sizes(c.windows.Shape, c.weights.Shape)
	var extents []float64
	batch, inputs, columns := 1.0, 1.0, 1.0
	for label, size := range sizes {
		n := estimates.Of(size)
		axis := slices.Index(c.attr.Left, label)
		slides := func(i int) bool { return c.slide(i).Axis == axis }
		switch {
		case slices.ContainsFunc(c.slides, slides):
			extents = append(extents, float64(n))
		case axis >= c.tapAxis(0):
		case axis < 0:
			columns *= float64(n)
		case label >= c.dot.Rank():
			inputs *= float64(n)
		case !slices.Contains(c.attr.Right, label):
			batch *= float64(n)
		}
	}
	whole := func(channels float64) float64 { return math.Ceil(channels/modelLanes) * modelLanes }
	cycles := func(outputs int) float64 {
		tiles, span := batch, math.Pow(float64(c.span(outputs)), float64(len(extents)))
		for _, extent := range extents {
			tiles *= math.Ceil(extent / float64(outputs))
		}
		products := func(a arithmetic) float64 {
			return span * inputs * whole(columns) * max(tiles/a.productsPerCycle, float64(a.weightBytes)/weightBytesPerCycle)
		}
		if outputs == 1 {
			return products(direct) / requiredGain
		}
		return products(transformed) + tiles*span*(whole(inputs)+whole(columns))*cyclesPerTransform
	}
	best := 1
	for outputs := 2; c.span(outputs) <= longest && int(min(inputs, columns))*transformed.weightBytes >= minChannelBytes; outputs++ {
		if cycles(outputs) < cycles(best) {
			best = outputs
		}
	}
	return best, cycles(best)
}

// transform builds the convolution from the three matrices. The factors of its Dot have the given type, and the attribute
// has all but the labels.
func (c convolution) transform(factors dtype.Type, input, weight, output [][]float64, attr hlo.DotAttr) *hlo.Value {
	b, outputs := c.b, len(output)
	x, slides := c.windows.Args[0], slices.Clone(c.windows.Attr.(hlo.WindowAttr))
	padded, tiled, whole := x.Shape, c.windows.Shape, c.dot.Shape
	// The product keeps each axis of taps, just after the axis that it slides along.
	kept := hlo.Range(c.dot.Rank())
	for _, i := range c.slides {
		axis := slides[i].Axis
		tiles := tiled[axis].CeilDiv(dim.Const(outputs))
		slides[i].Stride = int64(outputs * c.stride)
		padded = padded.With(axis, tiles.Times(slides[i].Stride).Plus(int64(c.taps-1)))
		tiled = tiled.With(axis, tiles).With(c.tapAxis(i), dim.Const(len(input)))
		whole = whole.With(c.attr.Left[axis], tiles.Times(int64(outputs)))
		kept = slices.Insert(kept, slices.Index(kept, c.attr.Left[axis])+1, c.attr.Left[c.tapAxis(i)])
	}
	x = b.Emit(hlo.Window, hlo.Type{DType: x.DType, Shape: tiled}, slides, resized(b, x, padded))

	weights := c.weights
	for _, i := range c.slides {
		x = b.Transform(factors, x, c.tapAxis(i), input)
		axis := slices.Index(c.attr.Right, c.attr.Left[c.tapAxis(i)])
		weights = b.Transform(factors, weights, axis, weight)
	}
	labels := c.labelsKeeping(kept)
	attr.Left, attr.Right = hlo.Pick(labels, c.attr.Left), hlo.Pick(labels, c.attr.Right)
	y := b.Emit(hlo.Dot, hlo.Type{DType: c.dot.DType, Shape: attr.Sizes(x.Shape, weights.Shape)[:len(kept)]}, attr, x, weights)
	for _, i := range c.slides {
		y = b.Transform(y.DType, y, labels[c.attr.Left[c.tapAxis(i)]], output)
	}
	return c.cropped(y, whole)
}

// cropped returns the convolution's result, from y, which has it and more when it is reshaped to whole.
func (c convolution) cropped(y *hlo.Value, whole dim.Shape) *hlo.Value {
	crop := hlo.SliceAttr{Start: make([]dim.Expr, len(whole)), Step: slices.Repeat([]dim.Expr{dim.One}, len(whole))}
	return c.b.Emit(hlo.Slice, c.dot.Type, crop, c.b.Reshape(y, whole))
}
