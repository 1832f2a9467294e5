package graph

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/compose"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Range is NumPy's From:To:Step, in an index. The zero Range is a whole axis.
type Range struct {
	From, To any // sizes, which count from the end if negative, and are clamped; nil for the ends
	Step     int // 0 for 1
}

// At returns x[index], as NumPy does. The index has an entry for each of the first axes: a Range, which keeps its axis, or an
// integer operand, which picks positions and counts from the end if negative. Operands broadcast against each other. A
// position outside its axis is an error.
func (x Value) At(index ...any) Value {
	return x.graph.value(func(s *scope) *hlo.Value {
		x := s.tensor(x)
		return s.selection(x.Shape, index).of(x)
	})
}

// SetAt returns x with y in place of x[index]. Where a position repeats, the last value stays.
func (x Value) SetAt(y any, index ...any) Value { return x.update(y, index, false) }

// AddAt returns x with y added to x[index]. Where a position repeats, every value is added.
func (x Value) AddAt(y any, index ...any) Value { return x.update(y, index, true) }

// TakeAlong gives each element of positions, which has x's rank, the element of x at that position along an axis.
func (x Value) TakeAlong(axis int, positions Value) Value {
	return x.along(axis, func(s *scope, x *hlo.Value, axis int) *hlo.Value {
		at := s.integers(positions, "a position")
		if at.Rank() != x.Rank() {
			s.Failf("the positions are %v, and must have the rank of %v", at.Type, x.Type)
		}
		at = s.Indices(at, x.Shape[axis])
		return s.TakeAlong(x, axis, s.BroadcastTo(at, x.Shape.With(axis, at.Shape[axis])))
	})
}

// A selection is the elements that an index names.
type selection struct {
	*scope
	shape dim.Shape // of the result
	// For each axis of the tensor there is a slice, and then perhaps positions to pick from that.
	start, step, count dim.Shape
	picks              []*hlo.Value // scalars, or of the result's rank
	resultAxes         []int        // hlo.None where the index is not a Range
}

func (s *scope) selection(shape dim.Shape, index []any) *selection {
	rank := len(shape)
	if len(index) > rank {
		s.Failf("a tensor of shape %v cannot take %d indices", shape, len(index))
	}
	e := &selection{s, nil, make(dim.Shape, rank), slices.Repeat(dim.Shape{dim.One}, rank), slices.Clone(shape),
		make([]*hlo.Value, rank), slices.Repeat([]int{hlo.None}, rank)}
	var picked []int
	var joint dim.Shape
	for axis, entry := range index {
		if r, ok := entry.(Range); ok {
			e.slice(axis, r)
			continue
		}
		if e.pick(axis, s.integers(entry, "an index")); e.picks[axis] != nil {
			joint = s.JointShape(joint, e.picks[axis].Shape)
		}
		picked = append(picked, axis)
	}
	// The axes of the operands go where those are if they are side by side, and otherwise first.
	place := 0
	if n := len(picked); n > 0 && picked[n-1]-picked[0] == n-1 {
		place = picked[0]
	}
	e.shape = slices.Insert(e.count.Drop(picked), place, joint...)
	jointAxes := hlo.Range(place + len(joint))[place:]
	for i, axis := range hlo.Others(rank, picked) {
		e.resultAxes[axis] = hlo.Others(len(e.shape), jointAxes)[i]
	}
	for axis, positions := range e.picks {
		if positions != nil && positions.Rank() > 0 {
			e.picks[axis] = s.Unsqueeze(s.BroadcastTo(positions, joint), hlo.Others(len(e.shape), jointAxes)...)
		}
	}
	return e
}

func fromEnd(position, size dim.Expr) dim.Expr {
	return position.Add(dim.Less(position, dim.Zero).Mul(size))
}

func (e *selection) slice(axis int, r Range) {
	size, step := e.count[axis], e.size(cmp.Or(r.Step, 1))
	// Going backwards, a slice starts at the last element at most, and may end before the first.
	back := dim.Less(step, dim.Zero)
	lo, hi := back.Neg(), size.Sub(back)
	bound := func(given any, otherwise dim.Expr) dim.Expr {
		if given == nil {
			return otherwise
		}
		return dim.Clamp(fromEnd(e.size(given), size), lo, hi)
	}
	first, last := bound(r.From, dim.Select(back, hi, lo)), bound(r.To, dim.Select(back, lo, hi))
	e.start[axis], e.step[axis], e.count[axis] = first, step, compose.Steps(last.Sub(first), step)
}

func (e *selection) pick(axis int, positions *hlo.Value) {
	size := e.count[axis]
	known, ok := positions.Exprs()
	if !ok || positions.Rank() > 0 {
		e.picks[axis] = e.Indices(positions, size)
		return
	}
	at := dim.Clamp(known[0], dim.Const(int64(-dim.MaxSize-1)), dim.Const(int64(dim.MaxSize)))
	e.Require(dim.LessEq(size.Neg(), at).Mul(dim.Less(at, size)), "index {} is outside an axis of size {}", known[0], size)
	e.start[axis], e.count[axis] = fromEnd(at, size), dim.One
}

// of returns the elements of x.
func (e *selection) of(x *hlo.Value) *hlo.Value {
	x = e.Slice(x, e.start, e.step, e.count)
	var starts []*hlo.Value
	index := make(hlo.IndexAttr, x.Rank())
	for axis, positions := range e.picks {
		if index[axis] = (hlo.Index{Start: hlo.None, Offset: e.resultAxes[axis]}); positions != nil {
			index[axis].Start, starts = len(starts), append(starts, positions)
		}
	}
	if len(starts) == 0 {
		return e.Reshape(x, e.shape)
	}
	return e.Gather(x, e.shape, index, starts...)
}

func (x Value) update(y any, index []any, add bool) Value {
	return graphOf[any](x, y).value(func(s *scope) *hlo.Value {
		both := s.tensors(x, y)
		e := s.selection(both[0].Shape, index)
		x, y := both[0], s.BroadcastTo(both[1], e.shape)
		starts, places, isBlock := make([]*hlo.Value, x.Rank()), make(hlo.IndexAttr, x.Rank()), true
		for axis, positions := range e.picks {
			starts[axis], places[axis] = s.Size(dtype.I64, e.start[axis]), hlo.Index{Start: axis, Offset: e.resultAxes[axis]}
			if positions != nil {
				starts[axis] = positions
			} else if e.step[axis] != dim.One {
				offsets := s.Mul(s.Iota(dtype.I64, e.shape, e.resultAxes[axis]), s.Size(dtype.I64, e.step[axis]))
				starts[axis], places[axis].Offset = s.Add(offsets, starts[axis]), hlo.None
			}
			isBlock = isBlock && starts[axis].Rank() == 0
		}
		switch {
		case !isBlock && add:
			return s.Scatter(x, y, places, s.Add, starts...)
		case !isBlock:
			return s.Scatter(x, y, places, nil, starts...)
		case add:
			y = s.Add(e.of(x), y)
		}
		dropped := slices.DeleteFunc(hlo.Range(x.Rank()), func(axis int) bool { return e.resultAxes[axis] != hlo.None })
		return s.Update(x, s.Unsqueeze(y, dropped...), starts...)
	})
}
