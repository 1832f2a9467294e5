package hlo

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/literal"
)

// SliceAttr says that element i of the result along an axis is element Start + i*Step of the argument.
// A step may be negative.
type SliceAttr struct{ Start, Step []dim.Expr }

// PadAttr says that element i of the argument along an axis is element Low + i*Step of the result, if that
// exists. Low may be negative, and Step is at least 1.
type PadAttr struct{ Low, Step []dim.Expr }

// WindowAttr slides a window along some axes. Each of those comes to count the window's positions, and one more
// axis for each, after all the others, runs within the window.
type WindowAttr []Slide

// A Slide says that element k of the window at position i is element i*Stride + k*Dilation along Axis.
type Slide struct {
	Axis             int
	Stride, Dilation int64
}

// IndexAttr maps each element of a Gather's result, or of a Scatter's updates, to an element of x: it has one
// entry for each axis of x. Starts are integer tensors of the result's rank, whose sizes are the result's or 1.
//
// A Gather clamps each start so that the whole window lies within x. A Scatter skips the updates that fall outside.
// Of those that meet in an element and replace it, the last in row-major order wins; those that combine do so in any order.
type IndexAttr []Index

// An Index is the sum of a start and an offset. Either may be None.
type Index struct {
	Start  int // which of the start arguments, from 0
	Offset int // the axis of the result, or of the updates, whose index is added
}

// None marks an absent part of an Index.
const None = -1

// DotAttr labels each axis of the arguments, as einsum does. A label below the result's rank is that axis of the
// result. Any other is on both sides and is summed over. No argument has a label twice.
//
// The arguments keep their own element type, which is converted to the result's before it is multiplied.
type DotAttr struct {
	Left, Right []int
	// Narrow is a type that a machine may round both factors to first, as tensor cores need, or zero for none. With I8, a
	// machine may quantise the activations in blocks, if the weights are quantised so.
	Narrow dtype.Type
	// Headroom says that the factors are integers, and that any element of one plus any of the other fits their type.
	Headroom bool
	// Magnitude, unless it is 0, bounds the elements of a factor of I16 whose other factor is bytes.
	Magnitude int64
	// FewRows says that a product for an instruction that saturates will often be called with too few rows to fill a vector.
	FewRows bool
	// Blocked says that the result's last axis counts blocks of a longer depth. Its one user scales each block, and sums them.
	Blocked bool
	// Remark tells the user why the product has wider arithmetic than they may expect.
	Remark string
}

func (a DotAttr) String() string {
	text := fmt.Sprint(a.Left, a.Right)
	if a.Narrow != dtype.Invalid {
		text += " narrow " + a.Narrow.String()
	}
	if a.Headroom {
		text += " headroom"
	}
	if a.Magnitude != 0 {
		text += fmt.Sprint(" magnitude ", a.Magnitude)
	}
	if a.FewRows {
		text += " few rows"
	}
	if a.Blocked {
		text += " blocked"
	}
	if a.Remark != "" {
		text += fmt.Sprintf(" %q", a.Remark)
	}
	return "{" + text + "}"
}

// Labels returns Left for side 0, and Right for side 1.
func (a DotAttr) Labels(side int) []int { return [][]int{a.Left, a.Right}[side] }

// Sizes returns the size of each label.
func (a DotAttr) Sizes(left, right dim.Shape) dim.Shape {
	sizes := make(dim.Shape, slices.Max(slices.Concat(a.Left, a.Right, []int{-1}))+1)
	for axis, label := range a.Right {
		sizes[label] = right[axis]
	}
	for axis, label := range a.Left {
		sizes[label] = left[axis]
	}
	return sizes
}

// DepthAxes lists the axes of one of a Dot's arguments that are summed over.
func (v *Value) DepthAxes(side int) []int {
	labels := v.Attr.(DotAttr).Labels(side)
	return slices.DeleteFunc(Range(len(labels)), func(axis int) bool { return labels[axis] < v.Rank() })
}

// Channels lists those of DepthAxes that are longer than 1 and have no part in a window.
func (v *Value) Channels(side int) []int {
	x := v.Args[side]
	return slices.DeleteFunc(v.DepthAxes(side), func(axis int) bool {
		slides, _ := x.Attr.(WindowAttr)
		return x.Shape[axis] == dim.One || axis >= x.Rank()-len(slides) || slices.ContainsFunc(slides, func(s Slide) bool { return s.Axis == axis })
	})
}

// OwnAxes lists the axes of one of a Dot's arguments that the other lacks: the rows or the columns of the result.
func (v *Value) OwnAxes(side int) []int {
	attr := v.Attr.(DotAttr)
	return slices.DeleteFunc(Range(v.Args[side].Rank()), func(axis int) bool { return slices.Contains(attr.Labels(1-side), attr.Labels(side)[axis]) })
}

// IsDepthwise reports whether the weights on the given side of a Dot have a single column, as those of each group of a
// depthwise convolution do. No instruction for matrices helps with such a product.
func (v *Value) IsDepthwise(side int) bool {
	return v.Args[side].Shape.Pick(v.OwnAxes(side)).Count() == dim.One
}

// TransformAttr multiplies along an axis by a small constant matrix, as the transforms of Winograd's convolution do. Its zeros
// leave terms out. The result is F32, or with a matrix of integers an integer type that wraps around. It holds the argument's type.
type TransformAttr struct {
	Axis int
	Rows [][]float64
}

// ReduceAttr combines the elements along Axes, which ascend, in any order, starting from Identity.
type ReduceAttr struct {
	Combine Op
	Axes    []int
}

// Identity returns the scalar that an Associative op leaves any other unchanged by.
func Identity(op Op, t dtype.Type) *literal.Tensor {
	x := literal.New(t)
	extreme := func(sign int) {
		if x.SetFloat(0, math.Inf(sign)); t == dtype.Bool && sign < 0 {
			x.SetInt(0, 0)
		} else if t == dtype.F8E8M0FNU && sign < 0 {
			x.SetBits(0, 0) // it has no negative values
		} else if math.IsNaN(x.Float(0)) {
			x.SetFloat(0, float64(sign)*t.MaxFloat())
		}
	}
	switch op {
	case Mul:
		x.SetInt(0, 1)
	case And:
		x.SetInt(0, -1)
	case Max:
		extreme(-1)
	case Min:
		extreme(+1)
	}
	return x
}

// Range returns 0, 1, ... n-1.
func Range(n int) []int {
	axes := make([]int, n)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// Others returns the axes below rank that are not listed.
func Others(rank int, axes []int) []int {
	return slices.DeleteFunc(Range(rank), func(axis int) bool { return slices.Contains(axes, axis) })
}

// Inverse returns the permutation that undoes the given one.
func Inverse(permutation []int) []int {
	inverse := make([]int, len(permutation))
	for i, p := range permutation {
		inverse[p] = i
	}
	return inverse
}

// Pick returns the items at the given positions.
func Pick[T any](items []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, p := range positions {
		picked[i] = items[p]
	}
	return picked
}
