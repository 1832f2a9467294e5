package onnx

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func attentionOperators() []operator {
	return []operator{
		{"Attention", 23, inF32(attentionOperator)},
		{"RotaryEmbedding", 23, inF32(rotaryEmbedding)},
	}
}

// An attention is the common form of the attention operators.
type attention struct {
	q, k, v *tensor // (batch, head, position, feature). Several heads of q may share one of k and v.
	softcap float64 // or 0
	// These broadcast to the scores, (batch, head, query, key), and may be nil.
	bias    *tensor
	allowed *tensor
	// These broadcast to (batch, head, query, 1), and may be nil. A query sees only the keys from first up to end.
	first, end *tensor

	sink *tensor // (head, 1), or nil: a further score in each row, which takes its share of the weight

	mayHideAll bool // a query may have no key to attend to, and then gives zeros
}

// attend returns the result, laid out as q is. The scale is the node's attribute.
func (n *node) attend(a attention) *tensor {
	args, masked, score := n.attentionArgs(a, masking)
	y := n.Attention(a.q.DType, args, masked, score)
	return n.Reshape(y, a.q.Shape.With(3, a.v.Shape[3]))
}

// A stage is how far the scores have come. The order is that of ONNX's qk_matmul_output_mode.
type stage int

const (
	scaling stage = iota
	capping
	masking
	softmax
)

// scores returns those of one stage, as (batch, head, query, key), for the operators that have them as an output.
func (n *node) scores(a attention, upTo stage) *tensor {
	args, masked, score := n.attentionArgs(a, upTo)
	scores, weights := n.AttentionWeights(a.q.DType, args, masked, score)
	if upTo == softmax {
		scores = weights
	}
	return n.Reshape(scores, a.q.Shape.With(3, a.k.Shape[2]))
}

// attentionArgs lays an attention out as (batch, group, head within the group, ...), with its scores up to a stage.
func (n *node) attentionArgs(a attention, upTo stage) (args hlo.AttentionArgs, masked hlo.MaskedQuery, score hlo.ScoreFunc) {
	t, heads, groups := a.q.DType, a.q.Shape[1], a.k.Shape[1]
	if t != dtype.F32 && t != dtype.F64 || a.k.DType != t || a.q.Rank() != 4 || a.k.Rank() != 4 || a.v.Rank() != 4 {
		n.Failf("cannot attend with queries %v, keys %v and values %v", a.q.Type, a.k.Type, a.v.Type)
	}
	each := dim.One
	if heads != groups {
		n.RequireEqual(heads.Mod(groups), dim.Zero, "{} heads of queries cannot share {} of keys and values", heads, groups)
		each = heads.Div(groups)
	}
	grouped := func(x *tensor, last dim.Expr) *tensor {
		return n.splitAxis(n.BroadcastTo(x, a.q.Shape.With(3, last)), 1, groups, each)
	}
	perQuery := func(x *tensor) *tensor {
		if x == nil || upTo < masking {
			return nil
		}
		return n.Squeeze(grouped(x, dim.One), 4)
	}
	args = hlo.AttentionArgs{
		Query: grouped(a.q, a.q.Shape[3]), Key: n.Unsqueeze(a.k, 2), Value: n.Unsqueeze(n.Conform(n.Convert(a.v, t), a.v.Shape.With(1, groups)), 2),
		First: perQuery(a.first), End: perQuery(a.end),
	}
	if a.sink != nil {
		args.Sink = perQuery(n.Convert(n.Unsqueeze(a.sink, a.sink.Rank()), t))
	}
	for _, x := range []*tensor{a.bias, a.allowed} {
		if x != nil {
			args.Inputs = append(args.Inputs, grouped(x, a.k.Shape[2]))
		}
	}
	if a.mayHideAll {
		masked = hlo.MaskedIsZero
	}
	scale := n.attentionScale(a.q)
	return args, masked, func(x *tensor, inputs []*tensor) *tensor {
		if x = n.Mul(x, scale); a.softcap > 0 && upTo >= capping {
			x = n.times(n.Map(hlo.Tanh, n.times(x, 1/a.softcap)), a.softcap)
		}
		if a.bias != nil && upTo >= masking {
			x = n.Add(x, n.Convert(inputs[0], t))
		}
		if a.allowed != nil && upTo >= masking {
			x = n.Select(inputs[len(inputs)-1], x, n.Float(t, math.Inf(-1)))
		}
		return x
	}
}

// attentionScale returns the node's scale, which by default depends on the number of features of the queries.
func (n *node) attentionScale(q *tensor) *tensor {
	if scale := n.float("scale", 0); scale != 0 {
		return n.like(q, scale)
	}
	return n.reciprocal(n.Map(hlo.Sqrt, n.Size(q.DType, q.Shape[q.Rank()-1])))
}

