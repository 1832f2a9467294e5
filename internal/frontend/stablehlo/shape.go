package stablehlo

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/stablehlo/mlir"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func shapeRules() table {
	return table{
		"constant":       single(0, constant).onStorage(),
		"arith.constant": single(0, constant),
		"chlo.constant":  single(0, constant),
		"chlo.constant_like": single(1, func(n *node) *hlo.Value {
			return n.Fill(n.Float(n.elements(), n.attrs().float("value")), n.args[0].Shape)
		}),
		"iota":         single(0, func(n *node) *hlo.Value { return n.iota(n.fixedShape(0)) }),
		"dynamic_iota": single(1, func(n *node) *hlo.Value { return n.iota(n.shape(n.args[0])) }),
		"broadcast": single(1, func(n *node) *hlo.Value {
			return n.BroadcastTo(n.args[0], slices.Concat(exprs(n.attrs().integers("broadcast_sizes")), n.args[0].Shape))
		}),
		"broadcast_in_dim":         single(1, func(n *node) *hlo.Value { return n.broadcast(n.fixedShape(0)) }),
		"dynamic_broadcast_in_dim": single(2, func(n *node) *hlo.Value { return n.broadcast(n.shape(n.args[1])) }),
		"reshape":                  single(1, func(n *node) *hlo.Value { return n.Reshape(n.args[0], n.fixedShape(0)) }),
		"dynamic_reshape":          single(2, func(n *node) *hlo.Value { return n.Reshape(n.args[0], n.shape(n.args[1])) }),
		"transpose": single(1, func(n *node) *hlo.Value {
			return n.Transpose(n.args[0], n.attrs().axes(n.args[0].Rank(), "permutation")...)
		}),
		"reverse": single(1, func(n *node) *hlo.Value {
			return n.Reverse(n.args[0], n.attrs().axes(n.args[0].Rank(), "dimensions")...)
		}),
		"concatenate": single(variadic, func(n *node) *hlo.Value {
			n.requireArgs(1)
			return n.Concat(n.attrs().axis("dimension", n.args[0].Rank()), n.args...)
		}),
		"pad": single(2, func(n *node) *hlo.Value {
			a, rank := n.attrs(), n.args[0].Rank()
			return n.Pad(n.args[0], n.args[1], a.exprs("edge_padding_low", rank), a.exprs("edge_padding_high", rank), a.exprs("interior_padding", rank))
		}),
		"dynamic_pad": single(5, func(n *node) *hlo.Value {
			rank := n.args[0].Rank()
			return n.Pad(n.args[0], n.args[1], n.perAxis(n.args[2], rank), n.perAxis(n.args[3], rank), n.perAxis(n.args[4], rank))
		}),
		"slice": single(1, func(n *node) *hlo.Value {
			a, rank := n.attrs(), n.args[0].Rank()
			return n.slice(a.exprs("start_indices", rank), a.exprs("limit_indices", rank), a.exprs("strides", rank))
		}),
		"real_dynamic_slice": single(4, realDynamicSlice),
		"get_dimension_size": single(1, func(n *node) *hlo.Value {
			return n.Size(dtype.I32, n.args[0].Shape[n.attrs().axis("dimension", n.args[0].Rank())])
		}),
		"set_dimension_size": single(2, func(n *node) *hlo.Value {
			return n.SliceAxis(n.args[0], n.attrs().axis("dimension", n.args[0].Rank()), dim.Zero, n.perAxis(n.args[1], 1)[0])
		}),
	}
}

func constant(n *node) *hlo.Value {
	value := get[*mlir.Dense](n.attrs(), "value", "a constant tensor")
	x := n.hidden.params[n.op]
	if x == nil || n.scalar {
		x = n.Const(value.Elements)
	}
	return n.BroadcastTo(x, dim.Static(value.Type.Dims...))
}

// shape reads an operand that gives the shape of the first result, and prefers the sizes that are declared.
func (n *node) shape(x *hlo.Value) dim.Shape {
	shape := dim.Shape(n.sizes(x))
	n.RequireShape(shape)
	for axis, size := range shape {
		if declared := n.result(0).Dims; axis < len(declared) && declared[axis] != mlir.Dynamic {
			shape[axis] = dim.Const(declared[axis])
			n.RequireEqual(size, shape[axis], "a size is {}, but is declared as {}", size, shape[axis])
		}
	}
	return shape
}

func (n *node) iota(shape dim.Shape) *hlo.Value {
	return n.Iota(n.elements(), shape, n.attrs().axis("iota_dimension", len(shape)))
}

func (n *node) broadcast(shape dim.Shape) *hlo.Value {
	return n.Broadcast(n.args[0], shape, n.attrs().axes(len(shape), "broadcast_dimensions"))
}

func (n *node) slice(start, limit, stride []dim.Expr) *hlo.Value {
	x := n.args[0]
	shape := make(dim.Shape, x.Rank())
	for axis, size := range x.Shape {
		n.Require(dim.Less(dim.Zero, stride[axis]), "a stride must be positive, not {}", stride[axis])
		n.Require(dim.LessEq(start[axis], limit[axis]), "a slice cannot go from {} to {}", start[axis], limit[axis])
		n.Require(dim.LessEq(limit[axis], size), "a slice up to {} is outside an axis of size {}", limit[axis], size)
		stride[axis] = dim.Max(stride[axis], dim.One)
		shape[axis] = limit[axis].Sub(start[axis]).CeilDiv(stride[axis])
	}
	return n.Slice(x, start, stride, shape)
}

func realDynamicSlice(n *node) *hlo.Value {
	n.require(len(n.op.Operands) == 4, "takes 4 operands")
	x, start, rank := n.args[0], n.args[1], n.args[0].Rank()
	stride := n.perAxis(n.args[3], rank)
	// Exporters write dynamic_slice so where its sizes are symbolic, and count on its start being clamped.
	sum := n.op.Operands[2].Def
	if sum != nil && sum.Canonical() == "add" && sum.Operands[0] == n.op.Operands[1] && !slices.ContainsFunc(stride, notOne) {
		n.require(start.Shape.Equal(dim.Static(rank)), "the start must have %d elements", rank)
		starts := each(hlo.Range(rank), func(axis int) *hlo.Value { return n.element(start, 0, axis) })
		return n.DynamicSlice(x, n.shape(n.tensors(sum.Operands)[1]), starts...)
	}
	return n.slice(n.perAxis(start, rank), n.perAxis(n.args[2], rank), stride)
}

func notOne(e dim.Expr) bool { return e != dim.One }

// element takes one position along an axis, and drops the axis.
func (n *node) element(x *hlo.Value, axis, position int) *hlo.Value {
	return n.Reshape(n.SliceAxis(x, axis, dim.Const(position), dim.One), x.Shape.Drop([]int{axis}))
}

// expand maps each axis of x to one of a higher rank, and gives the others the size 1.
func (n *node) expand(x *hlo.Value, rank int, axes []int) *hlo.Value {
	n.require(len(axes) == x.Rank(), "%v does not have %d axes", x.Type, len(axes))
	shape := slices.Repeat(dim.Shape{dim.One}, rank)
	for i, axis := range axes {
		shape[axis] = x.Shape[i]
	}
	return n.Broadcast(x, shape, axes)
}

// positions numbers the elements of a shape in row-major order.
func (n *node) positions(shape dim.Shape) *hlo.Value {
	return n.Reshape(n.Iota(dtype.I64, dim.Shape{shape.Count()}, 0), shape)
}

func (n *node) flatten(x *hlo.Value) *hlo.Value { return n.Reshape(x, dim.Shape{x.Shape.Count()}) }
