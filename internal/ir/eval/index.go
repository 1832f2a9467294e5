package eval

import (
	"iter"
	"slices"

	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// everyIndex yields each row-major position in a shape with its index, which it reuses.
func everyIndex(shape []int) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		index := make([]int, len(shape))
		for i := range literal.Count(shape) {
			if !yield(i, index) {
				return
			}
			for axis := len(shape) - 1; axis >= 0; axis-- {
				if index[axis]++; index[axis] < shape[axis] {
					break
				}
				index[axis] = 0
			}
		}
	}
}

// split returns the start and the offset that one entry of an IndexAttr gives an index.
func split(part hlo.Index, starts []*literal.Tensor, index []int) (start int64, offset int) {
	if part.Offset != hlo.None {
		offset = index[part.Offset]
	}
	if part.Start != hlo.None {
		i := 0
		for axis, size := range starts[part.Start].Shape {
			if size != 1 {
				i = i*size + index[axis]
			}
		}
		start = position(starts[part.Start], i)
	}
	return start, offset
}

// fit moves a window's start so that it lies within an axis.
func fit(start int64, window, size int) int { return int(max(min(start, int64(size-window)), 0)) }

func gather(x *literal.Tensor, shape []int, attr hlo.IndexAttr, starts []*literal.Tensor) *literal.Tensor {
	y, xStrides := literal.New(x.DType, shape...), strides(x.Shape)
	if y.Len() == 0 {
		return y
	}
	// Where no start varies along the last axis, whole rows are copied.
	rows, run, stride, last := slices.Clone(shape), 1, 0, len(shape)-1
	if last >= 0 && !slices.ContainsFunc(starts, func(s *literal.Tensor) bool { return s.Shape[last] != 1 }) {
		rows[last], run = 1, shape[last]
		for axis, part := range attr {
			if part.Offset == last {
				stride += xStrides[axis]
			}
		}
	}
	for row, index := range everyIndex(rows) {
		from := 0
		for axis, part := range attr {
			window := 1
			if part.Offset != hlo.None {
				window = shape[part.Offset]
			}
			start, offset := split(part, starts, index)
			from += (fit(start, window, x.Shape[axis]) + offset) * xStrides[axis]
		}
		copyRun(y, row*run, 1, x, from, stride, run)
	}
	return y
}

// scatter changes x, and returns it.
func scatter(x, updates *literal.Tensor, attr hlo.IndexAttr, starts []*literal.Tensor, combine *combiner) *literal.Tensor {
next:
	for i, index := range everyIndex(updates.Shape) {
		to := 0
		for axis, part := range attr {
			start, offset := split(part, starts, index)
			if start < int64(-offset) || start >= int64(x.Shape[axis]-offset) {
				continue next
			}
			to = to*x.Shape[axis] + int(start) + offset
		}
		combine.params[0], combine.params[1] = load(x, to), load(updates, i)
		store(x, to, combine.run()[0])
	}
	return x
}

// update changes x, and returns it.
func update(x, patch *literal.Tensor, starts []*literal.Tensor) *literal.Tensor {
	eachPart(patch.Shape, starts, func(index, shape []int) {
		to, from := dense(x), dense(patch)
		for axis, i := range index {
			start, _ := split(hlo.Index{Start: axis, Offset: hlo.None}, starts, index)
			to.offset += (fit(start, patch.Shape[axis], x.Shape[axis]) + i) * to.strides[axis]
			from.offset += i * from.strides[axis]
		}
		transfer(to, from, shape)
	})
	return x
}

func extend(x, used *literal.Tensor, shape []int, along int) *literal.Tensor {
	y, counts := literal.New(x.DType, shape...), []*literal.Tensor{used}
	eachPart(x.Shape, counts, func(index, shape []int) {
		to, from := dense(y), dense(x)
		for axis, i := range index {
			to.offset, from.offset = to.offset+i*to.strides[axis], from.offset+i*from.strides[axis]
		}
		count, _ := split(hlo.Index{Start: 0, Offset: hlo.None}, counts, index)
		shape[along] = fit(count, 0, x.Shape[along])
		transfer(to, from, shape)
	})
	return y
}

// eachPart cuts a shape along the axes that any of some tensors vary along. It gives visit the first index and the shape of each part.
func eachPart(whole []int, tensors []*literal.Tensor, visit func(index, shape []int)) {
	if slices.Contains(whole, 0) {
		return
	}
	counts, shape := slices.Repeat([]int{1}, len(whole)), slices.Clone(whole)
	for _, x := range tensors {
		for axis, size := range x.Shape {
			if size != 1 {
				counts[axis], shape[axis] = size, 1
			}
		}
	}
	for _, index := range everyIndex(counts) {
		visit(index, shape)
	}
}
