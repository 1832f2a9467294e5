package onnx

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func fusedAttentionOperators() []operator {
	return []operator{
		{"Attention", 1, projectedAttention},
		{"GroupQueryAttention", 1, inF32(groupQueryAttention)},
		{"MultiHeadAttention", 1, inF32(multiHeadAttention)},
		{"QAttention", 1, quantizedAttention},
		{"RotaryEmbedding", 1, inF32(fusedRotaryEmbedding)},
	}
}

// refuseFlags refuses the node if it turns any of some attributes on.
func (n *node) refuseFlags(names ...string) {
	for _, name := range names {
		if n.flag(name) {
			n.refusef("the attribute %s is not supported", name)
		}
	}
}

// maskKeys applies a mask of integers, which may be nil. It is a flag for each key, or for each example the number
// of keys and perhaps then the first one. A key that is masked has a large number added to its score.
func (n *node) maskKeys(a *attention, mask *tensor) {
	filter := n.like(a.q, n.float("mask_filter_value", -10000))
	if mask == nil {
		return
	}
	var kept *tensor
	switch batch, key := a.q.Shape[0], n.arange(dtype.I64, a.k.Shape[2]); {
	case mask.Rank() == 1 && mask.Shape[0] == batch.Times(2):
		kept = n.and(n.lt(key, n.perExample(n.part(mask, 0, 0, 2))), n.le(n.perExample(n.part(mask, 0, 1, 2)), key))
	case mask.Rank() == 1:
		kept = n.lt(key, n.perExample(n.Conform(mask, dim.Shape{batch})))
	case mask.Rank() == 2:
		kept = n.Unsqueeze(n.lt(n.like(mask, 0), mask), 1, 2)
	case mask.Rank() == 3:
		kept = n.Unsqueeze(n.lt(n.like(mask, 0), mask), 1)
	default:
		n.refusef("a mask of %v is not supported", mask.Type)
	}
	a.bias = n.plusAny(n.where(kept, n.like(filter, 0), filter), a.bias)
}

func projectedAttention(n *node) *tensor {
	x := n.ranked(0, 3)
	projected := n.biasedLast(n.MatMul(sumType(x), x, n.ranked(1, 2)), n.optional(2))
	return n.selfAttention(projected, n.optional(3), n.optional(4), n.optional(5), x.DType)
}

func quantizedAttention(n *node) *tensor {
	sums := n.integerMatMul(n.ranked(0, 3), n.optional(6), n.ranked(1, 2), n.optional(7))
	return n.selfAttention(n.biasedLast(n.rescale(sums, n.in(3), n.in(4)), n.optional(2)), n.optional(5), n.optional(8), nil, n.in(3).DType)
}

// biasedLast adds a vector, unless it is nil, along the last axis.
func (n *node) biasedLast(y, bias *tensor) *tensor {
	if bias == nil {
		return y
	}
	return n.add(y, n.Convert(bias, y.DType))
}

// selfAttention takes the queries, keys and values side by side. The past, which may be nil, is the keys and then
// the values along a first axis. The results have type t.
func (n *node) selfAttention(projected, mask, past, bias *tensor, t dtype.Type) *tensor {
	n.refuseFlags("do_rotary", "past_present_share_buffer")
	heads, sizes := dim.Const(n.count("num_heads", 0)), exprsOf(n.ints("qkv_hidden_sizes"))
	if len(sizes) == 0 {
		sizes = slices.Repeat([]dim.Expr{projected.Shape[2].Div(dim.Const(3))}, 3)
	}
	n.requireLength("qkv_hidden_sizes", len(sizes), 3)
	parts := n.split(projected, 2, sizes)
	a := attention{q: n.splitHeads(parts[0], heads), k: n.splitHeads(parts[1], heads), v: n.splitHeads(parts[2], heads)}
	if bias != nil {
		a.bias = n.Widen(bias)
	}
	before := dim.Zero
	if past != nil {
		before = n.remember(&a, n.at(n.Widen(past), 0, 0), n.at(n.Widen(past), 0, 1))
	}
	if n.maskKeys(&a, mask); n.flag("unidirectional") {
		n.causal(&a, n.Size(dtype.I64, before))
	}
	if n.wants(1) {
		n.set(1, n.Convert(n.Stack(0, a.k, a.v), t))
	}
	y := n.attend(a)
	return n.Convert(n.joinHeads(y), t)
}

