package onnx

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/compose"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func randomOperators() []operator {
	return []operator{
		{"Bernoulli", 15, bernoulli},
		{"Dropout", 1, dropout},
		{"Multinomial", 7, multinomial},
		{"RandomNormal", 1, withShape(normal)},
		{"RandomNormalLike", 1, likeInput(normal)},
		{"RandomUniform", 1, withShape(uniform)},
		{"RandomUniformLike", 1, likeInput(uniform)},
	}
}

// seed returns the node's seed, or if it has none a fresh one on every call.
func (n *node) seed() *tensor {
	if n.attribute("seed") == nil {
		return n.Entropy()
	}
	return n.Int(dtype.U64, int64(math.Float64bits(n.float("seed", 0))))
}

// chances returns numbers from 0 up to 1, in the shape of x and in its type made wide.
func (n *node) chances(x *tensor) *tensor {
	return compose.Uniform(n.Builder, n.seed(), sumType(x), x.Shape)
}

// A distribution draws floats of type t.
type distribution func(n *node, t dtype.Type, shape dim.Shape) *tensor

func withShape(d distribution) builder {
	return func(n *node) *tensor { return n.draw(d, dtype.F32, exprsOf(n.required("shape").Ints)) }
}

func likeInput(d distribution) builder {
	return func(n *node) *tensor { return n.draw(d, n.in(0).DType, n.in(0).Shape) }
}

func (n *node) draw(d distribution, t dtype.Type, shape dim.Shape) *tensor {
	if t = n.elementType("dtype", t); !t.Is(dtype.Float) {
		n.Failf("cannot draw numbers of type %v", t)
	}
	n.RequireShape(shape)
	return d(n, t, shape)
}

func normal(n *node, t dtype.Type, shape dim.Shape) *tensor {
	x := n.Widen(compose.Normal(n.Builder, n.seed(), t, shape))
	return n.Convert(n.plus(n.times(x, n.float("scale", 1)), n.float("mean", 0)), t)
}

func uniform(n *node, t dtype.Type, shape dim.Shape) *tensor {
	x, low := n.Widen(compose.Uniform(n.Builder, n.seed(), t, shape)), n.float("low", 0)
	return n.Convert(n.plus(n.times(x, n.float("high", 1)-low), low), t)
}

func bernoulli(n *node) *tensor {
	p := n.in(0)
	return n.Convert(n.lt(n.chances(p), n.Widen(p)), n.elementType("dtype", p.DType))
}

func dropout(n *node) *tensor {
	x := n.in(0)
	y, kept := x, n.Fill(n.boolean(true), x.Shape)
	if ratio, training := n.scalarOr(1, sumType(x), 0.5), n.scalarOr(2, dtype.Bool, 0); !isAll(training, 0) {
		ratio = n.orZero(training, ratio)
		kept = n.le(ratio, n.chances(x))
		y = n.Convert(n.Mul(n.Mul(n.Widen(x), n.Convert(kept, ratio.DType)), n.reciprocal(n.oneMinus(ratio))), x.DType)
	}
	if n.opset < 10 {
		kept = n.Convert(kept, x.DType)
	}
	n.set(1, kept)
	return y
}

func multinomial(n *node) *tensor {
	logits := n.Widen(n.ranked(0, 2))
	batch, classes := logits.Shape[0], logits.Shape[1]
	n.Require(dim.Less(dim.Zero, classes), "there are no classes to draw from")
	// A draw's class is how many of the running totals it has passed.
	totals := n.Prefix(hlo.Add, n.Map(hlo.Exp, n.Sub(logits, n.Reduced(hlo.Max, logits, 1))), 1)
	totals = n.Unsqueeze(n.div(totals, n.SliceAxis(totals, 1, classes.Plus(-1), dim.One)), 1)
	draws := compose.Uniform(n.Builder, n.seed(), logits.DType, dim.Shape{batch, dim.Const(n.count("sample_size", 1)), dim.One})
	return n.Reduce(hlo.Add, n.Convert(n.le(totals, draws), n.elementType("dtype", dtype.I32)), 2)
}
