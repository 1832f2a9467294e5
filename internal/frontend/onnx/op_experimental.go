package onnx

import (
	"github.com/tenon/tenon/internal/ir/dim"
)

// ONNX dropped these in version 1.5. Models from Core ML and CNTK still have them, and ONNX Runtime still runs them.
func experimentalOperators() []operator {
	return []operator{
		{"Affine", 1, formula(func(n *node, x *tensor) *tensor { return n.plus(n.times(x, n.float("alpha", 1)), n.float("beta", 0)) })},
		{"Crop", 1, crop},
		{"ImageScaler", 1, inF32(imageScaler)},
	}
}

func imageScaler(n *node) *tensor {
	y := n.times(n.ranked(0, 4), n.float("scale", 1))
	if bias := n.attribute("bias"); bias != nil {
		return n.biased(y, n.floats(bias.Floats))
	}
	return y
}

// crop takes the border as left, top, right and bottom. A scale gives the height and width instead of the last two.
func crop(n *node) *tensor {
	x, border := n.ranked(0, 4), exprsOf(n.perAxis("border", 4, 0))
	start := []dim.Expr{border[1], border[0]}
	size := []dim.Expr{x.Shape[2].Sub(border[1]).Sub(border[3]), x.Shape[3].Sub(border[0]).Sub(border[2])}
	if len(n.ints("scale")) > 0 {
		size = exprsOf(n.perAxis("scale", 2, 0))
	}
	for i, has := range x.Shape[2:] {
		fits := dim.LessEq(dim.Zero, size[i]).Mul(dim.LessEq(start[i].Add(size[i]), has))
		n.Require(fits, "the crop does not fit an axis of size {}", has)
		x = n.SliceAxis(x, 2+i, start[i], size[i])
	}
	return x
}