func multiHeadAttention(n *node) *tensor {
	heads, bias := dim.Const(n.count("num_heads", 0)), n.optional(3)
	// The three may come apart, or packed along the fourth axis of the queries or of the keys.
	operands := []*tensor{n.in(0), n.optional(1), n.optional(2)}
	for i, x := range slices.Clone(operands[:2]) {
		for k := i; x != nil && x.Rank() == 5 && k < 3; k++ {
			operands[k] = n.mergeAxes(n.at(x, 3, k-i), 2, 3)
		}
	}
	start := dim.Zero
	for i, x := range operands {
		if x == nil {
			n.Failf("input %d is missing", i)
		}
		if x.Rank() == 4 && i > 0 {
			continue // It comes from a cache, and has had its bias.
		}
		if bias != nil && x.Rank() == 3 {
			x, start = n.add(x, n.SliceAxis(bias, 0, start, x.Shape[2])), start.Add(x.Shape[2])
		}
		operands[i] = n.splitHeads(x, heads)
	}
	a := attention{q: operands[0], k: operands[1], v: operands[2], bias: n.optional(5)}
	before := n.remember(&a, n.optional(6), n.optional(7))
	if n.maskKeys(&a, n.optional(4)); n.flag("unidirectional") {
		// In ONNX Runtime the last query sees every key, even if there are more new keys than queries. So a step of decoding
		// works with a cache that does not come as a past.
		positions := n.queryPositions(&a, n.Size(dtype.I64, before))
		isLast := n.Map(hlo.Eq, positions, n.Size(dtype.I64, before.Add(a.q.Shape[2]).Plus(-1)))
		n.hideFrom(&a, n.Select(isLast, n.Size(dtype.I64, a.k.Shape[2]), n.plus(positions, 1)))
	}
	n.set(1, a.k)
	n.set(2, a.v)
	y := n.attend(a)
	return n.joinHeads(y)
}

