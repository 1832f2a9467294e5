package graphs

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// SpelledAttention has m queries and n keys, in two heads that lie side by side.
func (g Graph) SpelledAttention(size int, mask func(scores *hlo.Value) *hlo.Value) *hlo.Value {
	q, k, v := g.Input(f32, m, c(2), c(size)), g.Input(f32, n, c(2), c(size)), g.Input(f32, n, c(2), c(size))
	scores := g.Mul(g.Dot(f32, 3, q, []int{1, 0, 3}, k, []int{2, 0, 3}), g.F32(0.3))
	y := g.Dot(f32, 3, g.Softmax(mask(scores), 2), []int{0, 1, 3}, v, []int{3, 0, 2})
	return g.Reshape(g.Transpose(y, 1, 0, 2), dim.Shape{m, c(2 * size)})
}

var attentionSizes = At(0, 5, 5, 0, 1, 1, 1, 200, 3, 97, 4, 6, 15, 17, 16, 96, 33, 193, 270, 300)

// fewAttentionSizes still has no keys, a decoder's one query, and several blocks of each.
var fewAttentionSizes = At(5, 0, 1, 200, 4, 6, 17, 15, 70, 130)

// masked adds the least number to the scores that a random mask hides.
func (g Graph) masked(scores *hlo.Value, axes ...int) *hlo.Value {
	mask := g.Broadcast(g.Input(dtype.Bool, scores.Shape.Pick(axes)...), scores.Shape, axes)
	return g.Add(scores, g.Select(mask, g.F32(0), g.F32(-math.MaxFloat32)))
}

// attentionOp has two groups of three heads, a bias, and what change adds.
func (g Graph) attentionOp(factors, t dtype.Type, masked hlo.MaskedQuery, change func(a *hlo.AttentionArgs, position *hlo.Value)) *hlo.Value {
	a := hlo.AttentionArgs{
		Query: g.Input(factors, c(2), c(3), m, c(12)), Key: g.Input(factors, c(2), c(1), n, c(12)), Value: g.Input(factors, c(2), c(1), n, c(7)),
		Inputs: []*hlo.Value{g.Input(factors, c(3), m, n)},
	}
	change(&a, g.Iota(dtype.I64, dim.Shape{m}, 0))
	return g.Attention(t, a, masked, func(product *hlo.Value, inputs []*hlo.Value) *hlo.Value {
		return g.Add(g.Mul(product, g.Float(t, 0.3)), g.Convert(inputs[0], t))
	})
}

// RepeatedKeys has twelve heads of queries, and two of keys and values that are each repeated, as transformers exports them.
func (g Graph) RepeatedKeys() *hlo.Value {
	repeated := func() *hlo.Value {
		x := g.Broadcast(g.Input(f32, c(2), n, c(16)), dim.Shape{c(2), c(6), n, c(16)}, []int{0, 2, 3})
		return g.Reshape(x, dim.Shape{c(12), n, c(16)})
	}
	scores := g.Dot(f32, 3, g.Input(f32, c(12), m, c(16)), []int{0, 1, 3}, repeated(), []int{0, 2, 3})
	return g.Dot(f32, 3, g.Softmax(scores, 2), []int{0, 1, 3}, repeated(), []int{0, 3, 2})
}

