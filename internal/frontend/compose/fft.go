package compose

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

const (
	// maxRadix is the longest transform that is always one matrix product. Products of this size run so near
	// the machine's peak that smaller butterflies, with their extra passes over memory, would lose.
	maxRadix = 32
	// maxPrime is the longest transform without a factor that is a matrix product, and not a convolution.
	maxPrime = 256
)

// FFT returns the discrete Fourier transform of re + i·im along an axis. A nil im is zero. The inverse is
// divided by the length. It takes O(n log n) operations for a fixed length n, and O(n²) for a symbolic one.
func FFT(b *hlo.Builder, re, im *hlo.Value, axis int, inverse bool) (*hlo.Value, *hlo.Value) {
	t := re.DType
	if !t.Is(dtype.Float) || axis < 0 || axis >= re.Rank() {
		b.Failf("cannot take a Fourier transform along axis %d of %v", axis, re.Type)
	}
	f := fourier{b, working(t)}
	order := append(hlo.Others(re.Rank(), []int{axis}), axis)
	z := signal{re, im}.each(func(x *hlo.Value) *hlo.Value { return b.Transpose(b.Convert(b.Conform(x, re.Shape), f.t), order...) })
	if inverse {
		z = f.inverse(z)
	} else {
		z = f.forward(z)
	}
	z = f.dense(z).each(func(x *hlo.Value) *hlo.Value { return b.Convert(b.Transpose(x, hlo.Inverse(order)...), t) })
	return z.re, z.im
}

// RealFFT returns the first n/2+1 terms of the transform of n real numbers. The rest are their conjugates.
func RealFFT(b *hlo.Builder, x *hlo.Value, axis int) (re, im *hlo.Value) {
	re, im = FFT(b, x, nil, axis, false)
	n := x.Shape[axis]
	kept := dim.Min(n, n.Div(dim.Const(2)).Plus(1))
	return b.SliceAxis(re, axis, dim.Zero, kept), b.SliceAxis(im, axis, dim.Zero, kept)
}

// InverseRealFFT returns the n real numbers whose RealFFT is re + i·im.
func InverseRealFFT(b *hlo.Builder, re, im *hlo.Value, axis int, n dim.Expr) *hlo.Value {
	kept := dim.Min(n, n.Div(dim.Const(2)).Plus(1))
	complete := func(half, conjugate *hlo.Value) *hlo.Value {
		mirror := b.Reverse(b.SliceAxis(conjugate, axis, dim.One, n.Sub(kept)), axis)
		return b.Concat(axis, b.SliceAxis(half, axis, dim.Zero, kept), mirror)
	}
	x, _ := FFT(b, complete(re, re), complete(im, b.Map(hlo.Neg, im)), axis, true)
	return x
}

// working returns the type in which to compute a result of float type t.
func working(t dtype.Type) dtype.Type {
	if t.IsNarrowFloat() {
		return dtype.F32
	}
	return t
}

// A signal is a complex tensor in two parts. A nil im is zero.
type signal struct{ re, im *hlo.Value }

func (z signal) each(f func(*hlo.Value) *hlo.Value) signal {
	if z.im == nil {
		return signal{re: f(z.re)}
	}
	return signal{f(z.re), f(z.im)}
}

// fourier transforms signals of type t along their last axis.
type fourier struct {
	*hlo.Builder
	t dtype.Type
}

func (f fourier) dense(z signal) signal {
	if z.im == nil {
		z.im = f.Fill(f.Float(f.t, 0), z.re.Shape)
	}
	return z
}

// inverse uses the fact that swapping the parts, before and after, reverses a transform's direction.
func (f fourier) inverse(z signal) signal {
	z = f.dense(z)
	z = f.dense(f.forward(signal{z.im, z.re}))
	n := f.Size(f.t, z.re.Shape[z.re.Rank()-1])
	return signal{z.im, z.re}.each(func(x *hlo.Value) *hlo.Value { return f.Div(x, n) })
}

func (f fourier) forward(z signal) signal {
	last := z.re.Rank() - 1
	length := z.re.Shape[last]
	n, fixed := length.Value()
	switch {
	case !fixed:
		return f.contract(z, last, f.computedRoots(length))
	case n <= 1 || z.re.Shape.Count() == dim.Zero:
		return z
	case n > 1<<30:
		f.Failf("a Fourier transform of length %d is too long", n)
	}
	switch p := radix(int(n)); {
	case p < int(n):
		return f.split(z, p, int(n)/p)
	case n > maxPrime:
		return f.chirp(z, p)
	default:
		return f.contract(z, last, f.roots(p, p, p))
	}
}

// radix returns the greatest factor of n up to maxRadix, or else its least prime factor.
func radix(n int) int {
	for p := min(n, maxRadix); p > 1; p-- {
		if n%p == 0 {
			return p
		}
	}
	for p := maxRadix + 1; p*p <= n; p++ {
		if n%p == 0 {
			return p
		}
	}
	return n
}

