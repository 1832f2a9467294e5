package lower

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/runtime/mem"
)

const (
	// maxOverflowing bounds the share of pairs of weights that could overflow a saturating instruction. Each such pair makes a
	// kernel repeat a step for one column, so with more of them an instruction of wider types is faster.
	// With fewRows, corrections are scalar code that keeps memory waiting, and the bound is lower.
	maxOverflowing, maxOverflowingInFewRows = 0.05, 0.005
	fewRows                                 = 4
)

// ForVectorUnits returns the pass that fits each Dot to the fastest arithmetic of a CPU that can do it exactly.
//
// It assumes that factors have their narrowest types. Afterwards they have just the types of the chosen dot instruction, and their
// channels are padded to its depth. If there is none they have the type of the sums, which for small integers is F32. No result
// changes, but for the order and the rounding of sums of BF16 products.
func ForVectorUnits(m machine.CPU, sizes dim.Estimates) func(*hlo.Func) *hlo.Func {
	return func(f *hlo.Func) *hlo.Func {
		decodes := f.Signature != nil && len(f.Signature.Caches) > 0 // and so is mostly called for one token
		return eachDot(func(p product) *hlo.Value {
			rows := p.activations().Shape.Pick(p.dot.OwnAxes(1 - p.side)).Count()
			p.hasFewRows = sizes.IfSeveral(rows) < fewRows || decodes && sizes.IsGuess(rows)
			p.mayHaveFewRows = sizes.Of(rows) < fewRows
			return p.forVectorUnits(m)
		})(f)
	}
}

func (p product) forVectorUnits(m machine.CPU) *hlo.Value {
	if p.attr.Blocked {
		return nil
	}
	d, _ := p.fastest(m)
	if remark := p.remark(m, d); remark != "" {
		p.attr.Remark = remark
	}
	switch {
	case d == nil && p.isExactInFloats():
		return p.inFloats()
	case d == nil:
		return p.withTypes(p.dot.DType, p.dot.DType)
	}
	p.padChannels(d.K)
	p.attr.FewRows = (p.hasFewRows || p.mayHaveFewRows) && d.Is(machine.Saturates)
	return p.asBytesOf(d.Left, func() *hlo.Value { return p.withTypes(d.Left, d.Right) })
}

// fastest returns the instruction to use, or nil for a plain multiply-add, and its products in a cycle for each lane.
func (p product) fastest(m machine.CPU) (best *machine.Dot, rate float64) {
	if rate = 1; p.dot.DType.Is(dtype.Float) || p.isExactInFloats() {
		rate = m.FloatsPerCycle
	}
	for i := range m.Dots {
		d := &m.Dots[i]
		if r := d.Throughput() / float64(m.Lanes) * p.utilisation(d); (r > rate || r == rate && best == nil) && d == m.Dots.Find(d.Left, d.Right, d.Sum) && p.suits(d) {
			best, rate = d, r
		}
	}
	return best, rate
}

// remark says why a product of integers does not get an instruction for bytes.
func (p product) remark(m machine.CPU, chosen *machine.Dot) string {
	bytes := slices.IndexFunc(m.Dots, func(d machine.Dot) bool { return d.Left.Bits() == 8 })
	switch {
	case p.dot.DType != dtype.I32 || chosen != nil && chosen.Left.Bits() == 8 || p.attr.Remark != "":
		return ""
	case bytes < 0:
		return "this CPU has no instruction for bytes"
	case !canon.IsWeights(p.weights()):
		return "neither factor is constant weights"
	case !p.fitsTypes(&m.Dots[bytes]):
		return "a factor needs more than 8 bits"
	case p.dot.IsDepthwise(p.side) || p.suits(&m.Dots[bytes]):
		return "too few channels for " + m.Dots[bytes].Name
	}
	return "these weights would saturate " + m.Dots[bytes].Name
}

// Serves reports whether an instruction takes a Dot's types, perhaps after an exact conversion. Machines whose instructions
// that serve a program are alike get the same lowering of it.
func Serves(d *machine.Dot, dot *hlo.Value) bool {
	return newProduct(nil, dot, dot.Args).fitsTypes(d) || dot.Attr.(hlo.DotAttr).Narrow == dtype.I8 && d.Sum == dtype.I32
}

// A product is a Dot that is being rewritten.
type product struct {
	b              *hlo.Builder
	dot            *hlo.Value
	attr           hlo.DotAttr
	args           []*hlo.Value
	side           int // of the factor that is read in vectors, if that is known: constant weights
	hasFewRows     bool
	mayHaveFewRows bool // the rows are a batch, which is often of one
}

func newProduct(b *hlo.Builder, dot *hlo.Value, args []*hlo.Value) product {
	if canon.IsWeights(args[0]) && !canon.IsWeights(args[1]) {
		return product{b: b, dot: dot, attr: dot.Attr.(hlo.DotAttr), args: args}
	}
	return product{b: b, dot: dot, attr: dot.Attr.(hlo.DotAttr), args: args, side: 1}
}

func (p product) activations() *hlo.Value { return p.args[1-p.side] }
func (p product) weights() *hlo.Value     { return p.args[p.side] }

// labels counts those of the Dot.
func (p product) labels() int { return len(p.attr.Sizes(p.args[0].Shape, p.args[1].Shape)) }

// labelsKeeping returns the new number of each label, in a Dot whose result has the given ones as its axes.
func (p product) labelsKeeping(kept []int) []int {
	return hlo.Inverse(slices.Concat(kept, hlo.Others(p.labels(), kept)))
}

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
		(constant || d.Left == d.Right && !d.Is(machine.Saturates))
}

