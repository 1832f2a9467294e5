package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// A chain of Mix values is one region, whose loops over the mixed axes are unrolled so that the rows share their work.

// continuesMix reports whether v is a Mix that is computed within the next.
func (p *partitioner) continuesMix(v *hlo.Value) bool {
	users := p.of(v).users
	return v.Op == hlo.Mix && !p.of(v).stored && len(users) == 1 && users[0].Op == hlo.Mix
}

// mixedAxes lists the axes of the chain that ends in v, the first mixed first.
func (p *partitioner) mixedAxes(v *hlo.Value) []int {
	var axes []int
	if p.continuesMix(v.Args[0]) {
		axes = p.mixedAxes(v.Args[0])
	}
	if axis := v.Attr.(hlo.MixAttr).Axis; v.Shape[axis] != dim.One && !slices.Contains(axes, axis) {
		axes = append(axes, axis)
	}
	return axes
}

// mixedOrder puts the mixed axis outermost, so that the product between two transforms works on plain matrices.
func mixedOrder(order []int, axis int) []int {
	return append([]int{axis}, slices.DeleteFunc(slices.Clone(order), func(other int) bool { return other == axis })...)
}

// aliasing is the distance in elements whose multiples fall in few sets of a cache.
const aliasing = 512

// planes counts the outer axes of a value that a chain writes or reads all at once, if they would evict each other.
func (p *partitioner) planes(v *hlo.Value) int {
	info, chain := p.of(v), v
	if v.Op != hlo.Mix && len(info.users) == 1 {
		for chain = info.users[0]; p.continuesMix(chain); {
			chain = p.of(chain).users[0]
		}
	}
	if chain.Op != hlo.Mix || info.rowMajor || v.Op != hlo.Mix && v.Op != hlo.Dot {
		return 0
	}
	planes := slices.Max(append(hlo.Pick(hlo.Inverse(info.order), p.mixedAxes(chain)), -1)) + 1
	if v.Shape.Pick(info.order[planes:]).Count().Mod(dim.Const(aliasing)) != dim.Zero {
		return 0
	}
	return planes
}

func (p *partitioner) mix(v *hlo.Value, a *access) thunk {
	attr, b := v.Attr.(hlo.MixAttr), a.region
	var column []*access
	for k := range attr.Rows[0] {
		element := a.at(dim.Shape(a.index).With(attr.Axis, dim.Const(k)))
		element.repeats = true
		column = append(column, p.request(v.Args[0], element))
	}
	mixed := b.bisect(a.index[attr.Axis], dim.Static(hlo.Range(len(attr.Rows))...), func(r int) thunk {
		return func() *formula.Node { return combination(&b.Builder, attr.Rows[r], nodes(column)) }
	})
	if p.continuesMix(v) {
		return mixed
	}
	return func() *formula.Node {
		b.product = mixed()
		return b.product
	}
}

// combination sums factors times terms, starting from a term that needs no multiplying.
func combination(b *formula.Builder, factors []float64, terms []*formula.Node) *formula.Node {
	var sum *formula.Node
	first := max(slices.Index(factors, 1), 0)
	for i := range factors {
		factor, term := factors[(first+i)%len(factors)], terms[(first+i)%len(factors)]
		op := hlo.Add
		switch {
		case factor == 0:
			continue
		case factor == -1 && sum != nil:
			op = hlo.Sub
		case factor != 1:
			term = b.Apply(hlo.Mul, dtype.F32, term, b.Const(literal.Floats(dtype.F32, []float64{factor})))
		}
		if sum == nil {
			sum = term
		} else {
			sum = b.Apply(op, dtype.F32, sum, term)
		}
	}
	if sum == nil {
		return b.Int(dtype.F32, 0)
	}
	return sum
}

// transform starts the region of a chain and its epilogue.
func (p *partitioner) transform(e *epilogue) func() *formula.Region {
	mixed := p.mixedAxes(e.anchor)
	rest := slices.DeleteFunc(slices.Clone(p.of(e.anchor).order), func(axis int) bool { return slices.Contains(mixed, axis) })
	a := &access{region: e.region, index: e.index, scope: loopsOf(hlo.Pick(e.vars, slices.Concat(mixed, rest)))}
	a.flat = true
	body := p.compute(e.root, a)
	return func() *formula.Region {
		region := a.store(formula.Map, p.tensor(e.root), e.index, body())
		region.Product, region.Unrolled = e.region.product, len(mixed)
		if margins, _ := formula.Undecided(e.margins); len(margins) > 0 {
			region.Guard = e.region.Guard(margins)
		}
		return region
	}
}