// byGroup multiplies the matrix of each head of x by that of its group's head of y.
func (n *node) byGroup(x, y *tensor) *tensor {
	heads, groups := x.Shape[1], y.Shape[1]
	left, right := []int{0, 1, 2, 4}, []int{0, 1, 4, 3}
	if heads != groups {
		n.RequireEqual(heads.Mod(groups), dim.Zero, "{} heads of queries cannot share {} of keys and values", heads, groups)
		x, left, right = n.splitAxis(x, 1, groups, heads.Div(groups)), []int{0, 1, 2, 3, 5}, []int{0, 1, 5, 4}
	}
	z := n.Dot(x.DType, x.Rank(), x, left, y, right)
	return n.Reshape(z, slices.Concat(dim.Shape{z.Shape[0], heads}, z.Shape[z.Rank()-2:]))
}

// splitHeads turns (batch, position, head*feature) into (batch, head, position, feature).
func (n *node) splitHeads(x *tensor, heads dim.Expr) *tensor {
	if x.Rank() != 3 {
		n.Failf("%v must have rank 3 to be split into heads", x.Type)
	}
	return n.Transpose(n.splitAxis(x, 2, heads, x.Shape[2].Div(heads)), 0, 2, 1, 3)
}

func (n *node) joinHeads(x *tensor) *tensor { return n.mergeAxes(n.Transpose(x, 0, 2, 1, 3), 2, 3) }

// headed returns an input of rank 4 as it is, and splits one of rank 3 into as many heads as an attribute says.
func (n *node) headed(i int, heads string) *tensor {
	if n.in(i).Rank() == 4 {
		return n.in(i)
	}
	return n.splitHeads(n.in(i), dim.Const(n.count(heads, 0)))
}

// remember puts past keys and values, unless they are nil, before a's. It returns how many positions they add.
func (n *node) remember(a *attention, keys, values *tensor) dim.Expr {
	if (keys == nil) != (values == nil) {
		n.Failf("past keys and past values must come together")
	}
	if keys == nil {
		return dim.Zero
	}
	join := func(past, fresh *tensor) *tensor {
		if !isHalf(n.Narrow) {
			return n.Concat(2, past, fresh)
		}
		// In the model's own type, as writesCache says.
		return n.Convert(n.Concat(2, n.Convert(past, n.Narrow), n.Convert(fresh, n.Narrow)), fresh.DType)
	}
	a.k, a.v = join(keys, a.k), join(values, a.v)
	return keys.Shape[2]
}

// hideFrom hides from each query the keys from end on.
func (n *node) hideFrom(a *attention, end *tensor) {
	if a.end != nil {
		end = n.min(a.end, end)
	}
	a.end = end
}

// causal hides from each query the keys after its own, which is at its position plus an offset.
func (n *node) causal(a *attention, offset *tensor) {
	n.hideFrom(a, n.plus(n.queryPositions(a, offset), 1))
}

// slidingWindow hides the keys that lie more than left before a query's position, or more than right after it.
// A bound of -1 leaves that side open. The positions broadcast to the scores.
func (n *node) slidingWindow(a *attention, positions *tensor, left, right int64) {
	if left >= 0 {
		a.first = n.Sub(positions, n.index(left))
	}
	if right >= 0 {
		n.hideFrom(a, n.Add(positions, n.index(right+1)))
	}
	a.mayHideAll = a.mayHideAll || left >= 0
}

// windowSize returns an attribute that bounds a sliding window, or -1 for no bound.
func (n *node) windowSize(name string) int64 {
	size := n.int(name, -1)
	if size < -1 {
		n.Failf("%s must be -1 or more, not %d", name, size)
	}
	return min(size, dim.MaxSize)
}

// queryPositions numbers the queries from an offset, along their axis of the scores.
func (n *node) queryPositions(a *attention, offset *tensor) *tensor {
	return n.add(offset, n.along(n.arange(dtype.I64, a.q.Shape[2]), 2, 4))
}

// perExample lays integers along the batch axis of the scores.
func (n *node) perExample(x *tensor) *tensor {
	return n.along(n.Convert(n.integers(x), dtype.I64), 0, 4)
}

