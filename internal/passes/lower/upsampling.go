package lower

import (
	"slices"
	"strconv"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
)

const (
	// maxUpsampling bounds the search for the factor along one axis.
	maxUpsampling = 32
	// minUpsampledChannels is the depth below which a product costs no more than adding up its results.
	minUpsampledChannels = 16
)

// ConvolveBeforeUpsampling multiplies the channels that a convolution has from a nearest-neighbour upsampling while they are still small,
// and upsamples the products instead. Feature pyramids, as in YOLO and DBNet, concatenate such channels with others.
//
// It takes what SeparateTaps does, where each pixel is repeated more often than there are taps. Only the order of the sums changes.
func ConvolveBeforeUpsampling(f *hlo.Func) *hlo.Func {
	return eachDot(func(p product) *hlo.Value {
		channels := p.dot.Channels(0)
		if _, ok := findTaps(p, 1); !ok || len(channels) != 1 {
			return nil
		}
		parts, windowsOf := joined(p.b, p.args[0], channels[0])
		if !slices.ContainsFunc(parts, isBroadcastUnderViews) {
			return nil
		}
		var small []upsampled
		var others, otherWeights []*hlo.Value
		axis, start := slices.Index(p.attr.Right, p.attr.Left[channels[0]]), dim.Zero
		for _, part := range parts {
			windows := windowsOf(part)
			weights := p.b.SliceAxis(p.weights(), axis, start, windows.Shape[channels[0]])
			start = start.Add(windows.Shape[channels[0]])
			if u, ok := asUpsampled(p.with(windows, weights)); ok && !windows.Shape[channels[0]].AtMost(dim.Const(minUpsampledChannels-1)) {
				small = append(small, u)
			} else {
				others, otherWeights = append(others, part), append(otherWeights, weights)
			}
		}
		if small == nil || !isModerate(p.weights()) {
			return nil
		}
		total := small[0].convolve()
		for _, u := range small[1:] {
			total = p.b.Add(total, u.convolve())
		}
		if others == nil {
			return total
		}
		weights, ok := eval.Constant(p.b.Concat(axis, otherWeights...))
		if !ok {
			return nil
		}
		return p.b.Add(p.b.Clone(p.dot, []*hlo.Value{windowsOf(others...), p.b.Const(weights)}, nil), total)
	})(f)
}

// with returns the same product of other factors.
func (p product) with(factors ...*hlo.Value) product {
	p.args = factors
	return p
}

// joined follows an axis of v through the views that leave it whole, and returns the values that are concatenated along it. That is
// only one if there is no Concat. The function builds v again from some of them.
func joined(b *hlo.Builder, v *hlo.Value, axis int) (parts []*hlo.Value, rebuild func(parts ...*hlo.Value) *hlo.Value) {
	source := -1
	switch v.Op {
	case hlo.Concat:
		if v.Attr == axis {
			return v.Args, func(parts ...*hlo.Value) *hlo.Value { return b.Concat(axis, parts...) }
		}
	case hlo.Pad:
		if attr := v.Attr.(hlo.PadAttr); attr.Low[axis] == dim.Zero && attr.Step[axis] == dim.One {
			source = axis
		}
	case hlo.Reshape, hlo.Transpose, hlo.Window:
		index := anyIndex(v.Shape)
		source = slices.Index(v.SourceIndex(index), index[axis])
	}
	if source < 0 || v.Args[0].Shape[source] != v.Shape[axis] {
		return []*hlo.Value{v}, func(parts ...*hlo.Value) *hlo.Value { return parts[0] }
	}
	parts, inner := joined(b, v.Args[0], source)
	return parts, func(parts ...*hlo.Value) *hlo.Value {
		x := inner(parts...)
		return b.Emit(v.Op, hlo.Type{DType: v.DType, Shape: v.Shape.With(axis, x.Shape[source])}, v.Attr, slices.Concat([]*hlo.Value{x}, v.Args[1:])...)
	}
}

// anyIndex returns a variable for each axis.
func anyIndex(shape dim.Shape) []dim.Expr {
	index := make([]dim.Expr, len(shape))
	for axis, size := range shape {
		if size != dim.One {
			index[axis] = dim.Index("$any"+strconv.Itoa(axis), size)
		}
	}
	return index
}

func isBroadcastUnderViews(v *hlo.Value) bool {
	return v.Op == hlo.Broadcast || v.IsPlainView() && isBroadcastUnderViews(v.Args[0])
}

// repeats returns how many neighbours along an axis of a view are each the same element.
func repeats(v *hlo.Value, axis int) int64 {
	for count := int64(maxUpsampling); count > 1; count-- {
		if v.Shape[axis].Mod(dim.Const(count)) != dim.Zero {
			continue
		}
		index, phase := anyIndex(v.Shape.With(axis, v.Shape[axis].Div(dim.Const(count)))), dim.Index("$phase", dim.Const(count))
		index[axis] = index[axis].Times(count).Add(phase)
		for x := v; x.IsPlainView(); x = x.Args[0] {
			index = x.SourceIndex(index)
		}
		if !slices.ContainsFunc(index, func(e dim.Expr) bool { return e.Mentions(phase) }) {
			return count
		}
	}
	return 1
}

// An upsampled is a convolution of an image whose pixels are repeated.
type upsampled struct {
	tapped
	image   *hlo.Value // with no padding
	labels  []int
	factors []int64 // for each of the axes
}

func asUpsampled(p product) (u upsampled, ok bool) {
	if u.tapped, ok = findTaps(p, 1); !ok {
		return u, false
	}
	u.image, u.labels = u.without(u.axes)
	area, taps := int64(1), int64(1)
	for _, a := range u.axes {
		u.factors = append(u.factors, repeats(u.image, a.Axis))
		area, taps = area*u.factors[len(u.factors)-1], taps*a.taps
	}
	return u, area > taps && taps <= maxSeparateTaps
}

// convolve multiplies each distinct pixel by all the taps. Then, an axis at a time, it upsamples the products and adds those of each tap.
func (u upsampled) convolve() *hlo.Value {
	b, image := u.b, u.image
	for i, a := range u.axes {
		start, step := make(dim.Shape, image.Rank()), slices.Repeat(dim.Shape{dim.One}, image.Rank())
		factor := dim.Const(u.factors[i])
		image = b.Slice(image, start, step.With(a.Axis, factor), image.Shape.With(a.Axis, a.size.Div(factor)))
	}
	y := u.multiply(image, u.labels, u.weights(), u.axes)
	for i, a := range u.axes {
		var total *hlo.Value
		for tap := range a.taps {
			term := b.Repeat(u.cut(y, u.dot.Rank()+i, dim.Const(tap), dim.One), a.label, dim.Const(u.factors[i]))
			term = placed(b, term, make(dim.Shape, y.Rank()).With(a.label, a.shift(tap).Neg()), term.Shape.With(a.label, a.outputs))
			if total != nil {
				term = b.Add(total, term)
			}
			total = term
		}
		y = total
	}
	return b.Reshape(y, u.dot.Shape)
}
