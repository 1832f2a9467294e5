package loops

import (
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Softmax is the state of an online softmax, after Milakov and Gimelshein: the greatest score so far, and the sum of the
// weights, each of which is exp(score - that). An attention takes its keys a block at a time:
//
//	scale := s.Raise(greatest score up to the end of the block)
//	multiply the totals of weighted values by scale
//	for each key: weight := s.Weight(score); s.Add(weight); add weight × value to the totals
//
// and ends with Mean. Schedules differ only in how they spread queries, keys and columns over lanes or invocations. Where the
// keys of one query are spread, each share has its own Sum, and all have the same Max.
type Softmax struct{ Max, Sum kernel.Variable }

// StartSoftmax returns the state before any key, for the query at p, with so many lanes. A finite maximum keeps scores of -∞
// from becoming NaN.
func (g *Generator) StartSoftmax(p Point, lanes int) Softmax {
	t := kernel.Type{Elem: g.Region.Product.DType, Lanes: lanes}
	greatest := g.B.Float(t, -t.Elem.MaxFloat())
	if sink := g.Region.Attention.Sink; sink != nil {
		greatest = g.Eval(sink, p).Max(greatest)
	}
	return g.ResumeSoftmax(greatest, g.B.Float(t, 0))
}

// ResumeSoftmax returns a state that was kept in memory.
func (g *Generator) ResumeSoftmax(greatest, sum *kernel.Value) Softmax {
	return Softmax{g.B.Variable(greatest), g.B.Variable(sum)}
}

// Raise sets a new maximum, which is not below the old, and returns the factor by which that scales all earlier weights.
// The maximum may pass over a NaN, whose weight is NaN all the same.
func (s Softmax) Raise(greatest *kernel.Value) (scale *kernel.Value) {
	scale = maths.Weight(s.Max.Get().Sub(greatest))
	s.Max.Set(greatest)
	s.Sum.Set(s.Sum.Get().Mul(scale))
	return scale
}

// Weight returns the weight of a score that is not above the maximum.
func (s Softmax) Weight(score *kernel.Value) *kernel.Value {
	return maths.Weight(score.Sub(s.Max.Get()))
}

// Add counts a weight in the sum.
func (s Softmax) Add(weight *kernel.Value) { s.Sum.Set(s.Sum.Get().Add(weight)) }

// Denominator returns what the totals of the query at p are divided by, given its maximum and the sum of all its keys' weights.
func (g *Generator) Denominator(p Point, greatest, sum *kernel.Value) *kernel.Value {
	if sink := g.Region.Attention.Sink; sink != nil {
		return sum.Add(maths.Weight(g.Eval(sink, p).Sub(greatest)))
	}
	return sum
}

// Mean divides a total of weighted values by its Denominator. It is zero with no keys, and as the region says with no weight.
func (g *Generator) Mean(total, denominator *kernel.Value) *kernel.Value {
	divides := g.Test([]dim.Expr{g.Region.Product.Length().Plus(-1)})
	switch zero := denominator.Float(0); g.Region.Attention.Masked {
	case hlo.MaskedIsZero:
		divides = denominator.Ne(zero)
	case hlo.NaNIsZero:
		divides = zero.Lt(denominator)
	}
	mean := total.Div(denominator)
	return divides.Select(mean, mean.Float(0))
}
