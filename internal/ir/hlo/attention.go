package hlo

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
)

// MaxHeadSize bounds the features and the columns of an Attention, whose kernels keep them in fast memory.
const MaxHeadSize = 256

// AttentionArgs are the arguments of an Attention, which gives each query the mean of the values, weighted by the softmax
// of the keys' scores. All have the same leading batch axes. Heads that share keys and values are a Broadcast of those, and
// any other order of axes is a Transpose; neither is ever a copy.
//
// The result is (batch..., query, column), of F32 or F64, and that type holds those of Query, Key and Value.
type AttentionArgs struct {
	Query *Value // (batch..., query, feature)
	Key   *Value // (batch..., key, feature)
	Value *Value // (batch..., key, column)

	// These are (batch..., query), and may be nil.
	First, End *Value // I64: a query sees only the keys from First up to End, as causality, a window or a valid length say
	Sink       *Value // of the result's type: a further score, which takes its share of the weight and has no value

	// Inputs are (batch..., query, key), such as a bias or a mask. The op's block makes each score from the product of a
	// query and a key, and from one element of each of these.
	Inputs []*Value
}

// AttentionAttr says which optional arguments an Attention has, and what becomes of a query with nothing to attend to.
type AttentionAttr struct {
	First, End, Sink bool
	Masked           MaskedQuery
	Narrow           dtype.Type // for both products, as in DotAttr
}

// MaskedQuery is the result for a query whose scores are all -∞. With no keys at all, the result is always zero.
type MaskedQuery uint8

// The conventions for a query that is wholly masked.
const (
	MaskedIsNaN  MaskedQuery = iota // as a plain softmax gives
	MaskedIsZero                    // as ONNX's Attention gives
	NaNIsZero                       // as PyTorch gives: zero for any query whose softmax is NaN
)

func (m MaskedQuery) String() string {
	return [...]string{"masked is NaN", "masked is zero", "NaN is zero"}[m]
}

func (a AttentionAttr) String() string {
	text := a.Masked.String()
	for i, has := range []bool{a.First, a.End, a.Sink} {
		if has {
			text += ", " + [...]string{"first", "end", "sink"}[i]
		}
	}
	if a.Narrow != dtype.Invalid {
		text += ", narrow " + a.Narrow.String()
	}
	return "{" + text + "}"
}

// AttentionArgs takes the arguments of an Attention apart.
func (v *Value) AttentionArgs() AttentionArgs {
	attr, rest := v.Attr.(AttentionAttr), v.Args[3:]
	next := func(has bool) (x *Value) {
		if has {
			x, rest = rest[0], rest[1:]
		}
		return x
	}
	a := AttentionArgs{Query: v.Args[0], Key: v.Args[1], Value: v.Args[2], First: next(attr.First), End: next(attr.End), Sink: next(attr.Sink)}
	a.Inputs = rest
	return a
}

// Scores is the shape (batch..., query, key).
func (a AttentionArgs) Scores() dim.Shape {
	last := a.Query.Rank() - 1
	return a.Query.Shape.With(last, a.Key.Shape[last-1])
}

// FitsAttention reports whether an Attention can have so many features and columns.
func FitsAttention(features, columns dim.Expr) bool {
	return features.AtMost(dim.Const(MaxHeadSize)) && columns.AtMost(dim.Const(MaxHeadSize))
}

// A ScoreFunc makes scores from products and inputs by elementwise ops. It must work on scalars and on tensors alike.
type ScoreFunc func(product *Value, inputs []*Value) *Value

// Attention adds an Attention with a result of type t. The batch axes of Key and Value, and all the optional arguments, are
// broadcast as NumPy does. Where the heads may be too large for the op, it adds two Dots and a softmax instead.
func (b *Builder) Attention(t dtype.Type, a AttentionArgs, masked MaskedQuery, score ScoreFunc) *Value {
	a = b.broadcastAttention(a)
	last := a.Query.Rank() - 1
	if !FitsAttention(a.Query.Shape[last], a.Value.Shape[last]) {
		_, weights := b.AttentionWeights(t, a, masked, score)
		batch := Range(last - 1)
		return b.Dot(t, last+1, weights, slices.Concat(batch, []int{last - 1, last + 1}), b.Convert(a.Value, t), slices.Concat(batch, []int{last + 1, last}))
	}
	block := b.Block(append([]Type{Scalar(t)}, scalarTypes(a.Inputs)...), func(params []*Value) []*Value {
		return []*Value{score(params[0], params[1:])}
	})
	args := slices.DeleteFunc([]*Value{a.Query, a.Key, a.Value, a.First, a.End, a.Sink}, func(x *Value) bool { return x == nil })
	return b.Insert(&Value{
		Op: Attention, Type: Type{t, a.Query.Shape.With(last, a.Value.Shape[last])}, Args: append(args, a.Inputs...),
		Attr: AttentionAttr{a.First != nil, a.End != nil, a.Sink != nil, masked, b.Narrow}, Blocks: []*Block{block},
	})
}

