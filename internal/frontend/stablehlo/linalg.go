package stablehlo

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/compose"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func linalgRules() table {
	t := table{
		"fft": single(1, fft),
		"cholesky": single(1, func(n *node) *hlo.Value {
			return n.matrix(0).cholesky(n.attrs().flag("lower")).narrowed(n.args[0].DType).Value
		}),
		"triangular_solve": single(2, func(n *node) *hlo.Value {
			a := n.attrs()
			transpose := a.choice("transpose_a", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT")
			return n.solve(a.flag("left_side"), a.flag("lower"), a.flag("unit_diagonal"), transpose != "NO_TRANSPOSE", transpose == "ADJOINT")
		}),
	}
	for _, precision := range "sdcz" {
		prefix := "@lapack_" + string(precision)
		t[prefix+"potrf_ffi"], t[prefix+"trsm_ffi"], t[prefix+"getrf_ffi"] = several(1, potrf), single(variadic, trsm), several(1, getrf)
	}
	return t
}

func fft(n *node) *hlo.Value {
	x, lengths := n.term(n.args[0]), n.attrs().integers("fft_length")
	kind := n.attrs().choice("fft_type", "FFT", "IFFT", "RFFT", "IRFFT")
	n.require(0 < len(lengths) && len(lengths) <= x.Rank(), "cannot transform %d axes of %v", len(lengths), x.Type)
	n.require(x.isComplex() != (kind == "RFFT"), "%s is not defined on %v", kind, x.DType)
	axes, last := hlo.Range(x.Rank())[x.Rank()-len(lengths):], x.Rank()-1
	re, im := x.real().Value, x.imag().Value
	if kind == "RFFT" {
		re, im = compose.RealFFT(n.Builder, re, last)
	}
	for _, axis := range slices.Backward(axes) {
		if axis != last || kind == "FFT" || kind == "IFFT" {
			re, im = compose.FFT(n.Builder, re, im, axis, kind[0] == 'I')
		}
	}
	if kind == "IRFFT" {
		return compose.InverseRealFFT(n.Builder, re, im, last, dim.Const(lengths[len(lengths)-1]))
	}
	return n.Map(hlo.Complex, re, im)
}

// letter reads one of LAPACK's options, which JAX writes as the code of a letter.
func (n *node) letter(name string) int64 {
	return n.attrs().fields("mhlo.backend_config").integer(name)
}

// potrf is LAPACK's Cholesky factorisation. Its second result is 0, or the order of the first minor that is not positive.
func potrf(n *node) []*hlo.Value {
	factor := n.matrix(0).cholesky(n.letter("uplo") == 'L')
	return []*hlo.Value{factor.Value, factor.firstOnDiagonal(factor.real().isNaN())}
}

// trsm is LAPACK's triangular solution. Older exports add a factor for the result.
func trsm(n *node) *hlo.Value {
	n.require(len(n.args) == 2 || len(n.args) == 3, "takes 2 or 3 operands, not %d", len(n.args))
	x := n.solve(n.letter("side") == 'L', n.letter("uplo") == 'L', n.letter("diag") == 'U', n.letter("trans_x") != 'N', n.letter("trans_x") == 'C')
	if len(n.args) == 3 {
		return n.Mul(x, n.args[2])
	}
	return x
}

