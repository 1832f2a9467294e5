package eval

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// A view addresses a tensor's elements by an offset and a stride for each axis, both in elements.
type view struct {
	x       *literal.Tensor
	offset  int
	strides []int
}

func dense(x *literal.Tensor) view { return view{x, 0, strides(x.Shape)} }

func strides(shape []int) []int {
	strides, stride := make([]int, len(shape)), 1
	for axis, size := range slices.Backward(shape) {
		strides[axis] = stride
		stride *= size
	}
	return strides
}

// collect returns a new tensor of the view's elements.
func (v view) collect(shape []int) *literal.Tensor {
	y := literal.New(v.x.DType, shape...)
	transfer(dense(y), v, shape)
	return y
}

// transfer copies the elements at each index of a shape.
func transfer(to, from view, shape []int) {
	if slices.Contains(shape, 0) {
		return
	}
	// Axes that both sides step through evenly become one.
	type axis struct{ count, to, from int }
	axes := []axis{{count: 1}}
	for i, count := range shape {
		next, last := axis{count, to.strides[i], from.strides[i]}, &axes[len(axes)-1]
		switch {
		case count == 1:
		case last.count == 1 || last.to == count*next.to && last.from == count*next.from:
			*last = axis{last.count * count, next.to, next.from}
		default:
			axes = append(axes, next)
		}
	}
	var walk func(axes []axis, i, j int)
	walk = func(axes []axis, i, j int) {
		a := axes[0]
		if len(axes) == 1 {
			copyRun(to.x, i, a.to, from.x, j, a.from, a.count)
			return
		}
		for k := range a.count {
			walk(axes[1:], i+k*a.to, j+k*a.from)
		}
	}
	walk(axes, to.offset, from.offset)
}

// copyRun copies count evenly spaced elements, from j on in x to i on in y.
func copyRun(y *literal.Tensor, i, yStride int, x *literal.Tensor, j, xStride, count int) {
	to, from, size := y.Data, x.Data, x.DType.Size()
	switch {
	case yStride == 1 && xStride == 1:
		copy(to[i*size:], from[j*size:(j+count)*size])
	case size == 1:
		for k := range count {
			to[i+k*yStride] = from[j+k*xStride]
		}
	case size == 4:
		for k := range count {
			*(*[4]byte)(to[4*(i+k*yStride):]) = [4]byte(from[4*(j+k*xStride):])
		}
	default:
		for k := range count {
			copy(to[size*(i+k*yStride):][:size], from[size*(j+k*xStride):])
		}
	}
}

func indices(t dtype.Type, shape []int, axis int) *literal.Tensor {
	if slices.Contains(shape, 0) {
		return literal.New(t, shape...)
	}
	line := literal.New(t, shape[axis])
	for i := range shape[axis] {
		line.SetInt(i, int64(i))
	}
	return broadcast(line, shape, []int{axis})
}

func broadcast(x *literal.Tensor, shape, axes []int) *literal.Tensor {
	from := view{x, 0, make([]int, len(shape))}
	for i, stride := range strides(x.Shape) {
		if x.Shape[i] != 1 {
			from.strides[axes[i]] = stride
		}
	}
	return from.collect(shape)
}

func transpose(x *literal.Tensor, order []int) *literal.Tensor {
	return view{x, 0, hlo.Pick(strides(x.Shape), order)}.collect(hlo.Pick(x.Shape, order))
}

// arranged is transpose, but may return x itself.
func arranged(x *literal.Tensor, order []int) *literal.Tensor {
	if slices.IsSorted(order) {
		return x
	}
	return transpose(x, order)
}

// isWhole reports whether a Slice keeps every element in its place, as one that only renames sizes does.
func (f *frame) isWhole(v *hlo.Value) bool {
	isStep := func(e dim.Expr) bool { return e != dim.One }
	return !slices.ContainsFunc(v.Attr.(hlo.SliceAttr).Step, isStep) && slices.Equal(f.shape(v.Type), f.get(v.Args[0]).Shape)
}

func (f *frame) slice(x *literal.Tensor, shape []int, attr hlo.SliceAttr) *literal.Tensor {
	from := dense(x)
	for axis := range shape {
		from.offset += int(f.size(attr.Start[axis])) * from.strides[axis]
		from.strides[axis] *= int(f.size(attr.Step[axis]))
	}
	return from.collect(shape)
}

func window(x *literal.Tensor, shape []int, slides hlo.WindowAttr) *literal.Tensor {
	from := dense(x)
	for _, s := range slides {
		from.strides = append(from.strides, from.strides[s.Axis]*int(s.Dilation))
		from.strides[s.Axis] *= int(s.Stride)
	}
	return from.collect(shape)
}

func (f *frame) pad(x, scalar *literal.Tensor, shape []int, attr hlo.PadAttr) *literal.Tensor {
	y := broadcast(scalar, shape, nil)
	to, from, kept := dense(y), dense(x), make([]int, len(shape))
	for axis, size := range shape {
		low, step := f.size(attr.Low[axis]), f.size(attr.Step[axis])
		// before counts the elements of x that land before a position of the result.
		before := func(position int64) int64 { return min(max(position-low+step-1, 0)/step, int64(x.Shape[axis])) }
		first := before(0)
		kept[axis] = int(before(int64(size)) - first)
		from.offset += int(first) * from.strides[axis]
		to.offset += int(low+first*step) * to.strides[axis]
		to.strides[axis] *= int(step)
	}
	transfer(to, from, kept)
	return y
}

// concat joins tensors. It extends the first where it may, so that a loop which appends is not quadratic.
func concat(parts []*literal.Tensor, shape []int, axis int, mayExtend bool) *literal.Tensor {
	if mayExtend && literal.Count(shape[:axis]) == 1 {
		data := parts[0].Data
		for _, x := range parts[1:] {
			data = append(data, x.Data...)
		}
		return &literal.Tensor{DType: parts[0].DType, Shape: shape, Data: data}
	}
	to := dense(literal.New(parts[0].DType, shape...))
	for _, x := range parts {
		transfer(to, dense(x), x.Shape)
		to.offset += x.Shape[axis] * to.strides[axis]
	}
	return to.x
}
