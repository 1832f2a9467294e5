package onnx

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func lossOperators() []operator {
	return []operator{
		{"NegativeLogLikelihoodLoss", 12, inF32(func(n *node) *tensor { return n.likelihoodLoss(n.atLeast(0, 2)) })},
		{"SoftmaxCrossEntropyLoss", 12, inF32(crossEntropyLoss)},
	}
}

func crossEntropyLoss(n *node) *tensor {
	logs := n.LogSoftmax(n.atLeast(0, 2), 1)
	n.set(1, logs)
	return n.likelihoodLoss(logs)
}

// likelihoodLoss takes log-probabilities with the classes along axis 1.
func (n *node) likelihoodLoss(logs *tensor) *tensor {
	labels := n.Conform(n.Convert(n.integers(n.in(1)), dtype.I64), logs.Shape.Drop([]int{1}))
	counted := n.Fill(n.boolean(true), labels.Shape)
	if n.attribute("ignore_index") != nil {
		counted = n.ne(labels, n.index(n.int("ignore_index", 0)))
	}
	labels = n.indices(n.orZero(counted, labels), logs.Shape[1])
	weights := n.like(logs, 1)
	if n.has(2) {
		weights = n.Take(n.Conform(n.in(2), logs.Shape[1:2]), 0, labels)
	}
	picked := n.Squeeze(n.TakeAlong(logs, 1, n.Unsqueeze(labels, 1)), 1)
	losses, axes := n.orZero(counted, n.Mul(n.Map(hlo.Neg, picked), weights)), hlo.Range(labels.Rank())
	switch n.choice("reduction", "mean", "sum", "none") {
	case "none":
		return losses
	case "sum":
		return n.Reduce(hlo.Add, losses, axes...)
	}
	return n.Div(n.Reduce(hlo.Add, losses, axes...), n.Reduce(hlo.Add, n.orZero(counted, weights), axes...))
}
