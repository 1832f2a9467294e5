package lower

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Winograd's method suits a few taps on neighbouring inputs. A convolution with a dilation or with many taps can be written so,
// by views of its input and its weights.

// A form is one way to write a convolution.
type form struct {
	convolution
	longest int                         // the span that its tiles may have
	restore func(*hlo.Value) *hlo.Value // turns its result into the original's
	prepare float64                     // the cycles that it takes to rearrange the input first
}

const (
	// maxGroup bounds the taps that are left when the others are folded into the channels.
	maxGroup = 4
	// An open size must be expected to be minDilations times the dilation. An image that turns out small is padded to a whole tile
	// for each of the dilation's phases.
	minDilations = 8
	// cyclesPerRearranged is for each element of a padded image that is gathered into another layout.
	cyclesPerRearranged = 2
)

// forms lists the ways to write c that have no dilation.
func (c convolution) forms(sizes dim.Estimates) []form {
	f := form{convolution: c, longest: c.longestTile(), restore: func(y *hlo.Value) *hlo.Value { return y }}
	mayBeShort := func(i int) bool {
		extent := c.windows.Shape[c.slide(i).Axis]
		return !extent.IsConst() && sizes.Of(extent) < minDilations*int(c.slide(i).Dilation)
	}
	switch {
	case c.isDilated() && (c.stride > 1 || slices.ContainsFunc(c.slides, mayBeShort)):
		return nil
	case c.isDilated():
		f.longest = accurateSpan
		if f.convolution, f.restore = c.undilated(); f.restore == nil {
			return nil
		}
	case c.stride > 1:
		f.longest = min(c.span(phaseSpan+1-c.longestPhase()), maxStridedSpan/len(c.slides))
	}
	all := []form{f}
	for group := 2; len(c.slides) == 1 && group <= min(maxGroup, c.longestPhase()) && group < c.taps; group++ {
		if folded, ok := f.folded(group); ok {
			all = append(all, form{folded, accurateSpan, f.restore, 0})
		}
	}
	if deeper, ok := c.spaceToDepth(); ok {
		all = append(all, form{deeper, accurateSpan, f.restore, cyclesPerRearranged * float64(sizes.Of(deeper.windows.Args[0].Shape.Count()))})
	}
	return all
}

func (c convolution) slide(i int) hlo.Slide { return c.windows.Attr.(hlo.WindowAttr)[i] }

func (c convolution) isDilated() bool {
	return slices.ContainsFunc(c.slides, func(i int) bool { return c.slide(i).Dilation > 1 })
}

// longestPhase is the most taps that lie a stride apart.
func (c convolution) longestPhase() int { return (c.taps + c.stride - 1) / c.stride }

// placed returns zeros of some shape, with x's first element at an index. What falls outside is cut off.
func placed(b *hlo.Builder, x *hlo.Value, index, shape dim.Shape) *hlo.Value {
	attr := hlo.PadAttr{Low: index, Step: slices.Repeat([]dim.Expr{dim.One}, x.Rank())}
	return b.Emit(hlo.Pad, hlo.Type{DType: x.DType, Shape: shape}, attr, x, b.Float(x.DType, 0))
}

// resized pads each axis with zeros at its end, or cuts it short.
func resized(b *hlo.Builder, x *hlo.Value, shape dim.Shape) *hlo.Value {
	return placed(b, x, make(dim.Shape, x.Rank()), shape)
}

// slid is a Window with one slide, which is known to have so many positions.
func slid(b *hlo.Builder, x *hlo.Value, s hlo.Slide, positions dim.Expr, taps int) *hlo.Value {
	return b.Emit(hlo.Window, hlo.Type{DType: x.DType, Shape: append(x.Shape.With(s.Axis, positions), dim.Const(taps))}, hlo.WindowAttr{s}, x)
}

// rebuilt returns the convolution of c's slides over x, which is c's input with further axes at its end. Shape is that of the windows
// without those axes. The labels are c's and then new ones, and the result keeps those listed.
func (c convolution) rebuilt(x *hlo.Value, slides hlo.WindowAttr, shape dim.Shape, further []int, weights *hlo.Value, right, kept []int) (convolution, bool) {
	rank := c.tapAxis(0)
	windows := c.b.Emit(hlo.Window, hlo.Type{DType: x.DType, Shape: slices.Concat(shape[:rank], x.Shape[rank:], shape[rank:])}, slides, x)
	renamed, attr := hlo.Inverse(slices.Concat(kept, hlo.Others(c.labels()+len(further), kept))), c.attr
	attr.Left, attr.Right = hlo.Pick(renamed, slices.Concat(c.attr.Left[:rank], further, c.attr.Left[rank:])), hlo.Pick(renamed, right)
	t := hlo.Type{DType: c.dot.DType, Shape: attr.Sizes(windows.Shape, weights.Shape)[:len(kept)]}
	dot := &hlo.Value{Op: hlo.Dot, Type: t, Attr: attr, Args: []*hlo.Value{windows, weights}}
	return asConvolution(newProduct(c.b, dot, dot.Args))
}

