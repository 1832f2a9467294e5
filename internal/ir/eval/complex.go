package eval

import (
	"math"
	"math/cmplx"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func decodeComplex(t dtype.Type, x element) complex128 {
	if t == dtype.C64 {
		return complex(dtype.F32.Decode(x.bits), dtype.F32.Decode(x.bits>>32))
	}
	return complex(math.Float64frombits(x.bits), math.Float64frombits(x.high))
}

func encodeComplex(t dtype.Type, z complex128) element {
	if t == dtype.C64 {
		return element{bits: dtype.F32.Encode(real(z)) | dtype.F32.Encode(imag(z))<<32}
	}
	return element{math.Float64bits(real(z)), math.Float64bits(imag(z))}
}

var complexToRealOps = map[hlo.Op]func(complex128) float64{
	hlo.Abs:  cmplx.Abs,
	hlo.Real: func(z complex128) float64 { return real(z) },
	hlo.Imag: func(z complex128) float64 { return imag(z) },
}

var unaryComplexOps = map[hlo.Op]func(complex128) complex128{
	hlo.Neg:      func(z complex128) complex128 { return -z },
	hlo.Sign:     complexSign,
	hlo.Sqrt:     cmplx.Sqrt,
	hlo.Cbrt:     func(z complex128) complex128 { return cmplx.Rect(math.Cbrt(cmplx.Abs(z)), cmplx.Phase(z)/3) },
	hlo.Exp:      complexExp,
	hlo.Expm1:    complexExpm1,
	hlo.Log:      cmplx.Log,
	hlo.Log1p:    complexLog1p,
	hlo.Logistic: func(z complex128) complex128 { return 1 / (1 + complexExp(-z)) },
	hlo.Tanh:     complexTanh,
	hlo.Sin:      complexSin,
	hlo.Cos:      complexCos,
	hlo.Tan:      complexTan,
}

var binaryComplexOps = map[hlo.Op]func(z, w complex128) complex128{
	hlo.Add:   func(z, w complex128) complex128 { return z + w },
	hlo.Sub:   func(z, w complex128) complex128 { return z - w },
	hlo.Div:   func(z, w complex128) complex128 { return z / w },
	hlo.Pow:   complexPow,
	hlo.Atan2: complexAtan2,
	hlo.Max:   func(z, w complex128) complex128 { return choose(precedes(w, z), z, w) },
	hlo.Min:   func(z, w complex128) complex128 { return choose(precedes(z, w), z, w) },
}

var complexComparisons = map[hlo.Op]func(z, w complex128) bool{
	hlo.Eq: func(z, w complex128) bool { return z == w },
	hlo.Ne: func(z, w complex128) bool { return z != w },
	hlo.Lt: precedes,
	hlo.Le: func(z, w complex128) bool { return precedes(z, w) || z == w },
}

func complexOp(op hlo.Op, t dtype.Type) scalarFunc {
	part := t.Part()
	if f := complexToRealOps[op]; f != nil {
		return func(x, _ element) element { return element{bits: part.Encode(f(decodeComplex(t, x)))} }
	}
	if f := unaryComplexOps[op]; f != nil {
		return func(x, _ element) element { return encodeComplex(t, f(decodeComplex(t, x))) }
	}
	if op == hlo.Mul {
		return func(x, y element) element {
			return encodeComplex(t, complexMul(part, decodeComplex(t, x), decodeComplex(t, y)))
		}
	}
	if f := binaryComplexOps[op]; f != nil {
		return func(x, y element) element { return encodeComplex(t, f(decodeComplex(t, x), decodeComplex(t, y))) }
	}
	holds := complexComparisons[op]
	return func(x, y element) element { return truth(holds(decodeComplex(t, x), decodeComplex(t, y))) }
}

// precedes is the lexicographic order.
func precedes(z, w complex128) bool {
	return real(z) < real(w) || real(z) == real(w) && imag(z) < imag(w)
}

// choose returns z if it wins or has a NaN, and otherwise w.
func choose(wins bool, z, w complex128) complex128 {
	hasNaN := func(z complex128) bool { return math.IsNaN(real(z)) || math.IsNaN(imag(z)) }
	if hasNaN(z) || wins && !hasNaN(w) {
		return z
	}
	return w
}

// complexMul rounds each of the four products to a type.
func complexMul(t dtype.Type, z, w complex128) complex128 {
	times := func(x, y float64) float64 { return t.Decode(t.Encode(x * y)) }
	a, b, c, d := real(z), imag(z), real(w), imag(w)
	return complex(times(a, c)-times(b, d), times(a, d)+times(b, c))
}

func complexSign(z complex128) complex128 {
	if z == 0 {
		return z
	}
	r := cmplx.Abs(z)
	return complex(real(z)/r, imag(z)/r)
}

// stretch returns x × factor. A zero stays one, even if the factor has overflowed.
func stretch(x, factor float64) float64 {
	if x == 0 {
		return x * math.Copysign(1, factor)
	}
	return x * factor
}

func complexExp(z complex128) complex128 {
	x, y := real(z), imag(z)
	if x > 700 && !math.IsInf(x, 0) {
		half := math.Exp(x / 2) // a part may be finite where the magnitude is not
		return complex(math.Cos(y)*half*half, stretch(stretch(math.Sin(y), half), half))
	}
	return cmplx.Exp(z)
}

func complexSin(z complex128) complex128 {
	x, y := real(z), imag(z)
	return complex(stretch(math.Sin(x), math.Cosh(y)), stretch(math.Cos(x), math.Sinh(y)))
}

func complexCos(z complex128) complex128 {
	x, y := real(z), imag(z)
	return complex(stretch(math.Cos(x), math.Cosh(y)), stretch(-math.Sin(x), math.Sinh(y)))
}

func complexExpm1(z complex128) complex128 {
	x, y := real(z), imag(z)
	if math.Abs(x) > 1 || math.IsNaN(x) {
		return complexExp(z) - 1
	}
	half := math.Sin(y / 2)
	return complex(math.Expm1(x)*math.Cos(y)-2*half*half, math.Exp(x)*math.Sin(y))
}

func complexLog1p(z complex128) complex128 {
	x, y := real(z), imag(z)
	if math.Abs(x) < 0.5 && math.Abs(y) < 2 {
		return complex(math.Log1p(math.FMA(x, x, math.FMA(y, y, 2*x)))/2, math.Atan2(y, 1+x))
	}
	return cmplx.Log(complex(1+x, y))
}

// complexTanh divides sinh 2x + i sin 2y by cosh 2x + cos 2y, written as a sum of squares that cannot cancel.
func complexTanh(z complex128) complex128 {
	x, y := real(z), imag(z)
	if math.IsInf(x, 0) {
		return complex(math.Copysign(1, x), 0)
	}
	sin, cos := math.Sin(y), math.Cos(y)
	if math.Abs(x) > 40 {
		return complex(math.Copysign(1, x)+0*sin, 4*sin*cos*math.Exp(-2*math.Abs(x)))
	}
	sinh := math.Sinh(x)
	denominator := sinh*sinh + cos*cos
	return complex(sinh*math.Cosh(x)/denominator, sin*cos/denominator)
}

func complexTan(z complex128) complex128 {
	w := complexTanh(complex(-imag(z), real(z)))
	return complex(imag(w), -real(w))
}

func complexPow(z, w complex128) complex128 {
	switch {
	case w == 0:
		return 1
	case z == 0 && real(w) > 0:
		return 0
	}
	return complexExp(complexMul(dtype.F64, w, cmplx.Log(z)))
}

// complexAtan2 is -i log((x + iy) / sqrt(x² + y²)).
func complexAtan2(y, x complex128) complex128 {
	w := cmplx.Log(complex(real(x)-imag(y), imag(x)+real(y)) / cmplx.Sqrt(complexMul(dtype.F64, x, x)+complexMul(dtype.F64, y, y)))
	return complex(imag(w), -real(w))
}
