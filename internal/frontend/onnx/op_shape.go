package onnx

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func shapeOperators() []operator {
	return []operator{
		{"Concat", 1, func(n *node) *tensor { return n.concat(n.all(), n.int("axis", 1)) }},
		{"DepthToSpace", 1, depthToSpace},
		{"Expand", 8, expand},
		{"Flatten", 1, flatten},
		{"Identity", 1, giving(func(n *node) value { return n.value(0) })},
		{"Reshape", 1, func(n *node) *tensor { return n.reshapeTo(n.in(0), exprsOf(n.ints("shape")), false) }},
		{"Reshape", 5, reshape},
		{"Shape", 1, shapeOf},
		{"Size", 1, func(n *node) *tensor { return n.Size(dtype.I64, n.in(0).Shape.Count()) }},
		{"SpaceToDepth", 1, spaceToDepth},
		{"Squeeze", 1, squeeze},
		{"Tile", 1, tileOneAxis},
		{"Tile", 6, func(n *node) *tensor { return n.tile(n.in(0), n.counts(n.in(1))) }},
		{"Transpose", 1, transpose},
		{"Unsqueeze", 1, unsqueeze},
	}
}

func depthToSpace(n *node) *tensor {
	x, block := n.ranked(0, 4), dim.Const(n.count("blocksize", 0))
	channels := x.Shape[1].Div(block).Div(block)
	if n.choice("mode", "DCR", "CRD") == "DCR" {
		x = n.Transpose(n.splitAxis(x, 1, block, block, channels), 0, 3, 4, 1, 5, 2)
	} else {
		x = n.Transpose(n.splitAxis(x, 1, channels, block, block), 0, 1, 4, 2, 5, 3)
	}
	return n.reshape(x, x.Shape[0], channels, x.Shape[2].Mul(block), x.Shape[4].Mul(block))
}

func spaceToDepth(n *node) *tensor {
	x, block := n.ranked(0, 4), dim.Const(n.count("blocksize", 0))
	x = n.reshape(x, x.Shape[0], x.Shape[1], x.Shape[2].Div(block), block, x.Shape[3].Div(block), block)
	if n.choice("mode", "DCR", "CRD") == "CRD" {
		return n.mergeAxes(n.Transpose(x, 0, 1, 3, 5, 2, 4), 1, 3)
	}
	return n.mergeAxes(n.Transpose(x, 0, 3, 5, 1, 2, 4), 1, 3)
}

func expand(n *node) *tensor {
	x, shape := n.in(0), n.counts(n.in(1))
	both := n.JointShape(x.Shape, shape)
	for i, size := range shape {
		to := both[len(both)-len(shape)+i]
		if size != to {
			n.Require(dim.Or(dim.Equal(size, to), dim.Equal(size, dim.One)), "cannot expand an axis of size {} to {}", to, size)
		}
	}
	return n.BroadcastTo(x, both)
}

func flatten(n *node) *tensor {
	x := n.in(0)
	axis := x.Rank()
	if n.int("axis", 1) != int64(axis) {
		axis = n.axisOf(x, 1)
	}
	return n.reshape(x, x.Shape[:axis].Count(), x.Shape[axis:].Count())
}

func shapeOf(n *node) *tensor {
	shape := n.in(0).Shape
	rank := int64(len(shape))
	position := func(i int64) int64 {
		if i < 0 {
			i += rank
		}
		return min(max(i, 0), rank)
	}
	start := position(n.int("start", 0))
	return n.sizeVector(shape[start:max(start, position(n.int("end", rank)))])
}

func squeeze(n *node) *tensor {
	x := n.in(0)
	axes := n.axes(n.axesFrom(13), x.Rank())
	if len(axes) == 0 && !n.has(1) {
		for axis, size := range x.Shape {
			isUnit, ok := n.ask(question{
				condition: n.Size(dtype.Bool, dim.Equal(size, dim.One)),
				unusual:   fmt.Sprintf("axis %d has size 1, which changes the rank of an output: compile with that size fixed by --dim or --shape", axis),
			})
			if !ok {
				return nil
			}
			if isUnit {
				axes = append(axes, axis)
			}
		}
	}
	for _, axis := range axes {
		n.RequireEqual(x.Shape[axis], dim.One, fmt.Sprintf("axis %d has size {}, not 1", axis), x.Shape[axis])
	}
	return n.Squeeze(x, axes...)
}

func unsqueeze(n *node) *tensor {
	x, axes := n.in(0), n.axesFrom(13)
	return n.Unsqueeze(x, n.axes(axes, x.Rank()+len(axes))...)
}

func tileOneAxis(n *node) *tensor {
	x := n.in(0)
	axis := n.axis(n.known(n.Convert(n.Reshape(n.in(2), nil), dtype.I64), "the axis").Int(0), x.Rank())
	return n.tile(x, ones(x.Rank()).With(axis, n.counts(n.Convert(n.Reshape(n.in(1), nil), dtype.I64))[0]))
}

func (n *node) tile(x *tensor, repeats dim.Shape) *tensor {
	n.requireLength("repeats", len(repeats), x.Rank())
	var spread, merged dim.Shape
	var axes []int
	for axis, size := range x.Shape {
		if repeats[axis] != dim.One {
			spread = append(spread, repeats[axis])
		}
		axes, spread, merged = append(axes, len(spread)), append(spread, size), append(merged, size.Mul(repeats[axis]))
	}
	return n.Reshape(n.Broadcast(x, spread, axes), merged)
}

func transpose(n *node) *tensor {
	x := n.in(0)
	order := n.axes(n.ints("perm"), x.Rank())
	if len(order) == 0 {
		order = hlo.Range(x.Rank())
		slices.Reverse(order)
	}
	return n.Transpose(x, order...)
}
