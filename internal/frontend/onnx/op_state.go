package onnx

import (
	"cmp"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// These operators carry a state of fixed size from one call of a language model to the next.
func stateOperators() []operator {
	return []operator{
		{"CausalConvWithState", 27, inF32(causalConv)},
		{"LinearAttention", 27, inF32(linearAttention)},
	}
}

func causalConv(n *node) *tensor {
	x, weights := n.ranked(0, 3), n.ranked(1, 3)
	weights = n.reshape(weights, x.Shape[1], weights.Shape[2])
	length, kept := x.Shape[2], x.Shape.With(2, weights.Shape[1].Plus(-1))
	x = n.Concat(2, n.Conform(cmp.Or(n.optional(3), n.zeros(x.DType, kept)), kept), x)
	n.set(1, n.SliceAxis(x, 2, length, kept[2]))
	windows := n.Window(x, hlo.WindowAttr{{Axis: 2, Stride: 1, Dilation: 1}}, weights.Shape[1:])
	y := n.biased(n.Dot(x.DType, 3, windows, []int{0, 1, 2, 3}, weights, []int{1, 3}), n.optional(2))
	if n.choice("activation", "none", "silu", "swish") != "none" {
		return n.swish(y, 1)
	}
	return y
}

func linearAttention(n *node) *tensor {
	heads, groups := dim.Const(n.count("q_num_heads", 0)), dim.Const(n.count("kv_num_heads", 0))
	rule := n.choice("update_rule", "gated_delta", "linear", "gated", "delta")
	// byTime lays an input out as (time, batch, head, 1, feature), so that a step sees a row for each head.
	byTime := func(i int, heads dim.Expr) *tensor {
		return n.Unsqueeze(n.moveAxis(n.splitHeads(n.in(i), heads), 2, 0), 3)
	}
	q, k, v := byTime(0, heads), byTime(1, groups), byTime(2, groups)
	var decay, rate *tensor
	if strings.HasPrefix(rule, "gated") {
		decay = n.moveAxis(n.Map(hlo.Exp, byTime(4, groups)), 4, 3)
	}
	if strings.HasSuffix(rule, "delta") {
		rate = byTime(5, n.ranked(5, 3).Shape[2])
	}
	shape := dim.Shape{q.Shape[1], groups, k.Shape[4], v.Shape[4]}
	initial := n.Conform(cmp.Or(n.optional(3), n.zeros(q.DType, shape)), shape)
	last := n.repeat(loop{trips: n.Size(dtype.I64, q.Shape[0]), carried: valuesOf(initial), body: func(t *tensor, carried []value) step {
		state, key, change := carried[0].tensor, n.row(k, t), n.row(v, t)
		if decay != nil {
			state = n.mul(state, n.row(decay, t))
		}
		if rate != nil {
			change = n.mul(n.Sub(change, n.byGroup(key, state, false)), n.row(rate, t))
		}
		state = n.Add(state, n.mul(n.moveAxis(key, 3, 2), change))
		return step{carried: valuesOf(state), scanned: []*tensor{n.Squeeze(n.byGroup(n.row(q, t), state, false), 2)}}
	}})
	n.set(1, last.carried[0].tensor)
	return n.Mul(n.joinHeads(n.moveAxis(last.scanned[0], 0, 2)), n.attentionScale(q))
}
