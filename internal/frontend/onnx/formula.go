package onnx

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// This file is the vocabulary that operators are written in. Unlike the Builder's, its arithmetic broadcasts as
// NumPy's does.

func (im *importer) add(x, y *tensor) *tensor { return im.Apply(hlo.Add, x, y) }
func (im *importer) sub(x, y *tensor) *tensor { return im.Apply(hlo.Sub, x, y) }
func (im *importer) mul(x, y *tensor) *tensor { return im.Apply(hlo.Mul, x, y) }
func (im *importer) div(x, y *tensor) *tensor { return im.Apply(hlo.Div, x, y) }
func (im *importer) max(x, y *tensor) *tensor { return im.Apply(hlo.Max, x, y) }
func (im *importer) min(x, y *tensor) *tensor { return im.Apply(hlo.Min, x, y) }
func (im *importer) and(x, y *tensor) *tensor { return im.Apply(hlo.And, x, y) }
func (im *importer) or(x, y *tensor) *tensor  { return im.Apply(hlo.Or, x, y) }
func (im *importer) eq(x, y *tensor) *tensor  { return im.Apply(hlo.Eq, x, y) }
func (im *importer) ne(x, y *tensor) *tensor  { return im.Apply(hlo.Ne, x, y) }
func (im *importer) lt(x, y *tensor) *tensor  { return im.Apply(hlo.Lt, x, y) }
func (im *importer) le(x, y *tensor) *tensor  { return im.Apply(hlo.Le, x, y) }

func (im *importer) where(condition, yes, no *tensor) *tensor {
	return im.Apply(hlo.Select, condition, yes, no)
}

func (im *importer) clamp(x, lo, hi *tensor) *tensor { return im.min(im.max(x, lo), hi) }

// like returns a scalar of x's element type.
func (im *importer) like(x *tensor, number float64) *tensor { return im.Float(x.DType, number) }

func (im *importer) index(number int64) *tensor { return im.Int(dtype.I64, number) }

func (im *importer) boolean(truth bool) *tensor {
	if truth {
		return im.Int(dtype.Bool, 1)
	}
	return im.Int(dtype.Bool, 0)
}

func (im *importer) plus(x *tensor, number float64) *tensor {
	if number == 0 {
		return x
	}
	return im.Add(x, im.like(x, number))
}

func (im *importer) times(x *tensor, number float64) *tensor {
	if number == 1 {
		return x
	}
	return im.Mul(x, im.like(x, number))
}

// plusAny adds a tensor that may be nil.
func (im *importer) plusAny(x, y *tensor) *tensor {
	if y == nil {
		return x
	}
	return im.add(x, y)
}

func (im *importer) square(x *tensor) *tensor     { return im.Mul(x, x) }
func (im *importer) reciprocal(x *tensor) *tensor { return im.Div(im.like(x, 1), x) }
func (im *importer) oneMinus(x *tensor) *tensor   { return im.Sub(im.like(x, 1), x) }
func (im *importer) negative(x *tensor) *tensor   { return im.lt(x, im.like(x, 0)) }
func (im *importer) isNaN(x *tensor) *tensor      { return im.ne(x, x) }

// orZero returns x where a condition holds, and 0 elsewhere.
func (im *importer) orZero(condition, x *tensor) *tensor {
	return im.where(condition, x, im.like(x, 0))
}

func (im *importer) zeros(t dtype.Type, shape dim.Shape) *tensor { return im.Fill(im.Int(t, 0), shape) }

// arange returns the vector 0, 1, ... count-1.
func (im *importer) arange(t dtype.Type, count dim.Expr) *tensor {
	return im.Iota(t, dim.Shape{count}, 0)
}

// sizeVector returns expressions as an I64 vector.
func (im *importer) sizeVector(sizes []dim.Expr) *tensor {
	return im.Sizes(dtype.I64, sizes, len(sizes))
}

func (im *importer) reshape(x *tensor, sizes ...dim.Expr) *tensor { return im.Reshape(x, sizes) }

func (im *importer) flatten(x *tensor) *tensor { return im.reshape(x, x.Shape.Count()) }

// splitAxis replaces an axis by several.
func (im *importer) splitAxis(x *tensor, axis int, sizes ...dim.Expr) *tensor {
	return im.Reshape(x, slices.Concat(x.Shape[:axis], sizes, x.Shape[axis+1:]))
}

// mergeAxes replaces the axes from first to last by one.
func (im *importer) mergeAxes(x *tensor, first, last int) *tensor {
	return im.Reshape(x, slices.Concat(x.Shape[:first], dim.Shape{x.Shape[first : last+1].Count()}, x.Shape[last+1:]))
}

func (im *importer) moveAxis(x *tensor, from, to int) *tensor {
	return im.Transpose(x, slices.Insert(hlo.Others(x.Rank(), []int{from}), to, from)...)
}

// along lays a vector along one axis of a tensor of the given rank, ready to broadcast.
func (im *importer) along(vector *tensor, axis, rank int) *tensor {
	return im.Reshape(vector, ones(rank).With(axis, vector.Shape.Count()))
}

// spread broadcasts a vector along one axis of x.
func (im *importer) spread(vector, x *tensor, axis int) *tensor {
	return im.Broadcast(im.flatten(vector), x.Shape, []int{axis})
}

// at returns the slice of x at one position of an axis, without that axis.
func (im *importer) at(x *tensor, axis, position int) *tensor {
	return im.Squeeze(im.SliceAxis(x, axis, dim.Const(position), dim.One), axis)
}

// part returns one of some equal parts of an axis.
func (im *importer) part(x *tensor, axis, which, parts int) *tensor {
	size := x.Shape[axis].Div(dim.Const(parts))
	return im.SliceAxis(x, axis, size.Times(int64(which)), size)
}

func ones(rank int) dim.Shape { return slices.Repeat(dim.Shape{dim.One}, rank) }

// span returns from, from+1, ... to-1.
func span(from, to int) []int { return hlo.Range(to)[from:] }
