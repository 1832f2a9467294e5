package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A layout is the order in which a value's axes lie in memory, or would if it were stored.
//
// A contraction puts its columns innermost, which for a convolution means channels last. Everything else follows its
// arguments, so a whole network shares one layout, and a transpose is never a copy in itself.
type layout struct {
	order    []int // outermost first
	priority priority
}

// A priority ranks layouts, by how much a value gains by having its users follow its order.
type priority uint8

const (
	indifferent priority = iota // a constant, which can be stored in any order
	repeated                    // a broadcast, which is small
	given                       // an input
	computed                    // the result of a contraction
)

func (p *partitioner) chooseLayout(v *hlo.Value) {
	info := p.of(v)
	switch v.Op {
	case hlo.Dot:
		info.product = p.analyseProduct(v)
	case hlo.Attention:
		info.product = attentionLoops(v)
	case hlo.Reduce:
		p.findBlocks(v)
	}
	if info.layout = p.naturalLayout(v); info.rowMajor {
		info.layout = layout{hlo.Range(v.Rank()), max(info.priority, given)}
	} else if order := slices.DeleteFunc(slices.Clone(info.order), func(axis int) bool { return v.Shape[axis] == dim.One }); len(info.channels) > 0 &&
		!slices.Contains(info.channels, order[len(order)-1]) {
		last := slices.Max(info.channels)
		info.order, info.stored = append(slices.DeleteFunc(slices.Clone(info.order), func(axis int) bool { return axis == last }), last), true
	}
	for _, inner := range v.Blocks {
		for _, param := range inner.Params {
			p.chooseLayout(param)
		}
	}
}

// wantChannelsLast notes the axes along which a dot instruction could read a Dot's activations.
func (p *partitioner) wantChannelsLast(dot *hlo.Value) {
	if x := dot.Args[0]; dot.Attr.(hlo.DotAttr).Blocked {
		p.of(x).channels = []int{x.Rank() - 1}
		return
	}
	for side, x := range dot.Args {
		weights := dot.Args[1-side]
		d := p.Dots.Find(x.DType, weights.DType, dot.DType)
		if d == nil || d.K == 1 || p.of(x).constant || !p.of(weights).constant {
			continue
		}
		axes := slices.DeleteFunc(dot.Channels(side), func(axis int) bool { return x.Shape[axis].Mod(dim.Const(d.K)) != dim.Zero })
		if x.Op == hlo.Window {
			x = x.Args[0]
		}
		p.of(x).channels = axes
	}
}

// wantRowsWhole gives a row-major order to what the row-major v takes whole rows from, if that is itself made by gathering, as the
// first half of a resized image is. It is then the smaller tensor whose elements are gathered one by one.
func (p *partitioner) wantRowsWhole(v *hlo.Value) {
	for _, rows := range gathersUnder(v) {
		x, index := rows.Args[0], rows.Attr.(hlo.IndexAttr)
		if last := len(index) - 1; last > 0 && index[last] == (hlo.Index{Start: hlo.None, Offset: rows.Rank() - 1}) && gathersUnder(x) != nil {
			p.of(x).rowMajor = true
		}
	}
}

// gathersUnder lists the Gathers that v is computed from by a few elementwise ops.
func gathersUnder(v *hlo.Value) (gathers []*hlo.Value) {
	const mostValues = 32
	for i, open := 0, []*hlo.Value{v}; i < min(len(open), mostValues); i++ {
		if x := open[i]; x.Op == hlo.Gather {
			gathers = append(gathers, x)
		} else if x.Op.Is(hlo.Elementwise) {
			open = append(open, x.Args...)
		}
	}
	return gathers
}

func (p *partitioner) naturalLayout(v *hlo.Value) layout {
	rowMajor := layout{order: hlo.Range(v.Rank())}
	switch {
	case p.of(v).product != nil:
		return layout{p.of(v).product.order, computed}
	case v.Op.Is(hlo.Elementwise), v.Op == hlo.Concat:
		return p.of(slices.MaxFunc(v.Args, func(x, y *hlo.Value) int { return int(p.of(x).priority) - int(p.of(y).priority) })).layout
	case v.Op == hlo.Result && v.Args[0].Op == hlo.Fold:
		x := p.of(v.Args[0].Args[0])
		return layout{dropAxes(x.order, v.Args[0].Attr.([]int)), x.priority}
	case len(v.Args) == 0 || v.Op.Is(hlo.Tuple):
		return rowMajor
	}
	x := p.of(v.Args[0])
	switch v.Op {
	case hlo.Slice, hlo.Pad, hlo.Prefix:
		return x.layout
	case hlo.Transpose:
		return layout{hlo.Pick(hlo.Inverse(v.Axes()), x.order), x.priority}
	case hlo.Broadcast:
		return layout{complete(hlo.Pick(v.Axes(), x.order), v.Rank()), min(x.priority, repeated)}
	case hlo.Reshape:
		return layout{reshapedOrder(x.order, v.Args[0].Shape, v.Shape), x.priority}
	case hlo.Window:
		order := slices.Clone(x.order)
		for i, s := range v.Attr.(hlo.WindowAttr) {
			order = slices.Insert(order, slices.Index(order, s.Axis)+1, len(x.order)+i)
		}
		return layout{order, x.priority}
	case hlo.Gather:
		if x := v.Args[0]; x.Op == hlo.Const && x.Rank() == 1 && len(v.Args) == 2 && v.Args[1].Shape.Equal(v.Shape) {
			return p.of(v.Args[1]).layout // A lookup in a table is like an elementwise op.
		}
		return layout{gatheredOrder(x.order, v), max(x.priority, given)}
	case hlo.Reduce:
		return layout{dropAxes(x.order, v.Attr.(hlo.ReduceAttr).Axes), x.priority}
	case hlo.Transform:
		return layout{transformedOrder(x.order, v.Attr.(hlo.TransformAttr).Axis), x.priority}
	}
	return rowMajor
}

// complete adds the missing axes to an order, each just inside the axis that it follows in row-major order.
func complete(order []int, rank int) []int {
	for _, axis := range hlo.Others(rank, order) {
		order = slices.Insert(order, slices.Index(order, axis-1)+1, axis)
	}
	return order
}

// dropAxes removes axes from an order and renumbers the rest.
func dropAxes(order, axes []int) []int {
	kept := hlo.Others(len(order), axes)
	var result []int
	for _, axis := range order {
		if i := slices.Index(kept, axis); i >= 0 {
			result = append(result, i)
		}
	}
	return result
}

// reshapedOrder puts each group of axes where the innermost of those that it is made from was.
func reshapedOrder(order []int, from, to dim.Shape) []int {
	depth, groups := hlo.Inverse(order), dim.Groups(from, to)
	innermost := func(g dim.Group) int { return slices.Max(append(hlo.Pick(depth, g.From), -1)) }
	slices.SortStableFunc(groups, func(g, h dim.Group) int { return innermost(g) - innermost(h) })
	var result []int
	for _, g := range groups {
		result = append(result, g.To...)
	}
	return complete(result, len(to))
}

// gatheredOrder keeps the order of the axes that a gather takes whole, if the innermost axis is one of them.
func gatheredOrder(order []int, v *hlo.Value) []int {
	index := hlo.Pick(v.Attr.(hlo.IndexAttr), order)
	if len(index) == 0 || index[len(index)-1].Offset == hlo.None || slices.IsSorted(order) {
		return hlo.Range(v.Rank())
	}
	last := index[len(index)-1].Offset
	return append(hlo.Others(v.Rank(), []int{last}), last)
}
