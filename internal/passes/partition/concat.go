package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// joinInPlace has the kernels that compute the parts of a Concat store them where they belong, if each part ends an epilogue and has
// no other use. The first of them allocates the whole tensor, and each later one takes it over. It returns the tensor as the last
// leaves it, or nil if the parts must be copied.
func (p *partitioner) joinInPlace(v *hlo.Value) *formula.Tensor {
	if v.Op != hlo.Concat || !p.JoinsInPlace || v.DType.PerByte() > 1 || slices.ContainsFunc(v.Args, func(x *hlo.Value) bool { return !p.joins(x, v) }) {
		return nil
	}
	axis, start := v.Attr.(int), make(dim.Shape, v.Rank())
	for _, x := range v.Args {
		p.of(x).tensors = []*formula.Tensor{{ID: x.ID, Type: v.Type, Order: p.of(v).order, Start: start}}
		start = start.With(axis, start[axis].Add(x.Shape[axis]))
	}
	var whole *formula.Tensor
	for _, x := range slices.SortedFunc(slices.Values(v.Args), func(x, y *hlo.Value) int { return x.ID - y.ID }) {
		p.of(x).base, whole = whole, p.tensor(x)
	}
	return whole
}

// joins reports whether x can be stored into a Concat. The whole is allocated before the later parts' sizes have been read or
// checked, so those must follow from the inputs', and be safe whatever they are.
func (p *partitioner) joins(x, concat *hlo.Value) bool {
	e, size := p.of(x).epilogue, x.Shape[concat.Attr.(int)]
	order := func(v *hlo.Value) []int {
		return slices.DeleteFunc(slices.Clone(p.of(v).order), func(axis int) bool { return x.Shape[axis] == dim.One })
	}
	return e != nil && e.root == x && !isDerived(e.anchor) && p.isPrivate(x) && slices.Equal(order(x), order(concat)) &&
		size.NonNegative() && !slices.ContainsFunc(size.Symbols(), hlo.IsMadeUp)
}