// undilated takes every d'th input as an image of its own, over which the taps are neighbours. It returns no function if it cannot.
func (c convolution) undilated() (convolution, func(*hlo.Value) *hlo.Value) {
	x, slides, shape, whole := c.windows.Args[0], slices.Clone(c.windows.Attr.(hlo.WindowAttr)), c.windows.Shape, c.dot.Shape
	further, kept := []int(nil), hlo.Range(c.dot.Rank())
	for _, i := range c.slides {
		axis, d := slides[i].Axis, slides[i].Dilation
		outputs := shape[axis].CeilDiv(dim.Const(d))
		inputs, label := outputs.Plus(int64(c.taps-1)), c.labels()+len(further)
		x = slid(c.b, resized(c.b, x, x.Shape.With(axis, inputs.Times(d))), hlo.Slide{Axis: axis, Stride: d, Dilation: 1}, inputs, int(d))
		slides[i].Dilation, shape, whole = 1, shape.With(axis, outputs), whole.With(c.attr.Left[axis], outputs.Times(d))
		further, kept = append(further, label), slices.Insert(kept, slices.Index(kept, c.attr.Left[axis])+1, label)
	}
	plain, ok := c.rebuilt(x, slides, shape, further, c.weights, c.attr.Right, kept)
	if !ok {
		return c, nil
	}
	return plain, func(y *hlo.Value) *hlo.Value { return c.cropped(y, whole) }
}

// folded leaves a convolution along one axis with stride 1 and so many taps. The phases of its stride, and the groups that its taps
// are cut into, join the channels. Zeros fill the last group.
func (c convolution) folded(group int) (convolution, bool) {
	b, i, stride := c.b, c.slides[0], int64(c.stride)
	slides, groups := slices.Clone(c.windows.Attr.(hlo.WindowAttr)), (c.longestPhase()+group-1)/group
	axis := slides[i].Axis
	outputs := c.windows.Shape[axis]
	inputs := outputs.Plus(int64(groups*group - 1))
	x := c.windows.Args[0]
	x = slid(b, resized(b, x, x.Shape.With(axis, inputs.Times(stride))), hlo.Slide{Axis: axis, Stride: stride, Dilation: 1}, inputs, c.stride)
	x = slid(b, x, hlo.Slide{Axis: axis, Stride: 1, Dilation: int64(group)}, outputs.Plus(int64(group-1)), groups)
	slides[i].Stride = 1

	tap, ofPhase, ofGroup := c.attr.Left[c.tapAxis(i)], c.labels(), c.labels()+1
	at := slices.Index(c.attr.Right, tap)
	weights := resized(b, c.weights, c.weights.Shape.With(at, dim.Const(groups*group*c.stride)))
	weights = b.Reshape(weights, slices.Concat(weights.Shape[:at], dim.Static(groups, group, c.stride), weights.Shape[at+1:]))
	right := slices.Concat(c.attr.Right[:at], []int{ofGroup, tap, ofPhase}, c.attr.Right[at+1:])
	return c.rebuilt(x, slides, c.windows.Shape.With(c.tapAxis(i), dim.Const(group)), []int{ofPhase, ofGroup}, weights, right, hlo.Range(c.dot.Rank()))
}

// spaceToDepth leaves a convolution along two axes with stride 1, whose channels include the phases of c's stride. It is for a network's
// first layer, whose own channels are too few to fill the transforms' vectors.
func (c convolution) spaceToDepth() (convolution, bool) {
	b, channels, taps := c.b, c.dot.Channels(0), dim.Const(c.longestPhase())
	if len(c.slides) != 2 || c.stride == 1 || len(channels) != 1 || !c.windows.Shape[channels[0]].AtMost(dim.Const(modelLanes-1)) {
		return c, false
	}
	// The two axes end up with the given sizes.
	deepen := func(x *hlo.Value, channel int, axes []int, sizes dim.Shape) *hlo.Value {
		rank, stride, padded, shape := x.Rank(), int64(c.stride), x.Shape, x.Shape.With(channel, x.Shape[channel].Times(int64(c.stride*c.stride)))
		for i, axis := range axes {
			padded, shape = padded.With(axis, sizes[i].Times(stride)), shape.With(axis, sizes[i])
		}
		x = resized(b, x, padded)
		for i, axis := range axes {
			x = slid(b, x, hlo.Slide{Axis: axis, Stride: stride, Dilation: 1}, sizes[i], c.stride)
		}
		return b.Reshape(b.Transpose(x, slices.Insert(hlo.Range(rank), channel+1, rank, rank+1)...), shape)
	}
	inWeights := func(axis int) int { return slices.Index(c.attr.Right, c.attr.Left[axis]) }
	slides, shape := slices.Clone(c.windows.Attr.(hlo.WindowAttr)), c.windows.Shape
	var axes, tapAxes []int
	var inputs dim.Shape
	for _, i := range c.slides {
		axes, tapAxes = append(axes, slides[i].Axis), append(tapAxes, inWeights(c.tapAxis(i)))
		inputs = append(inputs, shape[slides[i].Axis].Add(taps).Plus(-1))
		slides[i].Stride, shape = 1, shape.With(c.tapAxis(i), taps)
	}
	x := deepen(c.windows.Args[0], channels[0], axes, inputs)
	weights := deepen(c.weights, inWeights(channels[0]), tapAxes, dim.Shape{taps, taps})
	return c.rebuilt(x, slides, shape.With(channels[0], x.Shape[channels[0]]), nil, weights, c.attr.Right, hlo.Range(c.dot.Rank()))
}