func (p product) suits(d *machine.Dot) bool {
	if !p.fitsTypes(d) || p.dot.IsDepthwise(p.side) {
		return false
	} else if !d.Is(machine.Saturates) {
		return true
	}
	share, most := overflowing(d, p.weights()), maxOverflowing
	if p.hasFewRows {
		most = maxOverflowingInFewRows
	}
	depth, _ := p.weights().Shape.Pick(p.dot.DepthAxes(p.side)).Count().Value()
	return share == 0 || share <= most && float64(depth) <= machine.MaxCorrectedDepth*p.utilisation(d)
}

// channels returns the axis of the activations that an instruction will read along, or -1 if there is none that can be padded.
func (p product) channels() int {
	axes := p.present().Channels(1 - p.side)
	if len(axes) == 0 || !canon.IsWeights(p.weights()) || !p.activations().Shape[slices.Max(axes)].IsConst() {
		return -1
	}
	return slices.Max(axes)
}

// present returns the Dot with its present arguments, without adding it to the function.
func (p product) present() *hlo.Value {
	return &hlo.Value{Op: hlo.Dot, Type: p.dot.Type, Attr: p.attr, Args: p.args}
}

// utilisation returns the share of an instruction's products that would not be padding.
func (p product) utilisation(d *machine.Dot) float64 {
	x := p.activations()
	if axis := p.channels(); axis >= 0 {
		n, _ := x.Shape[axis].Value()
		return float64(n) / float64(max(mem.RoundUp(int(n), d.K), 1))
	}
	depth := slices.DeleteFunc(p.dot.DepthAxes(1-p.side), func(axis int) bool { return x.Shape[axis] == dim.One })
	if len(depth) > 0 && x.Shape[slices.Max(depth)].Mod(dim.Const(d.K)) == dim.Zero {
		return 1
	}
	return 0
}

// padChannels adds channels of zeros to both factors, up to a multiple of k.
func (p product) padChannels(k int) {
	axis := p.channels()
	if axis < 0 {
		return
	}
	extra, label := p.activations().Shape[axis].Neg().Mod(dim.Const(k)), p.attr.Labels(1 - p.side)[axis]
	if extra == dim.Zero {
		return
	}
	var pad func(x *hlo.Value, axis int) *hlo.Value
	pad = func(x *hlo.Value, axis int) *hlo.Value {
		if x.Op == hlo.Window {
			return p.b.Emit(x.Op, hlo.Type{DType: x.DType, Shape: x.Shape.With(axis, x.Shape[axis].Add(extra))}, x.Attr, pad(x.Args[0], axis))
		}
		none := make(dim.Shape, x.Rank())
		return p.b.Pad(x, p.b.Int(x.DType, 0), none, none.With(axis, extra), nil)
	}
	p.args[1-p.side], p.args[p.side] = pad(p.activations(), axis), pad(p.weights(), slices.Index(p.attr.Labels(p.side), label))
	if x, ok := eval.Constant(p.weights()); ok {
		p.args[p.side] = p.b.Const(x)
	}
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

// isSmall reports whether the activations are bytes, or have a bound on their magnitude.
func (p product) isSmall() bool { return p.activations().DType.Bits() <= 8 || p.attr.Magnitude != 0 }

// withTypes returns the product with its factors converted.
func (p product) withTypes(activations, weights dtype.Type) *hlo.Value {
	var types [2]dtype.Type
	types[1-p.side], types[p.side] = activations, weights
	args := make([]*hlo.Value, 2)
	for side, x := range p.args {
		t := types[side]
		args[side] = canon.MapUnderViews(p.b, x, func(x *hlo.Value) *hlo.Value { return p.b.Convert(x, t) })
	}
	p.attr.Headroom = p.attr.Headroom || activations == dtype.I16 && p.isSmall() && p.weights().DType.Bits() <= 8
	return p.b.Emit(hlo.Dot, p.dot.Type, p.attr, args...)
}

// asBytesOf returns what build makes of the product once its activations have the given type of their own width. If that has the
// other sign, it flips their top bit, which moves them by half of their range, and makes up for that: Σ a w = Σ (a + h) w - h Σ w.
func (p product) asBytesOf(t dtype.Type, build func() *hlo.Value) *hlo.Value {
	if t.Holds(p.activations().DType) {
		return build()
	}
	b, sums := p.b, canon.SumOverDepth(p.b, p.dot, p.side, p.weights())
	if sums == nil {
		return p.withTypes(p.dot.DType, p.dot.DType)
	}
	from, _ := p.activations().DType.IntRange()
	to, _ := t.IntRange()
	p.args[1-p.side] = canon.MapUnderViews(b, p.activations(), func(x *hlo.Value) *hlo.Value {
		return b.Map(hlo.Xor, b.Bitcast(x, t), b.Int(t, to-from))
	})
	return b.Sub(build(), b.Mul(b.Int(p.dot.DType, to-from), sums))
}

// RoundFactors returns the pass that rounds the factors of each F32 Dot to its Narrow type, if one of the given instructions
// takes that.
//
// It assumes that factors have their narrowest types. What lies between products stays in F32.
func RoundFactors(dots machine.Dots) func(*hlo.Func) *hlo.Func {
	return eachDot(func(p product) *hlo.Value {
		if t := p.attr.Narrow; dots.Find(t, t, p.dot.DType) != nil {
			return p.withTypes(t, t)
		}
		return nil
	})
}
