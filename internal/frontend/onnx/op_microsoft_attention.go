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
	y, _ := n.attend(a)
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
		// A single query is a step of decoding, and sees every key even if they do not come as a past.
		n.causal(&a, n.Size(dtype.I64, dim.Select(dim.Equal(a.q.Shape[2], dim.One), a.k.Shape[2], before)))
	}
	n.set(1, a.k)
	n.set(2, a.v)
	y, _ := n.attend(a)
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

	// Each example has its own number of keys. In the first call there is no past, and padding may follow them.
	length, total := a.q.Shape[2], n.counts(n.Reshape(n.in(6), nil))[0]
	capacity := total
	if n.has(3) {
		capacity = dim.Max(total, n.ranked(3, 4).Shape[2])
	}
	valid := n.plus(n.perExample(n.reshape(n.in(5), a.q.Shape[0])), 1)
	before := n.orZero(n.Size(dtype.Bool, dim.Less(length, total)), n.Sub(valid, n.Size(dtype.I64, length)))
	n.CheckRange(before, dim.Zero, capacity.Sub(length), "{} past keys and the new ones do not fit a cache of {}", capacity)
	query := n.add(before, n.along(n.arange(dtype.I64, length), 2, 4))

	cos, sin, positions := n.optional(7), n.optional(8), n.optional(9)
	if interleaved := n.flag("rotary_interleaved"); n.flag("do_rotary") {
		if cos == nil || sin == nil {
			n.Failf("do_rotary needs the tables of cosines and sines")
		}
		positions = cmp.Or(positions, n.Squeeze(query, 1, 3))
		cos, sin = n.lookUp(cos, positions), n.lookUp(sin, positions)
		a.q, a.k = n.rotate(a.q, cos, sin, interleaved), n.rotate(a.k, cos, sin, interleaved)
	}
	a.k, a.v = n.extendCache(n.optional(3), a.k, before, capacity), n.extendCache(n.optional(4), a.v, before, capacity)
	n.set(1, a.k)
	n.set(2, a.v)

	a.k, a.v = n.SliceAxis(a.k, 2, dim.Zero, total), n.SliceAxis(a.v, 2, dim.Zero, total)
	key := n.arange(dtype.I64, total)
	a.allowed = n.and(n.le(key, query), n.lt(key, valid))
	if window := n.int("local_window_size", -1); window >= 0 {
		a.mayHideAll = true
		n.allow(&a, n.lt(n.Sub(query, n.index(window)), key))
	}
	if n.has(10) {
		a.bias = n.SliceAxis(n.ranked(10, 4), 3, dim.Zero, total)
	}
	if smooth := n.int("smooth_softmax", 0) > 0; n.has(11) {
		a.sink = n.reshape(n.in(11), heads, dim.One)
	} else if smooth {
		a.sink = n.like(a.q, 0)
	}
	n.refuseFlags("qk_output")
	y, _ := n.attend(a)
	return n.joinHeads(y)
}

// extendCache returns a cache that has the first entries of the past, which may be nil, then new ones, then zeros.
func (n *node) extendCache(past, fresh, before *tensor, capacity dim.Expr) *tensor {
	shape := fresh.Shape.With(2, capacity)
	offset := n.sub(n.along(n.arange(dtype.I64, capacity), 2, 4), before)
	cache := n.orZero(n.lt(offset, n.Size(dtype.I64, fresh.Shape[2])), n.Gather(fresh, shape, hlo.Along(4, 2), offset))
	if past == nil {
		return cache
	}
	past = n.Conform(n.PadAxis(past, n.like(past, 0), 2, dim.Zero, capacity.Sub(past.Shape[2])), shape)
	return n.where(n.negative(offset), past, cache)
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
