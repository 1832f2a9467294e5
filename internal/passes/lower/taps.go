package lower

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// SeparateTaps returns the pass that takes taps of a convolution out of its product, and adds up their shifted results afterwards,
// where a model of a CPU's costs says that it pays. It has two forms:
//
//   - The taps become columns of one product. That fills the vectors where there are only a few output channels, and it multiplies
//     none of the padding that a transposed convolution has around its input.
//   - Each tap has a product of its own, over only the pixels for which it is not on padding. With a wide dilation or a tiny image,
//     those are few.
//
// It takes convolutions of floats with one group and constant, finite weights. Only the order of their sums changes.
func SeparateTaps(sizes dim.Estimates) func(*hlo.Func) *hlo.Func {
	return eachDot(func(p product) *hlo.Value {
		if build, _ := bestTaps(p, sizes); build != nil && isModerate(p.weights()) {
			return build()
		}
		return nil
	})
}

// bestTaps returns the quickest form of a product with separate taps, and its cycles. If none pays, those are nil and infinity.
func bestTaps(p product, sizes dim.Estimates) (build func() *hlo.Value, cycles float64) {
	c, ok := findTaps(p, 2)
	if !ok {
		return nil, math.Inf(1)
	}
	model := c.costModel(sizes)
	build, cycles = c.oneByOne, model.oneByOne()
	for _, axes := range [][]tapAxis{c.axes[len(c.axes)-1:], c.axes} {
		if less := model.asColumns(axes); less < cycles {
			build, cycles = func() *hlo.Value { return c.asColumns(axes) }, less
		}
	}
	if cycles >= model.asColumns(nil)/requiredGain {
		return nil, math.Inf(1)
	}
	return build, cycles
}

// A tapped is a convolution whose taps may be separated along some axes.
type tapped struct {
	product
	axes []tapAxis
	pad  *hlo.Value // the Pad with zeros that the windows slide over, perhaps through a Reshape, or nil
}

// A tapAxis is a slide of stride 1.
type tapAxis struct {
	hlo.Slide
	taps       int64
	label, tap int      // of the positions and of the taps, in the Dot
	low, size  dim.Expr // the zeros before the input, and its size without them
	outputs    dim.Expr
}

// findTaps takes the axes that have at least so many.
func findTaps(p product, least int64) (c tapped, ok bool) {
	windows := p.args[0]
	if c.product = p; p.dot.DType != dtype.F32 || p.side != 1 || windows.Op != hlo.Window || !canon.IsWeights(p.weights()) {
		return c, false
	}
	x := windows.Args[0]
	if c.pad = x; x.Op == hlo.Reshape {
		c.pad = x.Args[0]
	}
	if c.pad.Op != hlo.Pad || c.pad.Args[1].Splat() == nil || c.pad.Args[1].Splat().Float(0) != 0 {
		c.pad = nil
	}
	for i, s := range windows.Attr.(hlo.WindowAttr) {
		a := tapAxis{Slide: s, label: p.attr.Left[s.Axis], tap: p.attr.Left[x.Rank()+i], size: x.Shape[s.Axis], outputs: windows.Shape[s.Axis]}
		if a.taps, _ = windows.Shape[x.Rank()+i].Value(); a.taps < least || s.Stride != 1 || a.tap < p.dot.Rank() || slices.Contains(p.attr.Right, a.label) {
			continue
		}
		if axis, padded := c.paddedAxis(a); padded {
			a.low, a.size = c.pad.Attr.(hlo.PadAttr).Low[axis], c.pad.Args[0].Shape[axis]
		}
		c.axes = append(c.axes, a)
	}
	_, static := p.weights().Shape.Ints()
	hasGroups := slices.ContainsFunc(p.attr.Right, func(label int) bool {
		return label < p.dot.Rank() && slices.Contains(p.attr.Left, label) && p.dot.Shape[label] != dim.One
	})
	return c, static && len(c.axes) > 0 && !hasGroups
}

// paddedAxis returns the axis of the Pad that a slide is along, if that has zeros only at its ends.
func (c tapped) paddedAxis(a tapAxis) (axis int, ok bool) {
	x := c.args[0].Args[0]
	if c.pad == nil {
		return 0, false
	}
	axis = a.Axis + c.pad.Rank() - x.Rank()
	if axis < 0 || !c.pad.Shape[axis:].Equal(x.Shape[a.Axis:]) {
		return 0, false
	}
	attr := c.pad.Attr.(hlo.PadAttr)
	return axis, attr.Step[axis] == dim.One && attr.Low[axis].IsConst()
}

// shift returns by how much the input's index is above the output's, for one tap.
func (a tapAxis) shift(tap int64) dim.Expr { return dim.Const(tap * a.Dilation).Sub(a.low) }

// overlap returns the outputs for which a tap is not on padding: the first of them, and how many.
func (a tapAxis) overlap(tap int64) (first, count dim.Expr) {
	first = dim.Max(a.shift(tap).Neg(), dim.Zero)
	return first, dim.Max(dim.Min(a.outputs, a.size.Sub(a.shift(tap))).Sub(first), dim.Zero)
}

