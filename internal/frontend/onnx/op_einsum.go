package onnx

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/tenon/tenon/internal/dim"
	"github.com/tenon/tenon/internal/hlo"
)

// A term is an operand of an Einsum, with a label for each axis. Letters are their own labels, and the axes under
// an ellipsis count down from -1 at the last.
type term struct {
	x      *tensor
	labels []int
}

func einsum(n *node) *tensor {
	equation := strings.ReplaceAll(string(n.required("equation").GetS()), " ", "")
	left, right, explicit := strings.Cut(equation, "->")
	xs, specs := n.all(), strings.Split(left, ",")
	n.requireLength("inputs", len(xs), len(specs))

	terms, sizes, mentions, widest := make([]term, len(xs)), map[int]dim.Expr{}, map[int]int{}, 0
	for i, x := range xs {
		hidden := x.Rank() - len(strings.Replace(specs[i], "...", "", 1))
		if terms[i] = (term{x, n.labels(specs[i], hidden)}); len(terms[i].labels) != x.Rank() {
			n.Failf("%q does not fit %v", specs[i], x.Type)
		}
		widest = max(widest, hidden)
		for axis, label := range terms[i].labels {
			if mentions[label]++; mentions[label] == 1 {
				sizes[label] = dim.One
			}
			sizes[label] = n.jointShape(dim.Shape{sizes[label]}, x.Shape[axis:axis+1])[0]
		}
	}
	result := n.labels(right, widest)
	if !explicit {
		result = slices.DeleteFunc(slices.Sorted(maps.Keys(mentions)), func(label int) bool { return label >= 0 && mentions[label] > 1 })
	}
	for i, label := range result {
		if mentions[label] == 0 || slices.Contains(result[:i], label) {
			n.Failf("the result of %q repeats a letter, or has one that no input has", equation)
		}
	}
	for i, t := range terms {
		terms[i] = n.normalTerm(t, sizes)
	}

	// needed lists the labels of the result, and of the terms from one on.
	needed := func(from int) []int {
		labels := slices.Clone(result)
		for _, t := range terms[from:] {
			labels = append(labels, t.labels...)
		}
		return labels
	}
	product := n.sumOut(terms[0], needed(1))
	for i := 1; i < len(terms); i++ {
		product = n.contract(product, n.sumOut(terms[i], append(needed(i+1), product.labels...)), needed(i+1))
	}
	return n.Broadcast(product.x, shapeByLabels(result, sizes), positionsIn(result, product.labels))
}

// labels parses one side of an equation, in which an ellipsis stands for the given number of axes.
func (n *node) labels(spec string, hidden int) []int {
	var labels []int
	before, after, ellipsis := strings.Cut(spec, "...")
	for _, letter := range before + after {
		if letter > unicode.MaxASCII || !unicode.IsLetter(letter) {
			n.Failf("%q is not made of letters and one ellipsis", spec)
		}
		labels = append(labels, int(letter))
	}
	for i := 1; ellipsis && i <= hidden; i++ {
		labels = slices.Insert(labels, len(before), -i)
	}
	return labels
}

func shapeByLabels(labels []int, sizes map[int]dim.Expr) dim.Shape {
	shape := make(dim.Shape, len(labels))
	for axis, label := range labels {
		shape[axis] = sizes[label]
	}
	return shape
}

// positionsIn returns where each of some labels is in a list.
func positionsIn(list, labels []int) []int {
	positions := make([]int, len(labels))
	for i, label := range labels {
		positions[i] = slices.Index(list, label)
	}
	return positions
}

// normalTerm drops the axes that only broadcast, and takes the diagonal where a label repeats.
func (n *node) normalTerm(t term, sizes map[int]dim.Expr) term {
	var kept, distinct []int
	for axis, label := range t.labels {
		if t.x.Shape[axis] != dim.One || sizes[label] == dim.One {
			if kept = append(kept, axis); !slices.Contains(distinct, label) {
				distinct = append(distinct, label)
			}
		}
	}
	labels := hlo.Pick(t.labels, kept)
	x := n.BroadcastTo(n.Reshape(t.x, t.x.Shape.Pick(kept)), shapeByLabels(labels, sizes))
	if len(distinct) == len(labels) {
		return term{x, labels}
	}
	var index hlo.IndexAttr
	for _, axis := range positionsIn(distinct, labels) {
		index = append(index, hlo.Index{Start: hlo.None, Offset: axis})
	}
	return term{n.Gather(x, shapeByLabels(distinct, sizes), index), distinct}
}

// sumOut sums over the axes whose labels are not needed.
func (n *node) sumOut(t term, needed []int) term {
	axes := slices.DeleteFunc(hlo.Range(len(t.labels)), func(axis int) bool { return slices.Contains(needed, t.labels[axis]) })
	if len(axes) == 0 {
		return t
	}
	return term{n.Reduce(hlo.Add, t.x, axes...), hlo.Pick(t.labels, hlo.Others(len(t.labels), axes))}
}

// contract multiplies two terms. The product has the labels that are needed, in that order.
func (n *node) contract(a, b term, needed []int) term {
	var order []int
	add := func(labels []int) {
		for _, label := range labels {
			if !slices.Contains(order, label) && (slices.Contains(a.labels, label) || slices.Contains(b.labels, label)) {
				order = append(order, label)
			}
		}
	}
	add(needed)
	rank := len(order)
	add(a.labels)
	return term{n.Dot(a.x.DType, rank, a.x, positionsIn(order, a.labels), b.x, positionsIn(order, b.labels)), order[:rank]}
}
