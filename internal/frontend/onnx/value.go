package onnx

import (
	"fmt"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
)

// A value is what a name of a graph stands for: a tensor or a sequence, either of which may be optional.
// The zero value is an omitted input.
type value struct {
	tensor   *tensor
	sequence *sequence
	present  *tensor // of an optional: a Bool scalar. If it is false, the content is there but means nothing.

	unrounded *tensor // the F32 that a tensor of half precision was rounded from, or nil: see half.go
}

func (v value) omitted() bool { return v.tensor == nil && v.sequence == nil }

// content returns what an optional holds, and any other value as it is.
func (im *importer) content(v value) value {
	if v.present != nil {
		im.Check(v.present, "the optional is empty")
	}
	return value{tensor: v.tensor, sequence: v.sequence}
}

// varies stands for a size that is not one constant.
var varies = dim.Const(-1)

// A kind is what values must share to leave the branches of an If, or to be carried round a Loop, in the same
// tensors.
type kind struct {
	optional, sequence bool
	element            dtype.Type
	sizes              dim.Shape // each a constant, or varies
	unrounded          bool      // a tensor of half precision is packed as an F32; only an If sets it
	anyRank            bool      // of an empty list and of an optional that is known to be empty
}

func (k kind) String() string {
	text := fmt.Sprintf("%v of rank %d", k.element, len(k.sizes))
	if k.sequence {
		return "a sequence of " + text
	}
	return text
}

func (k kind) equal(l kind) bool {
	return k.optional == l.optional && k.sequence == l.sequence && k.element == l.element && k.anyRank == l.anyRank && k.sizes.Equal(l.sizes)
}

func kindOfTensor(x *tensor) kind {
	k := kind{element: x.DType}
	for _, size := range x.Shape {
		if !size.IsConst() {
			size = varies
		}
		k.sizes = append(k.sizes, size)
	}
	return k
}

// kindOf returns the narrowest kind that has v. A list whose tensors differ in rank has none.
func kindOf(v value) (k kind, ok bool) {
	ok = true
	switch s := v.sequence; {
	case s == nil:
		k = kindOfTensor(v.tensor)
	case s.isFlat():
		k = kind{element: s.element, sizes: s.sizes}
	default:
		k = kind{element: s.element, anyRank: true}
		for i := 0; ok && i < len(s.items); i++ {
			k, ok = k.join(kindOfTensor(s.items[i]))
		}
	}
	k.optional, k.sequence = v.present != nil, v.sequence != nil
	k.anyRank = k.anyRank || k.optional && isAll(v.present, 0)
	return k, ok
}

// join returns the narrowest kind that has all the values of both, if there is one.
func (k kind) join(l kind) (kind, bool) {
	if k.anyRank && !l.anyRank {
		k, l = l, k
	}
	k.optional = k.optional || l.optional
	if k.sequence != l.sequence || k.element != l.element || !l.anyRank && len(k.sizes) != len(l.sizes) {
		return k, false
	}
	for axis, size := range k.sizes {
		if !l.anyRank && size != l.sizes[axis] {
			k.sizes = k.sizes.With(axis, varies)
		}
	}
	return k, true
}

// pack returns the tensors that carry v as a value of the given kind.
func (im *importer) pack(v value, k kind) []*tensor {
	var tensors []*tensor
	if k.optional {
		if v.present == nil {
			v.present = im.boolean(true)
		} else if isAll(v.present, 0) {
			v = im.absent(k)
		}
		tensors = append(tensors, v.present)
	}
	if k.unrounded {
		return append(tensors, im.inFull(v))
	}
	if !k.sequence {
		return append(tensors, v.tensor)
	}
	s := im.flat(v.sequence, k.sizes)
	return append(tensors, s.data, s.shapes)
}

func (im *importer) packAll(values []value, kinds []kind) []*tensor {
	var tensors []*tensor
	for i, v := range values {
		tensors = append(tensors, im.pack(v, kinds[i])...)
	}
	return tensors
}

// unpack is the inverse of packAll. It also returns the tensors that are left over.
func unpack(tensors []*tensor, kinds []kind) ([]value, []*tensor) {
	values := make([]value, len(kinds))
	for i, k := range kinds {
		if k.optional {
			values[i].present, tensors = tensors[0], tensors[1:]
		}
		if k.sequence {
			values[i].sequence = &sequence{element: k.element, data: tensors[0], shapes: tensors[1], sizes: k.sizes}
			tensors = tensors[2:]
		} else {
			values[i].tensor, tensors = tensors[0], tensors[1:]
		}
	}
	return values, tensors
}

// absent returns an empty optional.
func (im *importer) absent(k kind) value {
	if k.sequence {
		return value{sequence: &sequence{element: k.element}, present: im.boolean(false)}
	}
	shape := make(dim.Shape, len(k.sizes))
	for axis, size := range k.sizes {
		shape[axis] = dim.Max(size, dim.Zero)
	}
	return value{tensor: im.zeros(k.element, shape), present: im.boolean(false)}
}
