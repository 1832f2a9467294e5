package onnx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// These operators carry a state of fixed size from one call of a language model to the next. They came to the default
// domain at an opset, from com.microsoft, whose forms have more attributes.
func stateOperators(since int) []operator {
	return []operator{
		{"CausalConvWithState", since, inF32(causalConv)},
		{"LinearAttention", since, linearAttention},
	}
}

// stateWindow returns how many of the last steps' states the node keeps along a first axis, so that a speculative
// decoder can go back. With 0 there is no such axis.
func (n *node) stateWindow() int {
	const most = 8
	window := n.int("state_window", 0)
	if window < 0 || window > most {
		n.Failf("state_window must be from 0 to %d, not %d", most, window)
	}
	return int(window)
}

// pastState returns the state that the node starts from, as elements of type t.
func (n *node) pastState(t dtype.Type, shape dim.Shape) *tensor {
	past, window := n.optional(3), n.stateWindow()
	switch {
	case past == nil:
		return n.zeros(t, shape)
	case window > 0:
		past = n.at(n.Conform(past, slices.Concat(dim.Static(window), shape)), 0, window-1)
	}
	return n.Convert(n.Conform(past, shape), t)
}

func causalConv(n *node) *tensor {
	if n.int("ndim", 1) != 1 {
		n.refusef("an ndim other than 1 is not supported")
	}
	input, weights, dilation := n.atLeast(0, 3), n.ranked(1, 3), n.count("dilation", 1)
	time, channelsLast := 2, n.flag("channels_last")
	if channelsLast {
		time = 1
	} else {
		n.ranked(0, 3)
	}
	length, kept := input.Shape[time], weights.Shape[2].Plus(-1).Times(dilation)
	x := n.Concat(time, n.pastState(input.DType, input.Shape.With(time, kept)), input)

	state := n.SliceAxis(x, time, length, kept)
	if window := n.stateWindow(); window > 0 {
		states := make([]*tensor, window)
		for i := range states {
			steps := length.Plus(int64(i + 1 - window))
			states[i] = n.orZero(n.Size(dtype.Bool, dim.Less(dim.Zero, steps)), n.SliceAxis(x, time, dim.Max(steps, dim.Zero), kept))
		}
		state = n.Stack(0, states...)
	}
	n.set(1, state)

	if channelsLast {
		x = n.moveAxis(n.mergeAxes(x, 2, x.Rank()-1), 1, 2)
	}
	weights = n.reshape(weights, x.Shape[1], weights.Shape[2])
	windows := n.Window(x, hlo.WindowAttr{{Axis: 2, Stride: 1, Dilation: dilation}}, weights.Shape[1:])
	y := n.biased(n.Dot(x.DType, 3, windows, []int{0, 1, 2, 3}, weights, []int{1, 3}), n.optional(2))
	if n.choice("activation", "none", "silu", "swish") != "none" {
		y = n.swish(y, 1)
	}
	if channelsLast {
		return n.Reshape(n.moveAxis(y, 2, 1), input.Shape)
	}
	return y
}

func linearAttention(n *node) *tensor {
	heads, groups := dim.Const(n.count("q_num_heads", 0)), dim.Const(n.count("kv_num_heads", 0))
	rule := n.choice("update_rule", "gated_delta", "linear", "gated", "delta")
	// byTime lays an input out as (time, batch, head, 1, feature), so that a step sees a row for each head.
	byTime := func(i int, heads dim.Expr) *tensor {
		return n.Unsqueeze(n.moveAxis(n.splitHeads(n.Widen(n.in(i)), heads), 2, 0), 3)
	}
	// shared repeats the heads of queries or keys that are fewer than those of the state.
	shared := func(x *tensor) *tensor {
		if groups.AtMost(x.Shape[2]) {
			return x
		}
		n.RequireEqual(groups.Mod(x.Shape[2]), dim.Zero, "{} heads of values cannot share {} of queries or keys", groups, x.Shape[2])
		return n.Repeat(x, 2, groups.Div(x.Shape[2]))
	}
	q, v := shared(byTime(0, heads)), byTime(2, groups)
	keyHeads := groups
	if features := n.ranked(1, 3).Shape[2]; features.IsConst() && q.Shape[4].IsConst() && dim.One.AtMost(q.Shape[4]) {
		keyHeads = dim.Clamp(features.Div(q.Shape[4]), dim.One, groups)
	}
	k := shared(byTime(1, keyHeads))
	// The rule decides which gates apply, whichever are given.
	var decay, rate *tensor
	if n.optional(4); strings.HasPrefix(rule, "gated") {
		decay = n.moveAxis(n.Map(hlo.Exp, byTime(4, groups)), 4, 3)
	}
	if n.optional(5); strings.HasSuffix(rule, "delta") {
		rate = byTime(5, n.ranked(5, 3).Shape[2])
	}

	time, window := q.Shape[0], n.stateWindow()
	initial := []*tensor{n.pastState(q.DType, dim.Shape{q.Shape[1], groups, k.Shape[4], v.Shape[4]})}
	if window > 0 {
		initial = append(initial, n.zeros(q.DType, slices.Concat(dim.Static(window), initial[0].Shape)))
	}
	last := n.repeat(loop{trips: n.Size(dtype.I64, time), carried: valuesOf(initial...), body: func(t *tensor, carried []value) step {
		state, key, change := carried[0].tensor, n.row(k, t), n.row(v, t)
		if decay != nil {
			state = n.mul(state, n.row(decay, t))
		}
		if rate != nil {
			change = n.mul(n.Sub(change, n.byGroup(key, state)), n.row(rate, t))
		}
		state = n.Add(state, n.mul(n.moveAxis(key, 3, 2), change))
		next := []*tensor{state}
		if window > 0 { // The position is clamped, so the steps before the window write to a slot that a later one takes.
			slot := n.Add(t, n.Size(dtype.I64, dim.Const(window).Sub(time)))
			next = append(next, n.UpdateAlong(carried[1].tensor, n.Unsqueeze(state, 0), 0, slot))
		}
		return step{carried: valuesOf(next...), scanned: []*tensor{n.Squeeze(n.byGroup(n.row(q, t), state), 2)}}
	}})
	// The state may be wider than the activations.
	n.set(1, n.Convert(last.carried[len(initial)-1].tensor, cmp.Or(n.optional(3), n.in(0)).DType))
	return n.Convert(n.Mul(n.joinHeads(n.moveAxis(last.scanned[0], 0, 2)), n.attentionScale(q)), n.in(0).DType)
}
