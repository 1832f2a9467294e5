package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A chain of Transform values is one region, whose loops over the transformed axes are unrolled so that the rows share their work.

// continuesTransform reports whether v is a Transform that is computed within the next.
func (p *partitioner) continuesTransform(v *hlo.Value) bool {
	users := p.of(v).users
	return v.Op == hlo.Transform && !p.of(v).stored && len(users) == 1 && users[0].Op == hlo.Transform
}

// transformedAxes lists the axes of the chain that ends in v, in the order of the chain.
func (p *partitioner) transformedAxes(v *hlo.Value) []int {
	var axes []int
	if p.continuesTransform(v.Args[0]) {
		axes = p.transformedAxes(v.Args[0])
	}
	if axis := v.Attr.(hlo.TransformAttr).Axis; v.Shape[axis] != dim.One && !slices.Contains(axes, axis) {
		axes = append(axes, axis)
	}
	return axes
}

// untransformedAxes lists the other axes, as they lie in memory.
func (p *partitioner) untransformedAxes(v *hlo.Value) []int {
	axes := p.transformedAxes(v)
	return slices.DeleteFunc(slices.Clone(p.of(v).order), func(axis int) bool { return slices.Contains(axes, axis) })
}

// transformedOrder puts the transformed axis outermost, so that the product between two transforms works on plain matrices.
func transformedOrder(order []int, axis int) []int {
	return append([]int{axis}, slices.DeleteFunc(slices.Clone(order), func(other int) bool { return other == axis })...)
}

// markTransformed has the image under a transform's tiles stored, if its channels are merged from axes that lie apart. The tiles overlap,
// so they would gather each element several times.
func (p *partitioner) markTransformed(v *hlo.Value) {
	x := v.Args[0]
	for x.Op == hlo.Window || x.Op == hlo.Pad {
		x = x.Args[0]
	}
	if x.Op != hlo.Reshape || p.of(x).constant {
		return
	}
	order, depth := p.of(x).order, hlo.Inverse(p.of(x.Args[0]).order)
	for _, g := range dim.Groups(x.Args[0].Shape, x.Shape) {
		merged := slices.DeleteFunc(slices.Clone(g.From), func(axis int) bool { return x.Args[0].Shape[axis] == dim.One })
		if places := hlo.Pick(depth, merged); len(merged) > 1 && slices.Contains(g.To, order[len(order)-1]) && slices.Max(places)-slices.Min(places) >= len(merged) {
			p.of(x).stored = true
		}
	}
}

// aliasing is the distance in elements whose multiples fall in few sets of a cache.
const aliasing = 512

// planes counts the outer axes of a value that a chain writes or reads all at once, if they would evict each other.
func (p *partitioner) planes(v *hlo.Value) int {
	info, chain := p.of(v), v
	if v.Op != hlo.Transform && len(info.users) == 1 {
		for chain = info.users[0]; p.continuesTransform(chain); {
			chain = p.of(chain).users[0]
		}
	}
	if chain.Op != hlo.Transform || info.rowMajor || info.constant || v.Op != hlo.Transform && v.Op != hlo.Dot {
		return 0
	}
	planes := slices.Max(append(hlo.Pick(hlo.Inverse(info.order), p.transformedAxes(chain)), -1)) + 1
	if v.Shape.Pick(info.order[planes:]).Count().Mod(dim.Const(aliasing)) != dim.Zero {
		return 0
	}
	return planes
}

func (p *partitioner) transformElement(v *hlo.Value, a *access) thunk {
	attr, b := v.Attr.(hlo.TransformAttr), a.region
	var column []*access
	sum := v.DType
	if isDerived(v) && sum == dtype.F32 {
		sum = dtype.F64 // It is done only once, so it may as well round only once.
	}
	for k := range attr.Rows[0] {
		element := a.at(dim.Shape(a.index).With(attr.Axis, dim.Const(k)))
		element.repeats = true
		column = append(column, p.request(v.Args[0], element))
	}
	element := b.bisect(a.index[attr.Axis], dim.Static(hlo.Range(len(attr.Rows))...), func(r int) thunk {
		return func() *formula.Node {
			return b.Convert(v.DType, transformRow(&b.Builder, sum, attr.Rows, r, nodes(column)))
		}
	})
	if p.continuesTransform(v) {
		return element
	}
	return func() *formula.Node {
		b.product = element()
		return b.product
	}
}

// transform starts the region of a chain and its epilogue.
func (p *partitioner) transform(e *epilogue) func() *formula.Region {
	axes := p.transformedAxes(e.anchor)
	a := &access{region: e.region, index: e.index, scope: loopsOf(hlo.Pick(e.vars, slices.Concat(axes, p.untransformedAxes(e.anchor))))}
	a.flat = true
	body := p.compute(e.root, a)
	return func() *formula.Region {
		region := a.store(formula.Map, p.tensor(e.root), e.index, body())
		region.Product, region.Unrolled = e.region.product, len(axes)
		if e.band != nil {
			region.Rows = len(e.band.Rows)
		}
		if predicates, _ := formula.Undecided(e.predicates); len(predicates) > 0 {
			region.Guard = e.region.Guard(predicates)
		}
		return region
	}
}