func groupQueryAttention(n *node) *tensor {
	heads, groups := dim.Const(n.count("num_heads", 0)), dim.Const(n.count("kv_num_heads", 0))
	a := attention{q: n.ranked(0, 3), k: n.optional(1), v: n.optional(2), softcap: n.float("softcap", 0)}
	if a.k == nil || a.v == nil {
		size := a.q.Shape[2].Div(heads.Add(groups.Times(2)))
		parts := n.split(a.q, 2, []dim.Expr{heads.Mul(size), groups.Mul(size), groups.Mul(size)})
		a.q, a.k, a.v = parts[0], parts[1], parts[2]
	}
	a.q, a.k, a.v = n.splitHeads(a.q, heads), n.splitHeads(a.k, groups), n.splitHeads(a.v, groups)

	if n.has(14) || n.has(15) {
		norm := func(x, weights *tensor) *tensor {
			y, _ := n.unitRMS(x, []int{3}, n.float("qk_norm_epsilon", 1e-6))
			return n.affine(y, weights, nil)
		}
		a.q, a.k = norm(a.q, n.in(14)), norm(a.k, n.in(15))
	}

	// Each example has its own number of keys. In the first call there is no past, and padding may follow them.
	// A layer that shares another's cache brings no keys of its own.
	length, fresh, total := a.q.Shape[2], a.k.Shape[2], n.counts(n.Reshape(n.in(6), nil))[0]
	n.Require(dim.Or(dim.Equal(fresh, length), dim.Equal(fresh, dim.Zero)), "there are {} new keys for {} queries", fresh, length)
	valid := n.plus(n.perExample(n.reshape(n.in(5), a.q.Shape[0])), 1)
	start := func(count dim.Expr) *tensor {
		return n.orZero(n.Size(dtype.Bool, dim.Less(count, total)), n.Sub(valid, n.Size(dtype.I64, count)))
	}
	query, window := n.queryPositions(&a, start(length)), n.windowSize("local_window_size")

	cos, sin, positions := n.optional(7), n.optional(8), n.optional(9)
	if interleaved := n.flag("rotary_interleaved"); n.flag("do_rotary") {
		if cos == nil || sin == nil {
			n.Failf("do_rotary needs the tables of cosines and sines")
		}
		positions = cmp.Or(positions, n.Squeeze(query, 1, 3))
		cos, sin = n.lookUp(cos, positions), n.lookUp(sin, positions)
		a.q = n.rotate(a.q, cos, sin, interleaved)
		a.k = n.rotate(a.k, n.SliceAxis(cos, 1, dim.Zero, fresh), n.SliceAxis(sin, 1, dim.Zero, fresh), interleaved)
	}
	var layout cacheLayout
	rows := total
	if n.flag("sliding_window_cache") {
		layout = n.slidingCache(start(fresh), valid, fresh, total, window)
		rows, query, valid = layout.capacity, n.sub(query, layout.first), n.Sub(valid, layout.first)
	} else {
		layout = n.fullCache(start(fresh), fresh, total)
	}
	a.k, a.v = n.updateCache(0, a.k, layout, rows), n.updateCache(1, a.v, layout, rows)

	key := n.arange(dtype.I64, rows)
	n.hideFrom(&a, valid)
	if n.int("causal", 1) != 0 {
		n.hideFrom(&a, n.plus(query, 1))
		n.slidingWindow(&a, n.plus(query, 1), window, -1) // This operator's window counts the query's own key.
	} else if window >= 0 {
		n.Failf("local_window_size must be -1 when causal is 0")
	}
	if n.has(10) {
		if a.bias = n.SliceAxis(n.ranked(10, 4), 3, dim.Zero, total); layout.kept != nil {
			shape := dim.Shape{a.q.Shape[0], a.bias.Shape[1], a.bias.Shape[2], rows}
			a.bias = n.Gather(n.BroadcastTo(a.bias, shape.With(3, total)), shape, hlo.Along(4, 3), n.add(layout.first, key))
		}
	}
	if smooth := n.int("smooth_softmax", 0) > 0; n.has(11) {
		a.sink = n.reshape(n.in(11), heads, dim.One)
	} else if smooth {
		a.sink = n.like(a.q, 0)
	}
	y := n.attend(a)
	switch stage := n.int("qk_output", 0); {
	case stage == 0:
	case layout.kept != nil || stage < 0 || stage > 2:
		n.refusef("qk_output must be 0, 1 or 2, and 0 with a sliding cache, not %d", stage)
	case stage == 1:
		seen := n.lt(key, a.end)
		if a.first != nil {
			seen = n.and(seen, n.le(a.first, key))
		}
		n.set(3, n.orZero(seen, n.scores(a, masking)))
	default:
		n.set(3, n.scores(a, softmax))
	}
	return n.joinHeads(y)
}

func fusedRotaryEmbedding(n *node) *tensor {
	x, positions, cos := n.in(0), n.in(1), n.ranked(2, 2)
	n.refuseFlags("is_packed_batching")
	if n.float("scale", 1) != 1 {
		n.refusef("the attribute scale is not supported")
	}
	features := cos.Shape[1].Times(2)
	if n.int("num_heads", 0) != 0 || x.Rank() != 3 {
		x = n.headed(0, "num_heads")
	} else {
		x = n.splitHeads(x, x.Shape[2].Div(features))
	}
	if positions.Rank() < 2 { // One number is the position of the first.
		positions = n.Unsqueeze(n.Add(n.arange(positions.DType, x.Shape[2]), n.Reshape(positions, nil)), 0)
	}
	return n.rotateInput(x, n.lookUp(cos, positions), n.lookUp(n.in(3), positions), features)
}
