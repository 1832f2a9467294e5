package dim

import (
	"slices"
	"strings"
)

// Shape is the size of each axis of a tensor.
type Shape []Expr

// Static returns the shape with the given sizes.
func Static(sizes ...int) Shape {
	shape := make(Shape, len(sizes))
	for i, n := range sizes {
		shape[i] = Const(n)
	}
	return shape
}

// Ints returns the sizes, if all are constant.
func (s Shape) Ints() ([]int, bool) {
	sizes := make([]int, len(s))
	for i, e := range s {
		n, ok := e.Value()
		if !ok {
			return nil, false
		}
		sizes[i] = int(n)
	}
	return sizes, true
}

// Count is the number of elements.
func (s Shape) Count() Expr { return Product(s...) }

// Equal reports whether the shapes are the same expressions.
func (s Shape) Equal(t Shape) bool { return slices.Equal(s, t) }

// With returns a copy of s that has another size along one axis.
func (s Shape) With(axis int, size Expr) Shape {
	t := slices.Clone(s)
	t[axis] = size
	return t
}

// Pick returns the sizes of the given axes, in their order.
func (s Shape) Pick(axes []int) Shape {
	t := make(Shape, len(axes))
	for i, axis := range axes {
		t[i] = s[axis]
	}
	return t
}

// Drop returns the sizes of all but the given axes.
func (s Shape) Drop(axes []int) Shape {
	t := Shape{}
	for axis, size := range s {
		if !slices.Contains(axes, axis) {
			t = append(t, size)
		}
	}
	return t
}

func (s Shape) String() string {
	sizes := make([]string, len(s))
	for i, e := range s {
		sizes[i] = e.String()
	}
	return "[" + strings.Join(sizes, ", ") + "]"
}

// Flatten returns the row-major position of an index into s.
func (s Shape) Flatten(index []Expr) Expr {
	position := Zero
	for axis, size := range s {
		position = position.Mul(size).Add(index[axis])
	}
	return position
}

// Unflatten returns the index into s of a row-major position.
func (s Shape) Unflatten(position Expr) []Expr {
	index := make([]Expr, len(s))
	first := slices.IndexFunc(s, func(size Expr) bool { return size != One })
	if first < 0 {
		return index
	}
	for axis := len(s) - 1; axis > first; axis-- {
		rest := position.Div(s[axis])
		index[axis], position = position.Sub(rest.Mul(s[axis])), rest
	}
	index[first] = position
	return index
}