// getrf is LAPACK's LU factorisation. It also gives the row that each step swapped in, and the first pivot that is
// zero; both count from 1.
func getrf(n *node) []*hlo.Value {
	a := n.matrix(0)
	steps := dim.Min(a.Shape[a.rows], a.Shape[a.columns])
	pivots := n.Fill(n.Int(dtype.I32, 0), a.Shape.With(a.rows, steps).With(a.columns, dim.One))
	results := n.repeat(steps, []*hlo.Value{a.Value, pivots}, func(step *hlo.Value, carried []*hlo.Value) []*hlo.Value {
		lu, k := a.like(n.term(carried[0])), n.term(step)
		column := lu.line(lu.columns, step)
		row := column.indices(lu.rows)
		size := row.below(k).choose(-1, column.real().abs().plus(column.imag().abs()))
		best := size.equals(column.spread(column.reduce(hlo.Max, size))).or(size.isNaN())
		pivot := column.reduce(hlo.Min, best.apply(hlo.Select, row, n.term(n.Size(dtype.I64, a.Shape[a.rows]))))
		swapped := row.equals(k).choose(column.spread(pivot), row.equals(column.spread(pivot)).choose(k, row))
		lu = a.like(n.term(n.Gather(lu.Value, lu.Shape, hlo.Along(lu.Rank(), lu.rows), swapped.Value)))

		column = lu.line(lu.columns, step)
		diagonal := column.spread(column.line(lu.rows, step).term)
		factors := lu.spread(diagonal.equals(0).choose(column.term, column.over(diagonal)))
		eliminated := lu.minus(factors.times(lu.spread(lu.line(lu.rows, step).term)))
		j := lu.indices(lu.columns)
		next := lu.indices(lu.rows).above(k).and(j.atLeast(k)).choose(j.equals(k).choose(factors, eliminated), lu.term)
		return []*hlo.Value{next.Value, a.like(n.term(carried[1])).withLine(a.rows, step, pivot.plus(1).convert(dtype.I32))}
	})
	lu := a.like(n.term(results[0]))
	return []*hlo.Value{lu.Value, n.Reshape(results[1], results[1].Shape[:a.columns]), lu.firstOnDiagonal(lu.equals(0))}
}

// solve returns the X for which op(A)·X, or X·op(A), is B. It brings every case to forward substitution.
func (n *node) solve(left, lower, unit, transpose, conjugate bool) *hlo.Value {
	a, b := n.matrix(0), n.matrix(1)
	if conjugate {
		a = a.like(a.conj())
	}
	if transpose == left {
		a, lower = a.transposed(), !lower
	}
	if !left {
		b = b.transposed()
	}
	a = a.like(n.term(n.Conform(a.Value, b.Shape.With(b.columns, b.Shape[b.rows]))))
	if !lower {
		a, b = a.reversed(a.rows, a.columns), b.reversed(b.rows)
	}
	x := b.like(n.term(n.repeat(b.Shape[b.rows], b.zeros(), func(i *hlo.Value, carried []*hlo.Value) []*hlo.Value {
		x, row := b.like(n.term(carried[0])), a.line(a.rows, i)
		before := row.like(row.indices(a.columns).atLeast(n.term(i)).choose(0, row.term))
		rest := b.like(b.line(b.rows, i).minus(before.product(x)))
		if !unit {
			rest = rest.like(rest.over(rest.spread(row.line(a.columns, i).term)))
		}
		return []*hlo.Value{x.withLine(b.rows, i, rest.term)}
	})[0]))
	if !lower {
		x = x.reversed(x.rows)
	}
	if !left {
		x = x.transposed()
	}
	return x.narrowed(n.args[1].DType).Value
}

// cholesky makes one column of the factor in each step. It reads one triangle of a, and leaves zeros in the other.
// A matrix that is not positive definite gives NaN.
func (a matrix) cholesky(lower bool) matrix {
	n := a.n
	if !lower {
		// The transpose is the conjugate, whose lower factor is the transpose of the upper one.
		return a.transposed().cholesky(true).transposed()
	}
	a = a.like(n.term(n.Conform(a.Value, a.Shape.With(a.columns, a.Shape[a.rows]))))
	return a.like(n.term(n.repeat(a.Shape[a.rows], a.zeros(), func(j *hlo.Value, carried []*hlo.Value) []*hlo.Value {
		factor := a.like(n.term(carried[0]))
		known := factor.product(a.like(factor.line(a.rows, j).conj()).transposed())
		column := a.like(a.line(a.columns, j).minus(known))
		root := column.spread(column.line(a.rows, j).real().sqrt())
		scaled := column.real().over(root)
		if a.isComplex() {
			scaled = scaled.apply(hlo.Complex, column.indices(a.rows).equals(n.term(j)).choose(0, column.imag().over(root)))
		}
		return []*hlo.Value{factor.withLine(a.columns, j, column.indices(a.rows).below(n.term(j)).choose(0, scaled))}
	})[0]))
}
