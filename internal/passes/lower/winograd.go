package lower

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Winograd rewrites F32 convolutions with constant weights and stride 1, where a cost model says it pays, to compute
// several neighbouring outputs from fewer products. The result rounds differently, to about 1e-5 of the largest
// terms, and an infinite or NaN input spoils the whole tile of outputs around it.
func Winograd(f *hlo.Func) *hlo.Func {
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		if v.Op != hlo.Dot || v.DType != dtype.F32 {
			return nil
		}
		c, ok := asConvolution(v, r.NewAll(v.Args))
		if !ok {
			return nil
		}
		if outputs := c.bestTile(); outputs > 1 {
			return c.transform(r.Builder, outputs)
		}
		return nil
	})
}

// A convolution is a Dot of windows and weights.
type convolution struct {
	dot              *hlo.Value
	windows, weights *hlo.Value
	attr             hlo.DotAttr
	slides           []int // those of the windows' that have several taps
	taps             int
}

// tapAxis is the axis of the windows that runs within a slide.
func (c convolution) tapAxis(slide int) int { return c.windows.Args[0].Rank() + slide }

func asConvolution(dot *hlo.Value, args []*hlo.Value) (convolution, bool) {
	c := convolution{dot: dot, windows: args[0], weights: args[1], attr: dot.Attr.(hlo.DotAttr)}
	if !canon.IsWeights(c.weights) || c.windows.Op != hlo.Window || c.weights.DType != dtype.F32 {
		return c, false
	}
	for i, s := range c.windows.Attr.(hlo.WindowAttr) {
		taps, static := c.windows.Shape[c.tapAxis(i)].Value()
		if static && taps == 1 {
			continue
		}
		if !static || s.Stride != 1 || s.Dilation != 1 || c.taps != 0 && c.taps != int(taps) ||
			c.attr.Left[c.tapAxis(i)] < dot.Rank() || slices.Contains(c.attr.Right, c.attr.Left[s.Axis]) {
			return c, false
		}
		c.slides, c.taps = append(c.slides, i), int(taps)
	}
	_, static := c.weights.Shape.Ints()
	return c, static && c.taps > 1 && len(c.slides) <= 2
}

// The cost model, in cycles of one core.
const (
	productsPerCycle    = 16
	weightBytesPerCycle = 5 // from memory
	cyclesPerMix        = 0.6
	requiredGain        = 1.15
	// typicalLength stands in for each symbol in the size of an axis that a window slides along. Others count as 1.
	typicalLength = 512
	// minChannels keeps vectors full.
	minChannels = 16
)

// points are where the polynomials are evaluated, besides infinity. Later ones cost accuracy, so a transform along
// two axes takes only five.
var points = []float64{0, 1, -1, 2, -2, 0.5, -0.5}

// bestTile returns how many outputs along each axis a tile should have: 1 for no transform.
func (c convolution) bestTile() int {
	sizes := c.attr.Sizes(c.windows.Shape, c.weights.Shape)
	var extents []float64
	batch, inputs, columns := 1.0, 1.0, 1.0
	for label, size := range sizes {
		n, static := size.Value()
		axis := slices.Index(c.attr.Left, label)
		slides := func(i int) bool { return c.windows.Attr.(hlo.WindowAttr)[i].Axis == axis }
		switch {
		case slices.ContainsFunc(c.slides, slides):
			extents = append(extents, typical(size))
		case !static || axis >= c.tapAxis(0):
		case axis < 0:
			columns *= float64(n)
		case label >= c.dot.Rank():
			inputs *= float64(n)
		case !slices.Contains(c.attr.Right, label):
			batch *= float64(n)
		}
	}
	cycles := func(outputs int) float64 {
		tiles, span := batch, math.Pow(float64(outputs+c.taps-1), float64(len(extents)))
		for _, extent := range extents {
			tiles *= math.Ceil(extent / float64(outputs))
		}
		products := span * inputs * columns * max(tiles/productsPerCycle, 4.0/weightBytesPerCycle)
		if outputs == 1 {
			return products / requiredGain
		}
		return products + tiles*span*(inputs+columns)*cyclesPerMix
	}
	best, longest := 1, len(points)+1-2*(len(c.slides)-1)
	for outputs := 2; outputs+c.taps-1 <= longest && min(inputs, columns) >= minChannels; outputs++ {
		if cycles(outputs) < cycles(best) {
			best = outputs
		}
	}
	return best
}

