package stablehlo

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A matrix is a batch of matrices. A row, a column or one element of each is a matrix too, with sizes of 1.
type matrix struct {
	term
	n             *node
	rows, columns int // the last two axes
}

// matrix returns an operand in the type to compute in.
func (n *node) matrix(operand int) matrix {
	x := n.args[operand]
	n.require(x.Rank() >= 2 && x.DType.Is(dtype.Inexact), "takes matrices of floats or complex numbers, not %v", x.Type)
	return matrix{n.term(x).widened(), n, x.Rank() - 2, x.Rank() - 1}
}

// like returns x, which has m's rank, as a matrix.
func (m matrix) like(x term) matrix {
	m.term = x
	return m
}

func (m matrix) zeros() []*hlo.Value { return []*hlo.Value{m.n.Fill(m.constant(0).Value, m.Shape)} }

func (m matrix) transposed() matrix {
	return m.like(m.n.term(m.n.Transpose(m.Value, append(hlo.Range(m.rows), m.columns, m.rows)...)))
}

func (m matrix) reversed(axes ...int) matrix { return m.like(m.n.term(m.n.Reverse(m.Value, axes...))) }

// indices gives each element its position along an axis.
func (m matrix) indices(axis int) term { return m.n.term(m.n.Iota(dtype.I64, m.Shape, axis)) }

// spread repeats a row, a column or an element to m's shape.
func (m matrix) spread(x term) term { return m.n.term(m.n.BroadcastTo(x.Value, m.Shape)) }

// reduce combines the rows of x, which has m's shape, into one.
func (m matrix) reduce(op hlo.Op, x term) term {
	return m.n.term(m.n.Reshape(m.n.Reduce(op, x.Value, m.rows), m.Shape.With(m.rows, dim.One)))
}

func (m matrix) starts(axis int, i *hlo.Value) []*hlo.Value {
	starts := each(m.Shape, func(dim.Expr) *hlo.Value { return m.n.Int(dtype.I64, 0) })
	starts[axis] = i
	return starts
}

// line returns row or column i.
func (m matrix) line(axis int, i *hlo.Value) matrix {
	return m.like(m.n.term(m.n.DynamicSlice(m.Value, m.Shape.With(axis, dim.One), m.starts(axis, i)...)))
}

// withLine replaces row or column i.
func (m matrix) withLine(axis int, i *hlo.Value, line term) *hlo.Value {
	return m.n.Update(m.Value, line.Value, m.starts(axis, i)...)
}

func (m matrix) product(right matrix) term {
	inner := m.Rank()
	return m.n.term(m.n.Dot(m.DType, m.Rank(), m.Value, append(hlo.Range(m.rows), m.rows, inner), right.Value, append(hlo.Range(m.rows), inner, m.columns)))
}

// firstOnDiagonal returns, for each matrix, the first place on the diagonal where a condition holds, counting from 1, or 0.
func (m matrix) firstOnDiagonal(condition term) *hlo.Value {
	row := m.indices(m.rows)
	places := condition.and(row.equals(m.indices(m.columns))).apply(hlo.Not).choose(math.MaxInt32, row.plus(1).convert(dtype.I32))
	first := m.n.term(m.n.Reduce(hlo.Min, places.Value, m.rows, m.columns))
	return first.equals(math.MaxInt32).choose(0, first).Value
}
