package onnx

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A sequence is a list of tensors of one element type. Where its length is known it is a list here too, and costs
// nothing. Otherwise it is flat, as format.Param.Tensors describes, and its tensors have one rank.
type sequence struct {
	element dtype.Type
	items   []*tensor

	data, shapes *tensor   // of a flat sequence
	sizes        dim.Shape // of a flat sequence's tensors: each a constant, or varies
}

func (s *sequence) isFlat() bool { return s.shapes != nil }

func (s *sequence) length() dim.Expr {
	if s.isFlat() {
		return s.shapes.Shape[0]
	}
	return dim.Const(len(s.items))
}

// flat returns s in its flat form. All its tensors must have the given sizes.
func (im *importer) flat(s *sequence, sizes dim.Shape) *sequence {
	if s.isFlat() {
		return s
	}
	rank := dim.Const(len(sizes))
	data := []*tensor{im.zeros(s.element, dim.Static(0))}
	shapes := []*tensor{im.zeros(dtype.I64, dim.Shape{dim.Zero, rank})}
	for _, x := range s.items {
		data = append(data, im.flatten(x))
		shapes = append(shapes, im.reshape(im.sizeVector(x.Shape), dim.One, rank))
	}
	return &sequence{element: s.element, data: im.Concat(0, data...), shapes: im.Concat(0, shapes...), sizes: sizes}
}

// flattened is flat for a sequence whose sizes are yet to be worked out.
func (im *importer) flattened(s *sequence) *sequence {
	k, ok := kindOf(value{sequence: s})
	if !ok {
		im.refusef("the tensors of the sequence must have one rank, since the position is not known when compiling")
	}
	return im.flat(s, k.sizes)
}

// listed returns the position as a number, if it is one and s is a list.
func (s *sequence) listed(position dim.Expr) (int, bool) {
	i, ok := position.Value()
	return int(i), ok && !s.isFlat()
}

// offset returns where the tensor at a position starts in the data of a flat sequence.
func (im *importer) offset(s *sequence, position dim.Expr) dim.Expr {
	if position == s.length() {
		return s.data.Shape[0]
	}
	if !slices.Contains(s.sizes, varies) {
		return position.Mul(s.sizes.Count())
	}
	counts := im.Reduce(hlo.Mul, im.SliceAxis(s.shapes, 0, dim.Zero, position), 1)
	return im.readSize(im.Reduce(hlo.Add, counts, 0), s.data.Shape[0])
}

// shapeIn returns the shape that a row of a flat sequence's shapes holds.
func (im *importer) shapeIn(s *sequence, row *tensor) dim.Shape {
	shape := slices.Clone(s.sizes)
	for axis, size := range shape {
		if size == varies {
			shape[axis] = im.readSize(im.at(row, 0, axis), maxSize)
		}
	}
	return shape
}

// item returns the tensor at a position, which the sequence has.
func (im *importer) item(s *sequence, position dim.Expr) *tensor {
	if i, ok := s.listed(position); ok {
		return s.items[i]
	}
	if s.length() == dim.Zero && !s.isFlat() {
		im.Failf("the sequence is empty")
	}
	if !s.isFlat() && !slices.ContainsFunc(s.items, func(x *tensor) bool { return !x.Equal(s.items[0].Type) }) {
		return im.Take(im.Stack(0, s.items...), 0, im.Size(dtype.I64, position))
	}
	s = im.flattened(s)
	shape := im.shapeIn(s, im.row(s.shapes, im.Size(dtype.I64, position)))
	return im.Reshape(im.SliceAxis(s.data, 0, im.offset(s, position), shape.Count()), shape)
}

// splice replaces the elements of x from one position of its first axis up to another.
func (im *importer) splice(x *tensor, from, to dim.Expr, middle ...*tensor) *tensor {
	before, after := im.SliceAxis(x, 0, dim.Zero, from), im.SliceAxis(x, 0, to, x.Shape[0].Sub(to))
	return im.Concat(0, slices.Concat([]*tensor{before}, middle, []*tensor{after})...)
}

func (im *importer) insert(s *sequence, position dim.Expr, x *tensor) *sequence {
	if x.DType != s.element {
		im.Failf("a sequence of %v cannot hold %v", s.element, x.Type)
	}
	if i, ok := s.listed(position); ok {
		return &sequence{element: s.element, items: slices.Insert(slices.Clone(s.items), i, x)}
	}
	s = im.flattened(s)
	k, ok := kind{element: s.element, sizes: s.sizes}.join(kindOfTensor(x))
	one := &sequence{element: s.element, items: []*tensor{x}}
	if !ok {
		im.RequireEqual(s.length(), dim.Zero, "the tensors of a sequence must have one rank")
		return one
	}
	one = im.flat(one, k.sizes)
	start := im.offset(s, position)
	one.data, one.shapes = im.splice(s.data, start, start, one.data), im.splice(s.shapes, position, position, one.shapes)
	return one
}

func (im *importer) erase(s *sequence, position dim.Expr) *sequence {
	if i, ok := s.listed(position); ok {
		return &sequence{element: s.element, items: slices.Delete(slices.Clone(s.items), i, i+1)}
	}
	s = im.flattened(s)
	data := im.splice(s.data, im.offset(s, position), im.offset(s, position.Plus(1)))
	return &sequence{element: s.element, data: data, shapes: im.splice(s.shapes, position, position.Plus(1)), sizes: s.sizes}
}

// commonShape returns the shape of a flat sequence's tensors, which may differ only along the given axes.
func (im *importer) commonShape(s *sequence, except ...int) dim.Shape {
	greatest := im.max(im.Reduce(hlo.Max, s.shapes, 0), im.index(0))
	for _, axis := range hlo.Others(len(s.sizes), except) {
		if s.sizes[axis] == varies {
			same := im.eq(im.at(s.shapes, 1, axis), im.at(greatest, 0, axis))
			im.Check(im.Reduce(hlo.And, same, 0), fmt.Sprintf("the tensors to join differ along axis %d", axis))
		}
	}
	return im.shapeIn(s, greatest)
}

// stackSequence joins a sequence's tensors along a new axis.
func (im *importer) stackSequence(s *sequence, axis int) *tensor {
	if !s.isFlat() {
		return im.Stack(axis, s.items...)
	}
	return im.moveAxis(im.Reshape(s.data, slices.Concat(dim.Shape{s.length()}, im.commonShape(s))), 0, axis)
}

// concatSequence joins a sequence's tensors along one of their axes.
func (im *importer) concatSequence(s *sequence, axis int) *tensor {
	if !s.isFlat() {
		return im.Concat(axis, s.items...)
	}
	if s.sizes[axis] != varies {
		return im.mergeAxes(im.stackSequence(s, axis), axis, axis+1)
	}
	shape := im.commonShape(s, axis).With(axis, im.readSize(im.Reduce(hlo.Add, im.at(s.shapes, 1, axis), 0), maxSize))
	if axis == 0 {
		return im.Reshape(s.data, shape)
	}
	initial := valuesOf(im.zeros(s.element, shape), im.index(0))
	return im.repeat(loop{trips: im.Size(dtype.I64, s.length()), carried: initial, body: func(i *tensor, carried []value) step {
		x, whole, end := im.item(s, im.readSize(i, s.length())), carried[0].tensor, carried[1].tensor
		return step{carried: valuesOf(im.UpdateAlong(whole, x, axis, end), im.Add(end, im.Size(dtype.I64, x.Shape[axis])))}
	}}).carried[0].tensor
}
