package compose

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// MatMul multiplies as NumPy does, and gives elements of type t.
func (b *NumPy) MatMul(t dtype.Type, x, y *hlo.Value) *hlo.Value {
	if x.Rank() == 0 || y.Rank() == 0 {
		b.Failf("cannot multiply %v by %v: a scalar is no matrix", x.Type, y.Type)
	}
	batchOf := func(x *hlo.Value) dim.Shape { return x.Shape[:max(x.Rank()-2, 0)] }
	batch := b.JointShape(batchOf(x), batchOf(y))
	rank := len(batch)
	var rows, columns []int
	if x.Rank() > 1 {
		rows, rank = []int{rank}, rank+1
	}
	if y.Rank() > 1 {
		columns, rank = []int{rank}, rank+1
	}
	// labelled drops the batch axes along which x is the same, and labels the others.
	labelled := func(x *hlo.Value) (*hlo.Value, []int) {
		own := batchOf(x)
		var labels, same []int
		for axis, size := range own {
			if label := len(batch) - len(own) + axis; size == dim.One && batch[label] != dim.One {
				same = append(same, axis)
			} else {
				labels = append(labels, label)
			}
		}
		return b.BroadcastTo(b.Squeeze(x, same...), slices.Concat(batch.Pick(labels), x.Shape[len(own):])), labels
	}
	x, left := labelled(x)
	y, right := labelled(y)
	return b.Dot(t, rank, x, slices.Concat(left, rows, []int{rank}), y, slices.Concat(right, []int{rank}, columns))
}

// A term is an operand of an Einsum, with a label for each axis. Letters are their own labels, and the axes under
// an ellipsis count down from -1 at the last.
type term struct {
	x      *hlo.Value
	labels []int
}

// Einsum sums products as an equation such as "ij,jk->ik" says.
func (b *NumPy) Einsum(equation string, xs ...*hlo.Value) *hlo.Value {
	equation = strings.ReplaceAll(equation, " ", "")
	left, right, explicit := strings.Cut(equation, "->")
	specs := strings.Split(left, ",")
	if len(xs) != len(specs) {
		b.Failf("%q takes %d inputs, not %d", equation, len(specs), len(xs))
	}

	terms, sizes, mentions, widest := make([]term, len(xs)), map[int]dim.Expr{}, map[int]int{}, 0
	for i, x := range xs {
		hidden := x.Rank() - len(strings.Replace(specs[i], "...", "", 1))
		if terms[i] = (term{x, b.labels(specs[i], hidden)}); len(terms[i].labels) != x.Rank() {
			b.Failf("%q does not fit %v", specs[i], x.Type)
		}
		widest = max(widest, hidden)
		for axis, label := range terms[i].labels {
			if mentions[label]++; mentions[label] == 1 {
				sizes[label] = dim.One
			}
			sizes[label] = b.JointShape(dim.Shape{sizes[label]}, x.Shape[axis:axis+1])[0]
		}
	}
	result := b.labels(right, widest)
	if !explicit {
		result = slices.DeleteFunc(slices.Sorted(maps.Keys(mentions)), func(label int) bool { return label >= 0 && mentions[label] > 1 })
	}
	for i, label := range result {
		if mentions[label] == 0 || slices.Contains(result[:i], label) {
			b.Failf("the result of %q repeats a letter, or has one that no input has", equation)
		}
	}
	for i, t := range terms {
		terms[i] = b.normalTerm(t, sizes)
	}

	// needed lists the labels of the result, and of the terms from one on.
	needed := func(from int) []int {
		labels := slices.Clone(result)
		for _, t := range terms[from:] {
			labels = append(labels, t.labels...)
		}
		return labels
	}
	product := b.sumOut(terms[0], needed(1))
	for i := 1; i < len(terms); i++ {
		product = b.contract(product, b.sumOut(terms[i], append(needed(i+1), product.labels...)), needed(i+1))
	}
	return b.Broadcast(product.x, shapeByLabels(result, sizes), positionsIn(result, product.labels))
}

// labels parses one side of an equation, in which an ellipsis stands for the given number of axes.
func (b *NumPy) labels(spec string, hidden int) []int {
	var labels []int
	before, after, ellipsis := strings.Cut(spec, "...")
	for _, letter := range before + after {
		if letter > unicode.MaxASCII || !unicode.IsLetter(letter) {
			b.Failf("%q is not made of letters and one ellipsis", spec)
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
func (b *NumPy) normalTerm(t term, sizes map[int]dim.Expr) term {
	var kept, distinct []int
	for axis, label := range t.labels {
		if t.x.Shape[axis] != dim.One || sizes[label] == dim.One {
			if kept = append(kept, axis); !slices.Contains(distinct, label) {
				distinct = append(distinct, label)
			}
		}
	}
	labels := hlo.Pick(t.labels, kept)
	x := b.BroadcastTo(b.Reshape(t.x, t.x.Shape.Pick(kept)), shapeByLabels(labels, sizes))
	if len(distinct) == len(labels) {
		return term{x, labels}
	}
	var index hlo.IndexAttr
	for _, axis := range positionsIn(distinct, labels) {
		index = append(index, hlo.Index{Start: hlo.None, Offset: axis})
	}
	return term{b.Gather(x, shapeByLabels(distinct, sizes), index), distinct}
}

// sumOut sums over the axes whose labels are not needed.
func (b *NumPy) sumOut(t term, needed []int) term {
	axes := slices.DeleteFunc(hlo.Range(len(t.labels)), func(axis int) bool { return slices.Contains(needed, t.labels[axis]) })
	if len(axes) == 0 {
		return t
	}
	return term{b.Reduce(hlo.Add, t.x, axes...), hlo.Pick(t.labels, hlo.Others(len(t.labels), axes))}
}

// contract multiplies two terms. The product has the labels that are needed, in that order.
func (b *NumPy) contract(x, y term, needed []int) term {
	var order []int
	add := func(labels []int) {
		for _, label := range labels {
			if !slices.Contains(order, label) && (slices.Contains(x.labels, label) || slices.Contains(y.labels, label)) {
				order = append(order, label)
			}
		}
	}
	add(needed)
	rank := len(order)
	add(x.labels)
	return term{b.Dot(x.x.DType, rank, x.x, positionsIn(order, x.labels), y.x, positionsIn(order, y.labels)), order[:rank]}
}
