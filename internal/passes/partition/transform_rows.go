package partition

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// Winograd's matrices evaluate polynomials at pairs of points x and -x. Two rows then differ only in the signs of their odd
// columns, or two columns only in signs. The rows are written so that they have those parts in common, which saves a quarter
// of the arithmetic.

// transformRow returns one row of a matrix times a vector, in type t.
func transformRow(b *formula.Builder, t dtype.Type, matrix [][]float64, r int, vector []*formula.Node) *formula.Node {
	row, terms := slices.Clone(matrix[r]), make([]*formula.Node, len(vector))
	for j, x := range vector {
		terms[j] = b.Convert(t, x)
	}
	even, odd, mirrored := slices.Clone(row), make([]float64, len(row)), slices.Clone(row)
	for j := 1; j < len(row); j += 2 {
		even[j], odd[j], mirrored[j] = 0, row[j], -row[j]
	}
	if scale := commonFactor(odd, t); scale != 0 && slices.ContainsFunc(matrix, func(other []float64) bool { return slices.Equal(other, mirrored) }) {
		for j := range odd {
			odd[j] /= scale
		}
		return combination(b, t, []float64{1, scale}, []*formula.Node{combination(b, t, even, terms), combination(b, t, odd, terms)})
	}
	for j := 1; j < len(row); j++ {
		if slices.ContainsFunc(matrix, func(other []float64) bool { return math.Abs(other[j]) != math.Abs(other[j-1]) }) || row[j-1] == 0 {
			continue
		}
		terms[j-1], row[j] = combination(b, t, []float64{1, row[j] / row[j-1]}, terms[j-1:]), 0
	}
	return combination(b, t, row, terms)
}

// commonFactor returns the last element that is not zero, if it divides the others in type t, and otherwise its sign. It is 0 if all are.
func commonFactor(row []float64, t dtype.Type) float64 {
	for _, last := range slices.Backward(row) {
		switch {
		case last == 0:
		case t.Is(dtype.Integer) && slices.ContainsFunc(row, func(x float64) bool { return math.Mod(x, last) != 0 }):
			return math.Copysign(1, last)
		default:
			return last
		}
	}
	return 0
}

// combination sums factors times terms, starting from a term that needs no multiplying.
func combination(b *formula.Builder, t dtype.Type, factors []float64, terms []*formula.Node) *formula.Node {
	var sum *formula.Node
	first := max(slices.Index(factors, 1), 0)
	for i := range factors {
		factor, term := factors[(first+i)%len(factors)], terms[(first+i)%len(factors)]
		op := hlo.Add
		switch {
		case factor == 0:
			continue
		case factor == -1 && sum != nil:
			op = hlo.Sub
		case factor != 1:
			term = b.Apply(hlo.Mul, t, term, b.Const(literal.Floats(t, []float64{factor})))
		}
		if sum == nil {
			sum = term
		} else {
			sum = b.Apply(op, t, sum, term)
		}
	}
	if sum == nil {
		return b.Int(t, 0)
	}
	return sum
}
