package onnx

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func activationOperators() []operator {
	return []operator{
		{"Celu", 12, formula(celu)},
		{"Elu", 1, formula(func(n *node, x *tensor) *tensor { return n.elu(x, n.float("alpha", 1)) })},
		{"Gelu", 20, formula(gelu)},
		{"HardSigmoid", 1, formula(hardSigmoid)},
		{"HardSwish", 14, formula(func(n *node, x *tensor) *tensor { return n.Mul(x, n.hardSigmoid(x, 1.0/6, 0.5)) })},
		{"Hardmax", 1, overRows(hardmax)},
		{"Hardmax", 13, overAxis(hardmax)},
		{"LeakyRelu", 1, formula(func(n *node, x *tensor) *tensor { return n.leaky(x, n.like(x, n.float("alpha", 0.01))) })},
		{"LogSoftmax", 1, overRows((*node).LogSoftmax)},
		{"LogSoftmax", 13, overAxis((*node).LogSoftmax)},
		{"Mish", 18, formula(func(n *node, x *tensor) *tensor { return n.Mul(x, n.Map(hlo.Tanh, n.softplus(x))) })},
		{"PRelu", 1, preluByChannel},
		{"PRelu", 7, func(n *node) *tensor { return n.leaky(n.in(0), n.in(1)) }},
		{"Relu", 1, func(n *node) *tensor { return n.relu(n.in(0)) }},
		{"Selu", 1, formula(selu(1.6732, 1.0507))},
		{"Selu", 6, formula(selu(seluAlpha, seluGamma))},
		{"Shrink", 9, formula(shrink)},
		{"Sigmoid", 1, unary(hlo.Logistic)},
		{"Softmax", 1, overRows((*node).Softmax)},
		{"Softmax", 13, overAxis((*node).Softmax)},
		{"Softplus", 1, formula((*node).softplus)},
		{"Softsign", 1, formula((*node).softsign)},
		{"SwiGLU", 28, formula(func(n *node, x *tensor) *tensor {
			return n.Mul(n.swish(x, n.float("alpha", 1)), n.Conform(n.in(1), x.Shape))
		})},
		{"Swish", 24, formula(func(n *node, x *tensor) *tensor { return n.swish(x, n.float("alpha", 1)) })},
		{"Tanh", 1, unary(hlo.Tanh)},
		{"ThresholdedRelu", 10, formula(func(n *node, x *tensor) *tensor { return n.thresholded(x, n.float("alpha", 1)) })},
	}
}

func (n *node) relu(x *tensor) *tensor { return n.max(x, n.like(x, 0)) }

func (n *node) leaky(x, slope *tensor) *tensor { return n.where(n.negative(x), n.mul(x, slope), x) }

func preluByChannel(n *node) *tensor {
	x, slope := n.in(0), n.in(1)
	if slope.Rank() == 1 && x.Rank() > 1 {
		slope = n.spread(slope, x, 1)
	}
	return n.leaky(x, slope)
}

func (n *node) thresholded(x *tensor, alpha float64) *tensor {
	return n.orZero(n.lt(n.like(x, alpha), x), x)
}

func (n *node) elu(x *tensor, alpha float64) *tensor {
	return n.where(n.negative(x), n.times(n.Map(hlo.Expm1, x), alpha), x)
}

func celu(n *node, x *tensor) *tensor {
	alpha := n.like(x, n.float("alpha", 1))
	return n.where(n.negative(x), n.Mul(n.Map(hlo.Expm1, n.Div(x, alpha)), alpha), x)
}

const seluAlpha, seluGamma = 1.67326319217681884765625, 1.05070102214813232421875

func selu(alpha, gamma float32) func(*node, *tensor) *tensor {
	return func(n *node, x *tensor) *tensor {
		return n.times(n.elu(x, n.float("alpha", alpha)), n.float("gamma", gamma))
	}
}

func gelu(n *node, x *tensor) *tensor {
	if n.choice("approximate", "none", "tanh") == "tanh" {
		return n.tanhGelu(x)
	}
	return n.erfGelu(x)
}

func (n *node) erfGelu(x *tensor) *tensor {
	return n.Mul(n.times(x, 0.5), n.plus(n.Map(hlo.Erf, n.times(x, 1/math.Sqrt2)), 1))
}

func (n *node) tanhGelu(x *tensor) *tensor {
	const scale = math.Sqrt2 / math.SqrtPi
	inner := n.Mul(x, n.plus(n.times(n.square(x), 0.044715*scale), scale))
	return n.Mul(n.times(x, 0.5), n.plus(n.Map(hlo.Tanh, inner), 1))
}

func hardSigmoid(n *node, x *tensor) *tensor {
	return n.hardSigmoid(x, n.float("alpha", 0.2), n.float("beta", 0.5))
}

func (n *node) hardSigmoid(x *tensor, alpha, beta float64) *tensor {
	return n.clamp(n.plus(n.times(x, alpha), beta), n.like(x, 0), n.like(x, 1))
}

func (n *node) swish(x *tensor, alpha float64) *tensor {
	return n.Mul(x, n.Map(hlo.Logistic, n.times(x, alpha)))
}

// softplus is log(1+exp(x)), in a form that does not overflow.
func (n *node) softplus(x *tensor) *tensor {
	return n.Add(n.relu(x), n.Map(hlo.Log1p, n.Map(hlo.Exp, n.Map(hlo.Neg, n.Map(hlo.Abs, x)))))
}

func (n *node) softsign(x *tensor) *tensor { return n.Div(x, n.plus(n.Map(hlo.Abs, x), 1)) }

func shrink(n *node, x *tensor) *tensor {
	bias, limit := n.float("bias", 0), n.float("lambd", 0.5)
	return n.viaFloat(x, func(x *tensor) *tensor {
		return n.where(n.lt(x, n.like(x, -limit)), n.plus(x, bias), n.orZero(n.lt(n.like(x, limit), x), n.plus(x, -bias)))
	})
}

// A rowFunction maps each run of elements along an axis to another.
type rowFunction func(n *node, x *tensor, axis int) *tensor

func overAxis(f rowFunction) builder {
	return formula(func(n *node, x *tensor) *tensor { return f(n, x, n.axisOf(x, -1)) })
}

// overRows is the meaning before opset 13, when all the axes from the given one on made up a row.
func overRows(f rowFunction) builder {
	return formula(func(n *node, x *tensor) *tensor {
		if n.int("axis", 1) == int64(x.Rank()) {
			return n.Reshape(f(n, n.Unsqueeze(x, x.Rank()), x.Rank()), x.Shape)
		}
		axis := n.axisOf(x, 1)
		return n.Reshape(f(n, n.mergeAxes(x, axis, x.Rank()-1), axis), x.Shape)
	})
}

func hardmax(n *node, x *tensor, axis int) *tensor {
	best := n.Restore(n.ArgExtreme(hlo.Max, x, axis, false), x, []int{axis})
	return n.Convert(n.eq(n.Iota(dtype.I64, x.Shape, axis), best), x.DType)
}
