package onnx

import (
	"github.com/tenon/tenon/internal/dtype"
)

const preview = "ai.onnx.preview"

func previewOperators() []operator {
	return []operator{
		{"FlexAttention", 1, inF32(flexAttention)},
	}
}

func flexAttention(n *node) *tensor {
	a := attention{q: n.ranked(0, 4), k: n.ranked(1, 4), v: n.ranked(2, 4)}
	precision := n.elementType("softmax_precision", a.q.DType)
	if !precision.Is(dtype.Float) {
		n.refusef("softmax_precision must be a float type, not %v", precision)
	}
	if n.attribute("score_mod") == nil && n.attribute("prob_mod") == nil {
		return n.attend(a)
	}
	weights := n.modified("prob_mod", n.Softmax(n.modified("score_mod", n.scores(a, scaling), precision), 3), precision)
	return n.byGroup(weights, a.v)
}

// modified passes x, as elements of type t, through a subgraph of the node if it has one of that name.
func (n *node) modified(name string, x *tensor, t dtype.Type) *tensor {
	if n.attribute(name) == nil {
		return x
	}
	results := n.tensors(n.call(n.subgraph(name), valuesOf(n.Convert(x, t))))
	n.requireLength("outputs of "+name, len(results), 1)
	return n.Convert(n.Conform(results[0], x.Shape), x.DType)
}
