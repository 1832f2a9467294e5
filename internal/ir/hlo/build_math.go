package hlo

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/literal"
)

// Const returns a constant.
func (b *Builder) Const(x *literal.Tensor) *Value { return b.Emit(Const, TypeOf(x), x) }

// Float returns a scalar constant of any type.
func (b *Builder) Float(t dtype.Type, x float64) *Value {
	return b.Const(literal.Floats(t, []float64{x}))
}

// Int returns a scalar constant of any type.
func (b *Builder) Int(t dtype.Type, n int64) *Value { return b.Const(literal.Ints(t, []int64{n})) }

// Sizes returns an integer or Bool tensor of at most MaxSizes expressions.
func (b *Builder) Sizes(t dtype.Type, exprs []dim.Expr, shape ...int) *Value {
	if slices.ContainsFunc(exprs, func(e dim.Expr) bool { return !e.IsConst() }) {
		return b.Emit(Sizes, Type{t, dim.Static(shape...)}, exprs)
	}
	x := literal.New(t, shape...)
	for i, e := range exprs {
		n, _ := e.Value()
		x.SetInt(i, n)
	}
	return b.Const(x)
}

// Size returns an expression as a scalar of any type.
func (b *Builder) Size(t dtype.Type, e dim.Expr) *Value {
	if t.Is(dtype.Integer | dtype.Boolean) {
		return b.Sizes(t, []dim.Expr{e})
	}
	return b.Convert(b.Size(dtype.I64, e), t)
}

// Iota returns a tensor in which each element is its index along an axis.
func (b *Builder) Iota(t dtype.Type, shape dim.Shape, axis int) *Value {
	if !t.Is(dtype.Integer) {
		return b.Convert(b.Iota(dtype.I64, shape, axis), t)
	}
	return b.Emit(Iota, Type{t, shape}, axis)
}

// Map applies an elementwise op other than Convert and Bitcast. A scalar is broadcast to the others' shape.
func (b *Builder) Map(op Op, args ...*Value) *Value {
	args = b.unify(args)
	last := args[len(args)-1]
	return b.Emit(op, Type{resultType(op, last.DType), last.Shape}, nil, args...)
}

// resultType is the element type that an elementwise op makes of t.
func resultType(op Op, t dtype.Type) dtype.Type {
	switch {
	case op.Is(Comparison):
		return dtype.Bool
	case op == Abs || op == Real || op == Imag:
		return t.Part()
	case op == Complex:
		return dtype.Of(dtype.Complex, 2*t.Bits())
	}
	return t
}

// unify gives values one shape, preferring the sizes that are constant.
func (b *Builder) unify(values []*Value) []*Value {
	var shape dim.Shape
	for _, v := range values {
		if len(shape) == 0 {
			shape = v.Shape
		}
		for axis, size := range v.Shape {
			if axis < len(shape) && size.IsConst() && !shape[axis].IsConst() {
				shape = shape.With(axis, size)
			}
		}
	}
	unified := make([]*Value, len(values))
	for i, v := range values {
		if v.Rank() == 0 {
			unified[i] = b.Fill(v, shape)
		} else {
			unified[i] = b.Conform(v, shape)
		}
	}
	return unified
}

// Add is short for Map(Add, x, y), as Sub, Mul, Div and Select are for theirs.
func (b *Builder) Add(x, y *Value) *Value { return b.Map(Add, x, y) }

// Sub returns x - y.
func (b *Builder) Sub(x, y *Value) *Value { return b.Map(Sub, x, y) }

// Mul returns x * y.
func (b *Builder) Mul(x, y *Value) *Value { return b.Map(Mul, x, y) }

// Div returns x / y.
func (b *Builder) Div(x, y *Value) *Value { return b.Map(Div, x, y) }

// Select returns yes where condition holds, and no elsewhere.
func (b *Builder) Select(condition, yes, no *Value) *Value { return b.Map(Select, condition, yes, no) }

// Convert changes the element type and keeps the value.
func (b *Builder) Convert(x *Value, t dtype.Type) *Value {
	if x.DType == t {
		return x
	}
	return b.Emit(Convert, Type{t, x.Shape}, nil, x)
}

// Bitcast changes the element type and keeps the bits.
func (b *Builder) Bitcast(x *Value, t dtype.Type) *Value {
	if x.DType == t {
		return x
	}
	return b.Emit(Bitcast, Type{t, x.Shape}, nil, x)
}

// Reduce combines the elements along some axes, and drops those.
func (b *Builder) Reduce(combine Op, x *Value, axes ...int) *Value {
	axes = slices.Sorted(slices.Values(axes))
	return b.Emit(Reduce, Type{x.DType, x.Shape.Drop(axes)}, ReduceAttr{combine, axes}, x)
}

// Prefix combines each element with all before it along an axis.
func (b *Builder) Prefix(combine Op, x *Value, axis int) *Value {
	return b.Emit(Prefix, x.Type, ReduceAttr{combine, []int{axis}}, x)
}