func attentionOperator(n *node) *tensor {
	a := attention{q: n.headed(0, "q_num_heads"), k: n.headed(1, "kv_num_heads"), v: n.headed(2, "kv_num_heads"), softcap: n.float("softcap", 0)}
	past := n.remember(&a, n.optional(4), n.optional(5))
	keys := a.k.Shape[2]
	if mask := n.optional(3); mask != nil {
		// A mask that is too short hides the remaining keys.
		hidden := n.Const(hlo.Identity(hlo.Max, mask.DType))
		if last := mask.Rank() - 1; last >= 0 && mask.Shape[last] != keys {
			n.Require(dim.LessEq(mask.Shape[last], keys), "the mask covers {} keys, but there are {}", mask.Shape[last], keys)
			mask = n.PadAxis(mask, hidden, last, dim.Zero, keys.Sub(mask.Shape[last]))
		}
		if mask.DType == dtype.Bool {
			a.allowed = mask
		} else {
			a.bias = mask
		}
	}
	offset := n.Size(dtype.I64, past)
	if n.has(6) {
		// The keys are a cache, whose last valid entries are those of the queries.
		valid := n.perExample(n.in(6))
		n.hideFrom(&a, valid)
		offset = n.Sub(valid, n.Size(dtype.I64, a.q.Shape[2]))
	}
	if n.flag("is_causal") {
		n.causal(&a, offset)
	}
	a.mayHideAll = n.has(3) || n.has(6)
	n.slidingWindow(&a, n.queryPositions(&a, offset), n.windowSize("left_window_size"), n.windowSize("right_window_size"))
	y := n.attend(a)
	n.set(1, a.k)
	n.set(2, a.v)
	mode := stage(n.axis(n.int("qk_matmul_output_mode", 0), int(softmax)+1))
	if mode == capping && a.softcap == 0 {
		mode = masking // Until ONNX 1.22 this mode asked for the masked scores, and with no cap it has no other use.
	}
	if n.wants(3) {
		n.set(3, n.scores(a, mode))
	}
	if n.in(0).Rank() == 3 {
		return n.joinHeads(y)
	}
	return y
}

// rotate turns pairs of the first features of x, which is (batch, head, position, feature). The cosines and sines
// are (batch, position, pair).
func (n *node) rotate(x, cos, sin *tensor, interleaved bool) *tensor {
	if cos.Rank() != 3 || sin.Rank() != 3 {
		n.Failf("the cosines %v and sines %v do not fit %v", cos.Type, sin.Type, x.Type)
	}
	pairs := cos.Shape[2]
	turned := n.SliceAxis(x, 3, dim.Zero, pairs.Times(2))
	// Each feature is multiplied by a cosine, and its partner by a sine with a sign. With tables as wide as the features, which
	// all layers share, every load of the kernel is of neighbouring elements.
	var partners *tensor
	if interleaved {
		shifted := func(by int) *tensor { return n.PadAxis(turned, n.like(x, 0), 3, dim.Const(by), dim.Const(-by)) }
		isFirst := n.eq(n.and(n.arange(dtype.I32, turned.Shape[3]), n.Int(dtype.I32, 1)), n.Int(dtype.I32, 0))
		partners = n.where(isFirst, shifted(-1), shifted(1))
	} else {
		partners = n.Concat(3, n.SliceAxis(x, 3, pairs, pairs), n.SliceAxis(x, 3, dim.Zero, pairs))
	}
	table := func(first, second *tensor) *tensor {
		both := n.Concat(2, first, second)
		if interleaved {
			both = n.mergeAxes(n.Stack(3, first, second), 2, 3)
		}
		return n.Broadcast(both, turned.Shape, []int{0, 2, 3})
	}
	turned = n.Add(n.Mul(turned, table(cos, cos)), n.Mul(partners, table(n.Map(hlo.Neg, sin), sin)))
	return n.Concat(3, turned, n.SliceAxis(x, 3, pairs.Times(2), x.Shape[3].Sub(pairs.Times(2))))
}

// lookUp returns the rows of a table at positions that must be in it.
func (n *node) lookUp(table, positions *tensor) *tensor {
	if table.Rank() != 2 {
		n.Failf("a table must have rank 2, but is %v", table.Type)
	}
	positions = n.Convert(n.integers(positions), dtype.I64)
	n.CheckRange(positions, dim.Zero, table.Shape[0].Plus(-1), "index {} is outside a table of {} rows", table.Shape[0])
	return n.Take(table, 0, positions)
}

func rotaryEmbedding(n *node) *tensor {
	x, cos, sin := n.headed(0, "num_heads"), n.in(1), n.in(2)
	if positions := n.optional(3); positions != nil {
		cos, sin = n.lookUp(cos, positions), n.lookUp(sin, positions)
	}
	return n.rotateInput(x, cos, sin, x.Shape[3])
}

// rotateInput turns as many features as the node says, or by default the given number, and restores the layout of
// its first input.
func (n *node) rotateInput(x, cos, sin *tensor, features dim.Expr) *tensor {
	if n.int("rotary_embedding_dim", 0) != 0 {
		features = dim.Const(n.count("rotary_embedding_dim", 0))
	}
	pairs := features.Div(dim.Const(2))
	y := n.rotate(x, n.SliceAxis(cos, 2, dim.Zero, pairs), n.SliceAxis(sin, 2, dim.Zero, pairs), n.flag("interleaved"))
	if n.in(0).Rank() == 3 {
		return n.joinHeads(y)
	}
	return y
}
