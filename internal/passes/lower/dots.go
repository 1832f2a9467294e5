package lower

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
)

// maxOverflowing bounds the share of pairs of weights that could overflow a saturating instruction. Each such pair makes a
// kernel repeat a step, so with more of them an instruction of wider types is faster.
const maxOverflowing = 0.005

// ForVectorUnits returns the pass that fits each Dot to the fastest of a CPU's dot instructions that can do it exactly.
//
// It assumes that factors have their narrowest types. Afterwards they have just the types of the chosen instruction or, if
// there is none, the type of the sums. No result changes.
func ForVectorUnits(dots machine.Dots) func(*hlo.Func) *hlo.Func {
	return eachDot(func(p product) *hlo.Value {
		usable := slices.DeleteFunc(slices.Clone(dots), func(d machine.Dot) bool { return !p.suits(&d) })
		if len(usable) == 0 {
			return p.withTypes(p.dot.DType, p.dot.DType)
		}
		d := slices.MaxFunc(usable, func(a, b machine.Dot) int { return cmp.Compare(a.Throughput(), b.Throughput()) })
		if !d.Left.Holds(p.activations().DType) {
			return p.withOtherSign(&d)
		}
		return p.withTypes(d.Left, d.Right)
	})
}

// Serves reports whether an instruction takes a Dot's types, perhaps after an exact conversion. Machines whose instructions
// that serve a program are alike get the same lowering of it.
func Serves(d *machine.Dot, dot *hlo.Value) bool { return newProduct(nil, dot, dot.Args).fitsTypes(d) }

// A product is a Dot that is being rewritten.
type product struct {
	b    *hlo.Builder
	dot  *hlo.Value
	args []*hlo.Value
	side int // of the factor that is read in vectors, if that is known: constant weights
}

func newProduct(b *hlo.Builder, dot *hlo.Value, args []*hlo.Value) product {
	if canon.IsWeights(args[0]) && !canon.IsWeights(args[1]) {
		return product{b, dot, args, 0}
	}
	return product{b, dot, args, 1}
}

func (p product) activations() *hlo.Value { return p.args[1-p.side] }
func (p product) weights() *hlo.Value     { return p.args[p.side] }

func eachDot(rewrite func(product) *hlo.Value) func(*hlo.Func) *hlo.Func {
	return func(f *hlo.Func) *hlo.Func {
		return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
			if v.Op != hlo.Dot {
				return nil
			}
			return rewrite(newProduct(r.Builder, v, r.NewAll(v.Args)))
		})
	}
}

// fitsTypes also takes bytes of the other sign. Only with constant weights is it certain which factor becomes the right one.
func (p product) fitsTypes(d *machine.Dot) bool {
	x, constant := p.activations().DType, canon.IsWeights(p.weights())
	otherSign := constant && x.Is(dtype.Integer) && d.Left.Is(dtype.Integer) && x.Bits() == d.Left.Bits()
	return d.Sum == p.dot.DType && (d.Left.Holds(x) || otherSign) && d.Right.Holds(p.weights().DType) &&
		(constant || d.Left == d.Right && !d.Saturates)
}

func (p product) suits(d *machine.Dot) bool {
	depth := p.dot.Attr.(hlo.DotAttr).Sizes(p.args[0].Shape, p.args[1].Shape)[p.dot.Rank():].Count()
	return p.fitsTypes(d) && depth.Mod(dim.Const(d.K)) == dim.Zero && (!d.Saturates || overflowing(d, p.weights()) <= maxOverflowing)
}

// overflowing returns the chance that two weights, taken at random, could overflow an instruction. Which of them will be
// neighbours is not known until they are packed.
func overflowing(d *machine.Dot, weights *hlo.Value) float64 {
	x, ok := eval.Constant(weights)
	if !ok {
		return 1
	}
	var counts [256]float64
	for _, w := range x.Data {
		counts[w]++
	}
	pairs := 0.0
	for w0 := range counts {
		for w1 := range counts {
			if d.Overflows(x.DType.Wrap(int64(w0)), x.DType.Wrap(int64(w1))) {
				pairs += counts[w0] * counts[w1]
			}
		}
	}
	return pairs / max(float64(x.Len())*float64(x.Len()), 1)
}

// withTypes returns the product with its factors converted.
func (p product) withTypes(activations, weights dtype.Type) *hlo.Value {
	var types [2]dtype.Type
	types[1-p.side], types[p.side] = activations, weights
	args := make([]*hlo.Value, 2)
	for side, x := range p.args {
		t := types[side]
		args[side] = canon.MapUnderViews(p.b, x, func(x *hlo.Value) *hlo.Value { return p.b.Convert(x, t) })
	}
	return p.b.Clone(p.dot, args, nil)
}

// withOtherSign flips the top bit of the activations, which moves them by half of their range into the instruction's type,
// and makes up for that: Σ a w = Σ (a + h) w - h Σ w.
func (p product) withOtherSign(d *machine.Dot) *hlo.Value {
	b, sums := p.b, canon.SumOverDepth(p.b, p.dot, p.side, p.weights())
	if sums == nil {
		return p.withTypes(p.dot.DType, p.dot.DType)
	}
	from, _ := p.activations().DType.IntRange()
	to, _ := d.Left.IntRange()
	p.args[1-p.side] = canon.MapUnderViews(b, p.activations(), func(x *hlo.Value) *hlo.Value {
		return b.Map(hlo.Xor, b.Bitcast(x, d.Left), b.Int(d.Left, to-from))
	})
	return b.Sub(p.withTypes(d.Left, d.Right), b.Mul(b.Int(p.dot.DType, to-from), sums))
}

// ForTensorCores returns the pass that rounds the factors of each F32 Dot to its Narrow type, if one of the given instructions
// takes that.
//
// It assumes that factors have their narrowest types. What lies between products stays in F32.
func ForTensorCores(dots machine.Dots) func(*hlo.Func) *hlo.Func {
	return eachDot(func(p product) *hlo.Value {
		if t := p.dot.Attr.(hlo.DotAttr).Narrow; dots.Find(t, t, p.dot.DType) != nil {
			return p.withTypes(t, t)
		}
		return nil
	})
}