// Fold reduces tensors of one shape together, in row-major order, with any function of scalars.
func (b *Builder) Fold(xs, initial []*Value, axes []int, step func(accumulated, elements []*Value) []*Value) []*Value {
	if len(xs) == 0 || len(xs) != len(initial) {
		b.Failf("a reduction of %d tensors has %d initial values", len(xs), len(initial))
	}
	xs, axes = b.unify(xs), slices.Sorted(slices.Values(axes))
	v := &Value{Op: Fold, Args: slices.Concat(xs, initial), Attr: axes}
	for _, start := range initial {
		v.Tuple = append(v.Tuple, Type{start.DType, xs[0].Shape.Drop(axes)})
	}
	v.Blocks = []*Block{b.Block(scalarTypes(slices.Concat(initial, xs)), func(params []*Value) []*Value {
		return step(params[:len(xs):len(xs)], params[len(xs):])
	})}
	return b.Results(b.Insert(v))
}

// Argsort returns the positions that put keys of one shape in stable order along an axis.
func (b *Builder) Argsort(keys []*Value, axis int, less func(x, y []*Value) *Value) *Value {
	keys = b.unify(keys)
	var pairs []*Value
	for _, key := range keys {
		pairs = append(pairs, key, key)
	}
	block := b.Block(scalarTypes(pairs), func(params []*Value) []*Value {
		var x, y []*Value
		for pair := range slices.Chunk(params, 2) {
			x, y = append(x, pair[0]), append(y, pair[1])
		}
		return []*Value{less(x, y)}
	})
	return b.Insert(&Value{Op: Argsort, Type: Type{dtype.I64, keys[0].Shape}, Args: keys, Attr: axis, Blocks: []*Block{block}})
}

func scalarTypes(values []*Value) []Type {
	types := make([]Type, len(values))
	for i, v := range values {
		types[i] = Scalar(v.DType)
	}
	return types
}

// Dot multiplies two tensors of one element type, and sums over the labels from rank up. See DotAttr.
func (b *Builder) Dot(t dtype.Type, rank int, left *Value, leftLabels []int, right *Value, rightLabels []int) *Value {
	if len(leftLabels) != left.Rank() || len(rightLabels) != right.Rank() {
		b.Failf("cannot multiply %v by %v with ranks %d and %d", left.Type, right.Type, len(leftLabels), len(rightLabels))
	}
	if left.DType != right.DType {
		b.Failf("cannot multiply %v by %v, whose element types differ", left.Type, right.Type)
	}
	attr := DotAttr{Left: leftLabels, Right: rightLabels}
	if t == dtype.F32 {
		attr.Narrow = b.Narrow
	}
	sizes := attr.Sizes(left.Shape, right.Shape)
	for axis, label := range rightLabels {
		size := right.Shape[axis]
		b.RequireEqual(sizes[label], size, "cannot multiply "+placeholders(left.Shape)+" by "+placeholders(right.Shape),
			slices.Concat(left.Shape, right.Shape)...)
		if size.IsConst() {
			sizes[label] = size
		}
	}
	if rank > len(sizes) {
		b.Failf("a product of %v and %v cannot have rank %d", left.Type, right.Type, rank)
	}
	left, right = b.assume(left, sizes.Pick(leftLabels)), b.assume(right, sizes.Pick(rightLabels))
	return b.Emit(Dot, Type{t, sizes[:rank:rank]}, attr, left, right)
}

// Transform multiplies x along an axis by a small matrix.
func (b *Builder) Transform(t dtype.Type, x *Value, axis int, rows [][]float64) *Value {
	return b.Emit(Transform, Type{t, x.Shape.With(axis, dim.Const(len(rows)))}, TransformAttr{axis, rows}, x)
}

// Conv correlates x, laid out as (batch, channel, space...) and already padded, with weights laid out as
// (output channel, input channel within its group, space...).
func (b *Builder) Conv(t dtype.Type, x, weights *Value, groups int64, strides, dilations []int64) *Value {
	spatial := x.Rank() - 2
	if spatial < 0 || weights.Rank() != x.Rank() || len(strides) != spatial || len(dilations) != spatial || groups < 1 {
		b.Failf("cannot convolve %v with %v in %d groups, with strides %v and dilations %v", x.Type, weights.Type, groups, strides, dilations)
	}
	g, outputs, inputs, taps := dim.Const(groups), weights.Shape[0], weights.Shape[1], weights.Shape[2:]
	b.RequireEqual(x.Shape[1], inputs.Mul(g), "the input has {} channels, but the weights take {}", x.Shape[1], inputs.Mul(g))
	b.RequireEqual(outputs.Mod(g), dim.Zero, "{} output channels do not divide into {} groups", outputs, g)

	// The result's labels are batch, group, output channel and space; then come input channel and taps.
	rank := 3 + spatial
	slides := make(WindowAttr, spatial)
	xLabels, weightLabels := []int{0, 1, rank}, []int{1, 2, rank}
	for i := range slides {
		slides[i] = Slide{3 + i, strides[i], dilations[i]}
		xLabels, weightLabels = append(xLabels, 3+i), append(weightLabels, rank+1+i)
	}
	x = b.Reshape(x, slices.Concat(dim.Shape{x.Shape[0], g, inputs}, x.Shape[2:]))
	weights = b.Reshape(weights, slices.Concat(dim.Shape{g, outputs.Div(g), inputs}, taps))
	y := b.Dot(t, rank, b.Window(x, slides, taps), append(xLabels, weightLabels[3:]...), weights, weightLabels)
	return b.Reshape(y, slices.Concat(dim.Shape{y.Shape[0], outputs}, y.Shape[3:]))
}