func tapCounts(axes []tapAxis) (counts dim.Shape) {
	for _, a := range axes {
		counts = append(counts, dim.Const(a.taps))
	}
	return counts
}

// eachTap runs body with the index of each tap along some axes.
func eachTap(axes []tapAxis, body func(taps []int64)) {
	count, _ := tapCounts(axes).Count().Value()
	for i := range count {
		index := make([]int64, len(axes))
		for j, e := range tapCounts(axes).Unflatten(dim.Const(i)) {
			index[j], _ = e.Value()
		}
		body(index)
	}
}

// without returns the left factor and its labels, with no padding and no window along some axes.
func (c tapped) without(axes []tapAxis) (x *hlo.Value, labels []int) {
	windows := c.args[0]
	x = windows.Args[0]
	if c.pad != nil {
		attr, padded, shape := c.pad.Attr.(hlo.PadAttr), c.pad.Shape, x.Shape
		for _, a := range axes {
			if axis, ok := c.paddedAxis(a); ok {
				attr.Low, padded, shape = dim.Shape(attr.Low).With(axis, dim.Zero), padded.With(axis, a.size), shape.With(a.Axis, a.size)
			}
		}
		x = c.b.Emit(hlo.Pad, hlo.Type{DType: x.DType, Shape: padded}, attr, c.pad.Args...)
		x = c.b.Emit(hlo.Reshape, hlo.Type{DType: x.DType, Shape: shape}, nil, x)
	}
	var slides hlo.WindowAttr
	shape, labels := x.Shape, slices.Clone(c.attr.Left[:x.Rank()])
	for i, s := range windows.Attr.(hlo.WindowAttr) {
		if label := c.attr.Left[x.Rank()+i]; !slices.ContainsFunc(axes, func(a tapAxis) bool { return a.tap == label }) {
			slides, labels = append(slides, s), append(labels, label)
			shape = append(shape.With(s.Axis, windows.Shape[s.Axis]), windows.Shape[x.Rank()+i])
		}
	}
	if slides != nil {
		x = c.b.Emit(hlo.Window, hlo.Type{DType: x.DType, Shape: shape}, slides, x)
	}
	return x, labels
}

// multiply returns the product of a left factor and some of the weights, with the taps along some axes as its last axes.
func (c tapped) multiply(x *hlo.Value, labels []int, weights *hlo.Value, axes []tapAxis) *hlo.Value {
	kept := hlo.Range(c.dot.Rank())
	for _, a := range axes {
		kept = append(kept, a.tap)
	}
	attr, renamed := c.attr, c.labelsKeeping(kept)
	attr.Left, attr.Right = hlo.Pick(renamed, labels), hlo.Pick(renamed, attr.Right)
	return c.b.Emit(hlo.Dot, hlo.Type{DType: c.dot.DType, Shape: attr.Sizes(x.Shape, weights.Shape)[:len(kept)]}, attr, x, weights)
}

// addAt adds to a total the products of one tap, whose first element belongs at some index of the convolution's result.
func (c tapped) addAt(total, products *hlo.Value, index dim.Shape) *hlo.Value {
	b, rank := c.b, c.dot.Rank()
	term := placed(b, b.Reshape(products, products.Shape[:rank]), index, c.dot.Shape)
	if total == nil {
		return term
	}
	return b.Add(total, term)
}

// cut is SliceAxis for a range that is known to be inside or empty.
func (c tapped) cut(x *hlo.Value, axis int, start, count dim.Expr) *hlo.Value {
	attr := hlo.SliceAttr{Start: make(dim.Shape, x.Rank()).With(axis, start), Step: slices.Repeat([]dim.Expr{dim.One}, x.Rank())}
	return c.b.Emit(hlo.Slice, hlo.Type{DType: x.DType, Shape: x.Shape.With(axis, count)}, attr, x)
}

func (c tapped) asColumns(axes []tapAxis) (total *hlo.Value) {
	x, labels := c.without(axes)
	all := c.multiply(x, labels, c.weights(), axes)
	eachTap(axes, func(taps []int64) {
		products, index := all, make(dim.Shape, c.dot.Rank())
		for i, a := range axes {
			products, index[a.label] = c.cut(products, c.dot.Rank()+i, dim.Const(taps[i]), dim.One), a.shift(taps[i]).Neg()
		}
		total = c.addAt(total, products, index)
	})
	return total
}

func (c tapped) oneByOne() (total *hlo.Value) {
	whole, labels := c.without(c.axes)
	eachTap(c.axes, func(taps []int64) {
		x, weights, index := whole, c.weights(), make(dim.Shape, c.dot.Rank())
		for i, a := range c.axes {
			first, count := a.overlap(taps[i])
			if count == dim.Zero {
				return
			}
			x, index[a.label] = c.cut(x, a.Axis, first.Add(a.shift(taps[i])), count), first
			weights = c.cut(weights, slices.Index(c.attr.Right, a.tap), dim.Const(taps[i]), dim.One)
		}
		total = c.addAt(total, c.multiply(x, labels, weights, c.axes), index)
	})
	return total
}
