package onnx

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// These are the fusions that ONNX Runtime's optimiser makes. Tenon takes them apart, and fuses in its own way.
func fusedOperators() []operator {
	return []operator{
		{"BiasAdd", 1, formula(func(n *node, x *tensor) *tensor { return n.add(n.add(x, n.in(1)), n.in(2)) })},
		{"BiasGelu", 1, formula(func(n *node, x *tensor) *tensor { return n.erfGelu(n.add(x, n.in(1))) })},
		{"BiasSplitGelu", 1, formula(biasSplitGelu)},
		{"EmbedLayerNormalization", 1, embedLayerNorm},
		{"FastGelu", 1, formula(func(n *node, x *tensor) *tensor { return n.tanhGelu(n.plusAny(x, n.optional(1))) })},
		{"FusedConv", 1, fusedConv},
		{"FusedGemm", 1, fusedGemm},
		{"FusedMatMul", 1, fusedMatMul},
		{"Gelu", 1, formula((*node).erfGelu)},
		{"QuickGelu", 1, formula(func(n *node, x *tensor) *tensor { return n.swish(x, n.float("alpha", 1.702)) })},
		{"SkipLayerNormalization", 1, inF32(skipLayerNorm)},
		{"SkipSimplifiedLayerNormalization", 1, inF32(skipRMSNorm)},
	}
}

func biasSplitGelu(n *node, x *tensor) *tensor {
	x = n.add(x, n.in(1))
	last := n.axis(-1, x.Rank())
	return n.Mul(n.part(x, last, 0, 2), n.erfGelu(n.part(x, last, 1, 2)))
}

func fusedConv(n *node) *tensor {
	y := n.plusAny(conv(n), n.optional(3))
	next := inTurn(n.attribute("activation_params").GetFloats())
	switch name := string(n.attribute("activation").GetS()); name {
	case "":
		return y
	case "Clip":
		y = n.max(y, n.like(y, next(math.Inf(-1))))
		return n.min(y, n.like(y, next(math.Inf(1))))
	default:
		return n.activation(name, next, next)(y)
	}
}

func fusedGemm(n *node) *tensor {
	parameter := func(name string) func(float64) float64 {
		return func(otherwise float64) float64 { return n.float(name, float32(otherwise)) }
	}
	y, name := gemm(n), string(n.required("activation").GetS())
	alpha, beta, gamma := parameter("activation_alpha"), parameter("activation_beta"), parameter("activation_gamma")
	if name == "Selu" {
		return n.times(n.elu(y, alpha(seluAlpha)), gamma(seluGamma))
	}
	return n.activation(name, alpha, beta)(y)
}

func fusedMatMul(n *node) *tensor {
	operand := func(i int, name string) *tensor {
		x := n.in(i)
		if n.flag("transBatch"+name) && x.Rank() > 2 {
			x = n.moveAxis(x, 0, x.Rank()-2)
		}
		if n.flag("trans"+name) && x.Rank() > 1 {
			x = n.moveAxis(x, x.Rank()-1, x.Rank()-2)
		}
		return x
	}
	a, b := operand(0, "A"), operand(1, "B")
	return n.Convert(n.times(n.MatMul(sumType(a), a, b), n.float("alpha", 1)), a.DType)
}

// fusedEpsilon is the default of this domain's norms.
const fusedEpsilon = 1e-12

// skipSum adds the first two inputs and a bias, which is also an output.
func (n *node) skipSum(bias int) (x *tensor, axes []int) {
	x = n.plusAny(n.add(n.atLeast(0, 1), n.in(1)), n.optional(bias))
	n.set(3, x)
	return x, []int{x.Rank() - 1}
}

func skipLayerNorm(n *node) *tensor {
	x, axes := n.skipSum(4)
	y, mean, inverse := n.standardize(x, axes, n.float("epsilon", fusedEpsilon))
	n.set(1, n.Unsqueeze(mean, axes...))
	n.set(2, n.Unsqueeze(inverse, axes...))
	return n.affine(y, n.in(2), n.optional(3))
}

func skipRMSNorm(n *node) *tensor {
	x, axes := n.skipSum(3)
	y, inverse := n.unitRMS(x, axes, n.float("epsilon", fusedEpsilon))
	n.set(1, n.zeros(x.DType, x.Shape.With(axes[0], dim.One)))
	n.set(2, n.Unsqueeze(inverse, axes...))
	return n.affine(y, n.in(2), nil)
}

func embedLayerNorm(n *node) *tensor {
	ids, t := n.ranked(0, 2), n.in(2).DType
	positions := cmp.Or(n.optional(8), n.arange(dtype.I64, ids.Shape[1]))
	x := n.add(n.Widen(n.lookUp(n.in(2), ids)), n.Widen(n.lookUp(n.in(3), positions)))
	if segments, table := n.optional(1), n.optional(4); segments != nil && table != nil {
		x = n.add(x, n.Widen(n.lookUp(table, segments)))
	}
	lengths := n.zeros(dtype.I32, ids.Shape[:1])
	if n.has(7) {
		lengths = n.Reduce(hlo.Add, n.Convert(n.eq(n.ranked(7, 2), n.like(n.in(7), 1)), dtype.I32), 1)
	}
	n.set(1, lengths)
	n.set(2, n.Convert(x, t))
	y, _, _ := n.standardize(x, []int{2}, n.float("epsilon", fusedEpsilon))
	return n.Convert(n.affine(y, n.in(5), n.optional(6)), t)
}