// split is Cooley and Tukey's step: it takes a transform of length p·q as transforms of lengths p and q.
func (f fourier) split(z signal, p, q int) signal {
	shape := z.re.Shape
	last := len(shape) - 1
	swap := func(x *hlo.Value) *hlo.Value { return f.Transpose(x, append(hlo.Range(last), last+1, last)...) }
	z = z.each(func(x *hlo.Value) *hlo.Value { return f.Reshape(x, slices.Concat(shape[:last], dim.Static(p, q))) })
	if p <= maxPrime {
		z = f.contract(z, last, f.roots(p, p, p))
	} else {
		z = f.forward(z.each(swap)).each(swap)
	}
	z = f.forward(f.times(z, f.roots(p, q, p*q)))
	return z.each(func(x *hlo.Value) *hlo.Value { return f.Reshape(swap(x), shape) })
}

// chirp is Bluestein's method: a transform of any length n is a convolution, which may be padded to a power of two.
func (f fourier) chirp(z signal, n int) signal {
	last, padded := z.re.Rank()-1, 1<<bits.Len(uint(2*n-2))
	square := func(k int) int { return int(int64(k) * int64(k) % int64(2*n)) }
	chirp := f.table(2*n, square, n)
	// Only the lags below n matter, so the filter may hold anything between them.
	filter := f.table(2*n, func(k int) int { return 2*n - square(min(k, padded-k)) }, padded)
	z = f.times(z, chirp).each(func(x *hlo.Value) *hlo.Value {
		none := make(dim.Shape, last+1)
		return f.Pad(x, f.Float(f.t, 0), none, none.With(last, dim.Const(padded-n)), nil)
	})
	z = f.inverse(f.times(f.forward(z), f.forward(filter)))
	return f.times(z.each(func(x *hlo.Value) *hlo.Value { return f.SliceAxis(x, last, dim.Zero, dim.Const(n)) }), chirp)
}

// contract multiplies one axis of z by a square matrix.
func (f fourier) contract(z signal, axis int, matrix signal) signal {
	rank := z.re.Rank()
	labels := hlo.Range(rank)
	labels[axis] = rank
	return f.product(z, matrix, func(x, w *hlo.Value) *hlo.Value { return f.Dot(f.t, rank, x, labels, w, []int{rank, axis}) })
}

// times multiplies z by w, which has its last axes.
func (f fourier) times(z, w signal) signal {
	return f.product(z, w, func(x, y *hlo.Value) *hlo.Value { return f.Mul(x, f.BroadcastTo(y, x.Shape)) })
}

func (f fourier) product(z, w signal, mul func(x, y *hlo.Value) *hlo.Value) signal {
	re, im := mul(z.re, w.re), mul(z.re, w.im)
	if z.im == nil {
		return signal{re, im}
	}
	return signal{f.Sub(re, mul(z.im, w.im)), f.Add(im, mul(z.im, w.re))}
}

// roots returns the matrix of exp(-2πi·row·column/n).
func (f fourier) roots(rows, columns, n int) signal {
	return f.table(n, func(i int) int { return i / columns * (i % columns) }, rows, columns)
}

// table returns the constant whose element i is exp(-2πi·power(i)/n).
func (f fourier) table(n int, power func(i int) int, shape ...int) signal {
	re, im := literal.New(f.t, shape...), literal.New(f.t, shape...)
	for i := range re.Len() {
		sin, cos := turn(int64(power(i)), int64(n))
		re.SetFloat(i, cos)
		im.SetFloat(i, -sin)
	}
	return signal{f.Const(re), f.Const(im)}
}

// turn returns the sine and cosine of k/n of a full turn. It takes out whole quarters as integers, so that
// the results there are exact.
func turn(k, n int64) (sin, cos float64) {
	quarters := (8*k + n) / (2 * n)
	sin, cos = math.Sincos(math.Pi / 2 * float64(4*k-quarters*n) / float64(n))
	for range quarters % 4 {
		sin, cos = cos, -sin
	}
	return sin, cos
}

// computedRoots is the square matrix of roots for a length that only the running program knows.
func (f fourier) computedRoots(n dim.Expr) signal {
	shape := dim.Shape{n, n}
	power := f.Map(hlo.Rem, f.Mul(f.Iota(dtype.I64, shape, 0), f.Iota(dtype.I64, shape, 1)), f.Size(dtype.I64, n))
	angle := f.Mul(f.Convert(power, f.t), f.Div(f.Float(f.t, -2*math.Pi), f.Size(f.t, n)))
	return signal{f.Map(hlo.Cos, angle), f.Map(hlo.Sin, angle)}
}
