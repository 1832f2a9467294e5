package loops

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Attention is an Attention region's nodes and loops.
type Attention struct {
	*formula.AttentionParts
	Outer                            []Axis // over the batch
	Queries, Keys, Features, Columns Axis
}

// NewAttention sorts the loops of an Attention region.
func NewAttention(r *formula.Region) Attention {
	firstColumn := len(r.Loops) - r.Columns
	return Attention{
		AttentionParts: r.Attention, Outer: Coalesce(r.Loops[:firstColumn-r.Rows], r.Body, r.Target),
		Queries: NewAxis(r.Loops[firstColumn-r.Rows : firstColumn]...), Columns: NewAxis(r.ColumnLoops()...),
		Keys: NewAxis(r.Product.Vars...), Features: NewAxis(r.Attention.Product.Vars...),
	}
}

// KeyRange returns the first key that the query at p sees, and the end of those, as positions from 0 to the number of keys.
func (g *Generator) KeyRange(p Point) (first, end *kernel.Value) {
	first, end = g.B.Index(0), g.Bounded(g.Region.Product.Length())
	clamped := func(n *formula.Node) *kernel.Value { return g.asIndex(g.Eval(n, p)).Max(g.B.Index(0)).Min(end) }
	if n := g.Region.Attention.First; n != nil {
		first = clamped(n)
	}
	if n := g.Region.Attention.End; n != nil {
		end = clamped(n)
	}
	return first, end
}

// MaskedScore is the score, or the term of a score, at and below which a key is taken to have no weight beside any key that
// is not masked. Exporters mask with the least finite number as often as with -∞.
const MaskedScore = -1e30

// HasMask reports whether IsMasked can ever hold: the scores choose a value that does not need the product, or add one.
func (a Attention) HasMask() bool {
	_, other := a.maskOf(a.Score)
	return other != nil
}

// NeedsProduct reports whether a node is computed from the product of a query and a key.
func (a Attention) NeedsProduct(n *formula.Node) bool {
	return slices.Contains(slices.Collect(formula.Walk(n)), a.Product)
}

// maskOf looks through conversions for a Select or an Add with an operand that does not need the product. It returns that op
// and that operand, or nils.
func (a Attention) maskOf(score *formula.Node) (op, other *formula.Node) {
	isOther := func(x *formula.Node) bool { return !a.NeedsProduct(x) }
	if op = score.Unconverted(); op.Kind == formula.Apply && op.DType.Is(dtype.Float) && (op.Op == hlo.Add || op.Op == hlo.Select && isOther(op.Args[0])) {
		if sides := op.Args[len(op.Args)-2:]; isOther(sides[0]) != isOther(sides[1]) {
			return op, sides[slices.IndexFunc(sides, isOther)]
		}
	}
	return nil, nil
}

// IsMasked computes, without the product, whether the score at p is masked.
func (g *Generator) IsMasked(a Attention, p Point) *kernel.Value { return g.isMasked(a, a.Score, p) }

func (g *Generator) isMasked(a Attention, score *formula.Node, p Point) *kernel.Value {
	op, other := a.maskOf(score)
	if op == nil {
		return g.B.Int(ScalarOf(dtype.Bool), 0)
	}
	x := maths.Apply(hlo.Convert, a.Product.DType, other.DType, g.Eval(other, p))
	sides, hides := op.Args[len(op.Args)-2:], x.Le(x.Float(MaskedScore))
	within := g.isMasked(a, sides[1-slices.Index(sides, other)], p)
	if op.Op == hlo.Add {
		return hides.Or(within)
	}
	takesOther := g.Eval(op.Args[0], p)
	if other == sides[1] {
		takesOther = takesOther.Not()
	}
	return takesOther.And(hides).Or(takesOther.Not().And(within))
}