func typical(size dim.Expr) float64 {
	lengths := dim.Bindings{}
	for _, symbol := range size.Symbols() {
		lengths[symbol] = dim.Const(typicalLength)
	}
	n, _ := size.Substitute(lengths).Value()
	return float64(n)
}

// toomCook returns the matrices that transform a tile's inputs, its weights and its products.
func toomCook(outputs, taps int) (input, weight, output [][]float64) {
	at := points[:outputs+taps-2]
	output = make([][]float64, outputs)
	for j := range len(at) + 1 {
		// The polynomial that is zero at every point but the j'th, and its value there.
		polynomial, scale := make([]float64, len(at)+1), 1.0
		polynomial[0] = 1
		for l, root := range at {
			if l == j {
				continue
			}
			for k := len(at); k > 0; k-- {
				polynomial[k] = polynomial[k-1] - root*polynomial[k]
			}
			if polynomial[0] *= -root; j < len(at) {
				scale *= at[j] - root
			}
		}
		powers := func(n int, scale float64) []float64 {
			row := make([]float64, n)
			for k := range row {
				if j < len(at) {
					row[k] = math.Pow(at[j], float64(k)) / scale
				} else if k == n-1 {
					row[k] = 1
				}
			}
			return row
		}
		input, weight = append(input, polynomial), append(weight, powers(taps, scale))
		for i, power := range powers(outputs, 1) {
			output[i] = append(output[i], power)
		}
	}
	return input, weight, output
}

func (c convolution) transform(b *hlo.Builder, outputs int) *hlo.Value {
	input, weight, output := toomCook(outputs, c.taps)
	x, slides := c.windows.Args[0], slices.Clone(c.windows.Attr.(hlo.WindowAttr))
	padded, tiled, whole := x.Shape, c.windows.Shape, c.dot.Shape
	// The product keeps each axis of taps, just after the axis that it slides along.
	kept := hlo.Range(c.dot.Rank())
	for _, i := range c.slides {
		axis := slides[i].Axis
		tiles := tiled[axis].CeilDiv(dim.Const(outputs))
		slides[i].Stride = int64(outputs)
		padded = padded.With(axis, tiles.Times(int64(outputs)).Plus(int64(c.taps-1)))
		tiled = tiled.With(axis, tiles).With(c.tapAxis(i), dim.Const(len(input)))
		whole = whole.With(c.attr.Left[axis], tiles.Times(int64(outputs)))
		kept = slices.Insert(kept, slices.Index(kept, c.attr.Left[axis])+1, c.attr.Left[c.tapAxis(i)])
	}
	zeros, ones := make([]dim.Expr, x.Rank()), slices.Repeat([]dim.Expr{dim.One}, x.Rank())
	x = b.Emit(hlo.Pad, hlo.Type{DType: x.DType, Shape: padded}, hlo.PadAttr{Low: zeros, Step: ones}, x, b.Float(x.DType, 0))
	x = b.Emit(hlo.Window, hlo.Type{DType: x.DType, Shape: tiled}, slides, x)

	weights := c.weights
	for _, i := range c.slides {
		x = b.Mix(x, c.tapAxis(i), input)
		axis := slices.Index(c.attr.Right, c.attr.Left[c.tapAxis(i)])
		transformed, ok := eval.Constant(b.Mix(weights, axis, weight))
		if !ok || !transformed.Finite() {
			return nil
		}
		weights = b.Const(transformed)
	}
	labels := hlo.Inverse(slices.Concat(kept, hlo.Others(len(c.attr.Sizes(tiled, weights.Shape)), kept)))
	y := b.Dot(x.DType, len(kept), x, hlo.Pick(labels, c.attr.Left), weights, hlo.Pick(labels, c.attr.Right))
	for _, i := range c.slides {
		y = b.Mix(y, labels[c.attr.Left[c.tapAxis(i)]], output)
	}
	crop := hlo.SliceAttr{Start: make([]dim.Expr, len(whole)), Step: slices.Repeat([]dim.Expr{dim.One}, len(whole))}
	return b.Emit(hlo.Slice, c.dot.Type, crop, b.Reshape(y, whole))
}