func (b *Builder) broadcastAttention(a AttentionArgs) AttentionArgs {
	rank := a.Query.Rank()
	if rank < 2 || a.Key.Rank() != rank || a.Value.Rank() != rank {
		b.Failf("cannot attend with queries %v, keys %v and values %v", a.Query.Type, a.Key.Type, a.Value.Type)
	}
	batch, keys := a.Query.Shape[:rank-2], a.Key.Shape[rank-2]
	conform := func(x *Value, matrix ...dim.Expr) *Value {
		return b.BroadcastTo(b.Conform(x, slices.Concat(x.Shape[:rank-2], matrix)), slices.Concat(batch, matrix))
	}
	a.Key, a.Value = conform(a.Key, keys, a.Query.Shape[rank-1]), conform(a.Value, keys, a.Value.Shape[rank-1])
	for _, x := range []**Value{&a.First, &a.End, &a.Sink} {
		if *x != nil {
			*x = b.BroadcastTo(*x, a.Query.Shape[:rank-1])
		}
	}
	a.Inputs = slices.Clone(a.Inputs)
	for i, x := range a.Inputs {
		a.Inputs[i] = b.BroadcastTo(x, a.Scores())
	}
	return a
}

// AttentionWeights spells out the scores of an Attention, which are -∞ for the keys out of range, and their softmax.
func (b *Builder) AttentionWeights(t dtype.Type, a AttentionArgs, masked MaskedQuery, score ScoreFunc) (scores, weights *Value) {
	a = b.broadcastAttention(a)
	shape, last := a.Scores(), a.Query.Rank()-1
	batch := Range(last - 1)
	overKeys := func(x *Value) *Value { return b.Broadcast(x, shape, Range(last)) }
	scores = score(b.Dot(t, last+1, b.Convert(a.Query, t), slices.Concat(batch, []int{last - 1, last + 1}),
		b.Convert(a.Key, t), slices.Concat(batch, []int{last, last + 1})), a.Inputs)
	key, hidden := b.Iota(dtype.I64, shape, last), b.Float(t, math.Inf(-1))
	if a.First != nil {
		scores = b.Select(b.Map(Le, overKeys(a.First), key), scores, hidden)
	}
	if a.End != nil {
		scores = b.Select(b.Map(Lt, key, overKeys(a.End)), scores, hidden)
	}
	top := b.Map(Max, b.Reduce(Max, scores, last), b.Float(t, -t.MaxFloat()))
	if a.Sink != nil {
		top = b.Map(Max, top, a.Sink)
	}
	e := b.Map(Exp, b.Sub(scores, overKeys(top)))
	sum := b.Reduce(Add, e, last)
	if a.Sink != nil {
		sum = b.Add(sum, b.Map(Exp, b.Sub(a.Sink, top)))
	}
	if masked == MaskedIsZero {
		sum = b.Map(Max, sum, b.Float(t, 1)) // Any other row has exp(0) in its sum.
	}
	if weights = b.Div(e, overKeys(sum)); masked == NaNIsZero {
		weights = b.Select(b.Map(Ne, weights, weights), b.Float(t, 0), weights)
	}
	return scores, weights
}

func checkAttention(v *Value) {
	a, last := v.AttentionArgs(), v.Rank()-1
	v.require(v.DType == dtype.F32 || v.DType == dtype.F64, "is not defined on %v", v.DType)
	for _, x := range v.Args[:3] {
		v.require(last > 0 && x.Rank() == v.Rank() && v.DType.Holds(x.DType), "cannot make %v of %v", v.Type, x.Type)
	}
	features, keys := a.Query.Shape[last], a.Key.Shape[last-1]
	v.require(FitsAttention(features, v.Shape[last]), "its heads may be larger than %d", MaxHeadSize)
	want := func(x *Value, t dtype.Type, shape dim.Shape) {
		if x != nil {
			v.require(x.Type.Equal(Type{cmp.Or(t, x.DType), shape}), "the argument %v does not fit %v", x.Type, v.Type)
		}
	}
	want(a.Query, dtype.Invalid, v.Shape.With(last, features))
	want(a.Key, dtype.Invalid, a.Query.Shape.With(last-1, keys))
	want(a.Value, dtype.Invalid, v.Shape.With(last-1, keys))
	want(a.First, dtype.I64, v.Shape[:last])
	want(a.End, dtype.I64, v.Shape[:last])
	want(a.Sink, v.DType, v.Shape[:last])
	for _, x := range a.Inputs {
		want(x, dtype.Invalid, a.Scores())
	}
	v.requireScalarBlock(v.DType)
}