// Attentions are the structures that must each be one kernel of attention on every target.
var Attentions = []Structure{
	{"attention", func(g Graph) *hlo.Value {
		return g.SpelledAttention(15, func(s *hlo.Value) *hlo.Value { return s })
	}, "attention", attentionSizes},

	{"causal attention", func(g Graph) *hlo.Value {
		return g.SpelledAttention(32, func(s *hlo.Value) *hlo.Value {
			return g.Select(g.Map(hlo.Le, g.Iota(dtype.I32, s.Shape, 2), g.Iota(dtype.I32, s.Shape, 1)), s, g.F32(math.Inf(-1)))
		})
	}, "attention", attentionSizes},

	{"attention where some queries are masked from every key", func(g Graph) *hlo.Value {
		return g.SpelledAttention(8, func(s *hlo.Value) *hlo.Value {
			seen := g.Map(hlo.Lt, g.Iota(dtype.I32, s.Shape, 2), g.Broadcast(g.Input(dtype.I32, m), s.Shape, []int{1}))
			return g.Add(s, g.Select(seen, g.F32(0), g.F32(-math.MaxFloat32)))
		})
	}, "attention", attentionSizes},

	{"attention with zeros for a query that sees nothing", func(g Graph) *hlo.Value {
		scores := g.MatMul(f32, g.Input(f32, m, c(8)), g.Input(f32, c(8), n))
		seen := g.Map(hlo.Lt, g.Iota(dtype.I32, scores.Shape, 1), g.Broadcast(g.Input(dtype.I32, m), scores.Shape, []int{0}))
		weights := g.Softmax(g.Select(seen, scores, g.F32(math.Inf(-1))), 1)
		return g.MatMul(f32, g.Select(g.Map(hlo.Ne, weights, weights), g.F32(0), weights), g.Input(f32, n, c(5)))
	}, "attention", attentionSizes},

	{"attention with a mask whose size has another name", func(g Graph) *hlo.Value {
		sides := g.BroadcastAll(g.MatMul(f32, g.Input(f32, c(19), c(8)), g.Input(f32, c(8), n)), g.Input(f32, m))
		return g.MatMul(f32, g.Softmax(g.Add(sides[0], sides[1]), 1), g.Input(f32, n, c(5)))
	}, "attention", At(1, 1, 1, 20, 20, 20, 0, 0)},

	{"attention in a causal window, up to a valid length", func(g Graph) *hlo.Value {
		return g.attentionOp(f32, f32, hlo.MaskedIsZero, func(a *hlo.AttentionArgs, position *hlo.Value) {
			valid := g.BroadcastTo(g.Mul(g.Input(dtype.I64, c(2), c(1), c(1)), g.Builder.Int(dtype.I64, 17)), dim.Shape{c(2), c(1), m})
			position = g.BroadcastTo(g.Add(position, g.Size(dtype.I64, n.Sub(m))), valid.Shape)
			a.First, a.End = g.Sub(position, g.Builder.Int(dtype.I64, 20)), g.Map(hlo.Min, g.Add(position, g.Builder.Int(dtype.I64, 1)), valid)
		})
	}, "attention", slices.Concat(fewAttentionSizes, At(2, 300, 270, 300))},
	{"attention of many heads that share their keys, in a window over several segments", func(g Graph) *hlo.Value {
		a := hlo.AttentionArgs{Query: g.Input(f32, c(2), c(10), m, c(76)), Key: g.Input(f32, c(2), c(1), n, c(76)), Value: g.Input(f32, c(2), c(1), n, c(72))}
		a.End = g.Sub(g.Size(dtype.I64, n), g.Mul(g.Iota(dtype.I64, dim.Shape{c(2), c(1), m}, 0), g.Builder.Int(dtype.I64, 129)))
		a.First = g.Sub(a.End, g.Builder.Int(dtype.I64, 260))
		return g.Attention(f32, a, hlo.MaskedIsZero, func(product *hlo.Value, _ []*hlo.Value) *hlo.Value { return g.Mul(product, g.F32(0.4)) })
	}, "attention", At(1, 0, 1, 128, 1, 129, 3, 257, 1, 516, 2, 700)},
	{"attention whose keys are repeated for each of six heads", Graph.RepeatedKeys, "attention", At(1, 1, 2, 140, 9, 20)},
	{"attention on halves, with sinks", func(g Graph) *hlo.Value {
		return g.attentionOp(dtype.F16, f32, hlo.MaskedIsNaN, func(a *hlo.AttentionArgs, position *hlo.Value) {
			a.Sink, a.End = g.Input(f32, c(2), c(3), c(1)), position
		})
	}, "attention", fewAttentionSizes},
	{"attention in double precision", func(g Graph) *hlo.Value {
		return g.attentionOp(dtype.F64, dtype.F64, hlo.MaskedIsNaN, func(a *hlo.AttentionArgs, position *hlo.Value) { a.End = position })
	}, "attention", fewAttentionSizes},
	{"attention whose heads are joined to the batch but for the mask", func(g Graph) *hlo.Value {
		q, k, v := g.Input(f32, c(6), m, c(8)), g.Input(f32, c(6), c(8), n), g.Input(f32, c(6), n, c(5))
		scores := g.Dot(f32, 3, q, []int{0, 1, 3}, k, []int{0, 3, 2})
		weights := g.Reshape(g.Softmax(g.masked(g.Reshape(scores, dim.Shape{c(2), c(3), m, n}), 0, 3), 3), scores.Shape)
		return g.Dot(f32, 3, weights, []int{0, 1, 3}, v, []int{0, 3, 2})
	}, "attention", fewAttentionSizes},
	{"attention whose grouped heads are joined to the queries but for the mask", func(g Graph) *hlo.Value {
		q, k, v := g.Reshape(g.Input(f32, c(2), c(3), m, c(8)), dim.Shape{c(2), m.Times(3), c(8)}), g.Input(f32, c(2), n, c(8)), g.Input(f32, c(2), n, c(5))
		scores := g.Dot(f32, 3, q, []int{0, 1, 3}, k, []int{0, 2, 3})
		weights := g.Reshape(g.Softmax(g.masked(g.Reshape(scores, dim.Shape{c(2), c(3), m, n}), 2, 3), 3), scores.Shape)
		return g.Dot(f32, 3, weights, []int{0, 1, 3}, v, []int{0, 3, 2})
	}, "attention", fewAttentionSizes},
	{"attention with the keys first, grouped heads and a cap", func(g Graph) *hlo.Value {
		q, k, v := g.Input(f32, m, c(2), c(3), c(8)), g.Input(f32, n, c(2), c(8)), g.Input(f32, c(5), c(2), n)
		scores := g.Transpose(g.Dot(f32, 4, k, []int{0, 1, 4}, q, []int{2, 1, 3, 4}), 1, 0, 3, 2)
		weights := g.Softmax(g.Mul(g.Bounded(scores), g.F32(8)), 1)
		return g.Dot(f32, 4, v, []int{0, 1, 4}, weights, []int{1, 4, 3, 2})
	}, "attention", fewAttentionSizes},
	{"attention of one query for each head, with one column", func(g Graph) *hlo.Value {
		scores := g.Dot(f32, 2, g.Input(f32, m, c(20)), []int{0, 2}, g.Input(f32, m, n, c(20)), []int{0, 1, 2})
		return g.Dot(f32, 1, g.Softmax(scores, 1), []int{0, 1}, g.Input(f32, m, n), []int{0, 1})
	}, "attention", At(0, 3, 3, 0, 2, 1, 3, 300)},
}
