package onnx

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// This file has the caches of keys and values that GroupQueryAttention keeps. They are (batch, head, row, feature).

// A cacheLayout says which positions of each example the rows of a cache hold. Its tensors are I64s along the
// batch axis.
type cacheLayout struct {
	capacity dim.Expr // the rows of the cache while the call reads it
	first    *tensor  // the position in row 0
	used     *tensor  // the rows that the past fills, after which the new entries go

	// After the call, a sliding cache drops some of its first rows, and keeps some of the rest.
	dropped, kept *tensor
	evicts        *tensor // a Bool scalar: it does not simply keep the past and the new entries
}

// fullCache is the layout of a cache that holds every position, and grows if it must.
func (n *node) fullCache(before *tensor, fresh, total dim.Expr) cacheLayout {
	capacity := total
	if n.has(3) {
		capacity = dim.Max(total, n.ranked(3, 4).Shape[2])
	}
	n.CheckRange(before, dim.Zero, capacity.Sub(fresh), "{} past keys and the new ones do not fit a cache of {}", capacity)
	return cacheLayout{capacity: capacity, first: n.index(0), used: before}
}

// slidingCache is the layout of a cache of fixed size that holds at least the last window positions. When it
// overflows, it evicts all that no query can see any more.
func (n *node) slidingCache(before, after *tensor, fresh, total dim.Expr, window int64) cacheLayout {
	size := n.ranked(3, 4).Shape[2]
	if window < 1 {
		n.Failf("sliding_window_cache needs a positive local_window_size")
	}
	n.Require(dim.LessEq(dim.Const(window), size), "a cache of {} cannot hold a window of {}", size, dim.Const(window))
	n.CheckRange(before, dim.Zero, total.Sub(fresh), "{} past keys and the new ones are more than the total of {}", total)
	evicted := func(length *tensor) *tensor {
		each := n.Size(dtype.I64, size.Plus(1-window))
		excess := n.relu(n.Sub(length, n.Size(dtype.I64, size)))
		return n.Mul(n.Div(n.plus(n.Add(excess, each), -1), each), each)
	}
	first := evicted(before)
	l := cacheLayout{first: first, used: n.Sub(before, first), dropped: n.Sub(evicted(after), first), kept: n.Sub(after, evicted(after))}
	lost := n.Map(hlo.Abs, n.Sub(n.Add(l.used, n.Size(dtype.I64, fresh)), l.kept))
	l.evicts = n.lt(n.index(0), n.Reduce(hlo.Max, lost, hlo.Range(4)...))
	l.capacity = size.Add(fresh.Mul(n.Read(l.evicts, dim.Zero, dim.One)[0]))
	return l
}

// updateCache adds new entries to the past of the keys (which is 0) or the values (1), and sets that output. It
// returns the first rows of the cache as floats.
func (n *node) updateCache(which int, fresh *tensor, l cacheLayout, rows dim.Expr) *tensor {
	var past *tensor
	if n.has(3 + which) {
		past = n.ranked(3+which, 4)
	}
	encode, decode := n.cacheCodec(which, past, fresh)
	fresh = encode(fresh)
	if past == nil {
		past = n.zeros(fresh.DType, fresh.Shape.With(2, dim.Zero))
	} else if isHalf(fresh.DType) {
		past = n.Convert(past, fresh.DType) // back to the model's own tensor
	}
	past = n.Conform(past, fresh.Shape.With(2, past.Shape[2]))
	cache := n.UpdateAlong(n.Extend(past, l.used, 2, l.capacity), fresh, 2, l.used)
	if l.kept == nil {
		n.set(1+which, cache)
	} else {
		n.set(1+which, n.evict(cache, past.Shape, l))
	}
	if fresh.Shape[2] == dim.Zero && past.Shape[2] == l.capacity {
		cache = past // Another layer's cache is read where it lies.
	}
	return decode(n.SliceAxis(cache, 2, dim.Zero, rows))
}

// evict returns what a sliding cache keeps of the entries that a call has seen. Most calls keep them all, where they are.
func (n *node) evict(cache *tensor, shape dim.Shape, l cacheLayout) *tensor {
	return n.If(l.evicts, func() []*tensor {
		row := n.along(n.arange(dtype.I64, shape[2]), 2, 4)
		return []*tensor{n.orZero(n.lt(row, l.kept), n.Gather(cache, shape, hlo.Along(4, 2), n.add(row, l.dropped)))}
	}, func() []*tensor {
		return []*tensor{n.Emit(hlo.Reshape, hlo.Type{DType: cache.DType, Shape: shape}, nil, cache)}
	})[0]
}

// cacheCodec returns the conversions of entries to and from the cache's type. A quantised cache is symmetric, with
// one scale or one for each head and feature. At 4 bits a byte holds two entries plus 8, the first in its low half.
func (n *node) cacheCodec(which int, past, fresh *tensor) (encode, decode func(*tensor) *tensor) {
	name := []string{"k_quant_type", "v_quant_type"}[which]
	mode, bits := n.choice(name, "NONE", "PER_TENSOR", "PER_CHANNEL"), n.int("kv_cache_bit_width", 0)
	if mode == "NONE" {
		stored := fresh.DType
		if past != nil && isHalf(n.Narrow) {
			stored = n.Narrow
		}
		return func(x *tensor) *tensor { return n.Convert(x, stored) }, func(x *tensor) *tensor { return n.Convert(x, fresh.DType) }
	}
	scale := n.Convert(n.in(12+which), dtype.F32)
	if mode == "PER_TENSOR" {
		scale = n.Reshape(scale, nil)
	} else {
		scale = n.reshape(scale, fresh.Shape[1], dim.One, fresh.Shape[3])
	}
	scaled := func(x *tensor) *tensor { return n.div(n.Convert(x, dtype.F32), scale) }
	t := dtype.I8
	switch {
	case past != nil:
		t = past.DType
	case bits == 4:
		t = dtype.U8
	}
	switch {
	case bits == 4 && t == dtype.U8:
		const offset = 8
		four, two := n.Int(t, 4), dim.Const(2)
		encode = func(x *tensor) *tensor {
			x = n.min(n.quantize(scaled(x), n.index(offset), t), n.Int(t, 15))
			pairs := n.splitAxis(x, 3, x.Shape[3].Div(two), two)
			return n.or(n.at(pairs, 4, 0), n.Map(hlo.ShiftLeft, n.at(pairs, 4, 1), four))
		}
		return encode, func(x *tensor) *tensor {
			x = n.mergeAxes(n.Stack(4, n.and(x, n.Int(t, 15)), n.Map(hlo.ShiftRightLogical, x, four)), 3, 4)
			return n.Convert(n.dequantize(x, scale, n.index(offset)), fresh.DType)
		}
	case bits != 8 && bits != 0 || t != dtype.I8 && t != dtype.F8E4M3FN:
		n.refusef("a cache of %v with a kv_cache_bit_width of %d is not supported", t, bits)
	}
	encode = func(x *tensor) *tensor { return n.quantize(scaled(x), nil, t) }
	return encode, func(x *tensor) *tensor { return n.Convert(n.dequantize(x, scale, nil), fresh.DType) }
}
