package eval

import (
	"iter"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// custom runs the body of a kernel for each index of its grid in turn.
func (s step) custom(v *hlo.Value) []slot {
	k := v.Attr.(*hlo.Kernel)
	if k.Body == nil {
		s.failf("the reference evaluator cannot call the linked function %q: use the device cpu", k.Name)
	}
	var results []*literal.Tensor
	for _, t := range v.Tuple {
		results = append(results, literal.New(t.DType, s.shape(t)...))
	}
	grid := make([]int, len(k.Grid))
	for axis, size := range k.Grid {
		grid[axis] = int(max(s.size(size), 0))
	}
	buffers, body := slices.Concat(results, s.getAll(v.Args)), s.newFrame(s.frame)
	body.symbols = s.symbols
	for _, index := range everyIndex(grid) {
		args := shared(buffers)
		for _, i := range index {
			args = append(args, slot{Tensor: literal.Ints(dtype.I64, []int64{int64(i)})})
		}
		body.run(k.Body.Body, args)
	}
	return shared(results)
}

// inside yields each of so many lanes, from an index on, that lies within a buffer, with its position there.
func inside(buffer *literal.Tensor, index []*literal.Tensor, lanes int) iter.Seq2[int, int] {
	return func(yield func(lane, position int) bool) {
		for lane := range lanes {
			position, within := 0, true
			for axis, size := range buffer.Shape {
				i := index[axis].Int(0)
				if axis == len(index)-1 {
					i += int64(lane)
				}
				position, within = position*size+int(i), within && 0 <= i && i < int64(size)
			}
			if within && !yield(lane, position) {
				return
			}
		}
	}
}

func loadLanes(buffer *literal.Tensor, shape []int, index []*literal.Tensor) *literal.Tensor {
	x := literal.New(buffer.DType, shape...)
	for lane, position := range inside(buffer, index, x.Len()) {
		copy(x.Element(lane), buffer.Element(position))
	}
	return x
}

func storeLanes(buffer, x *literal.Tensor, index []*literal.Tensor) {
	for lane, position := range inside(buffer, index, x.Len()) {
		copy(buffer.Element(position), x.Element(lane))
	}
}
