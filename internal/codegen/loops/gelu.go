package loops

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A gelu is x (1 + f(y c)) / 2, where f is erf or tanh and c is a constant. Package maths has quicker forms for it than op by op.
type gelu struct {
	f    hlo.Op
	x, y *formula.Node
	c    float64
}

// asGelu matches a product of the three factors in any order, if nothing else needs what lies between f and the product.
func (g *Generator) asGelu(n *formula.Node) (m gelu, ok bool) {
	if !n.Applies(hlo.Mul) || n.DType != dtype.F32 || g.B.Features.Library {
		return m, false
	}
	for i, inner := range n.Args {
		if !inner.Applies(hlo.Mul) || g.uses[inner] > 1 {
			continue
		}
		factors := [3]*formula.Node{inner.Args[0], inner.Args[1], n.Args[1-i]}
		for j, sum := range factors {
			x, half := factors[(j+1)%3], factors[(j+2)%3]
			if x.Kind == formula.Const {
				x, half = half, x
			}
			if f, one := withConstant(sum, hlo.Add); one == 1 && constantOf(half) == 0.5 && g.uses[sum] == 1 && g.uses[f] == 1 {
				return geluOf(x, f)
			}
		}
	}
	return m, false
}

// geluOf takes the erf of x times 1/√2, as any precision rounds that, or the tanh of a function of x.
func geluOf(x, f *formula.Node) (m gelu, ok bool) {
	if !f.Applies(hlo.Erf) && !f.Applies(hlo.Tanh) {
		return m, false
	}
	m, scaled := gelu{f: f.Op, x: x}, f.Args[0]
	if m.y, m.c = withConstant(scaled, hlo.Mul); scaled.Applies(hlo.Div) {
		m.y, m.c = scaled.Args[0], 1/constantOf(scaled.Args[1])
	}
	if m.f == hlo.Erf {
		return m, m.y == x && math.Abs(m.c*math.Sqrt2-1) < 0.01
	}
	if !(0.5 < m.c && m.c < 2) {
		m.y, m.c = scaled, 1
	}
	return m, slices.Contains(slices.Collect(formula.Walk(m.y)), x)
}

func (g *Generator) gelu(m gelu, p Point) *kernel.Value {
	x, y := g.Eval(m.x, p), g.Eval(m.y, p)
	if m.f == hlo.Erf {
		return maths.Gelu(x, m.c)
	}
	return maths.TanhGelu(x.Splat(y.Type.Lanes), y, m.c)
}

// constantOf returns the value of a constant float, or NaN for any other node.
func constantOf(n *formula.Node) float64 {
	if n.Kind != formula.Const {
		return math.NaN()
	}
	return n.DType.Decode(n.Bits)
}

// withConstant returns the arguments of a commutative op of which one is a constant, or nil and NaN.
func withConstant(n *formula.Node, op hlo.Op) (*formula.Node, float64) {
	for i, arg := range n.Args {
		if n.Applies(op) && arg.Kind == formula.Const {
			return n.Args[1-i], constantOf(arg)
		}
	}
	return nil, math.NaN()
}
