package dtype

import "math"

// FloatFormat is the bit layout of a float: a sign, then an exponent, then a mantissa.
type FloatFormat struct {
	Exponent, Mantissa, Bias int
	Specials                 Specials
}

// Specials says which bit patterns of a float are not ordinary numbers.
type Specials uint8

// The conventions for infinity and NaN.
const (
	IEEE           Specials = iota // the top exponent holds the infinities and the NaNs
	OnesAreNaN                     // no infinity; NaN has every exponent and mantissa bit set
	MinusZeroIsNaN                 // no infinity and one zero
	AllFinite                      // no infinity and no NaN
	ExponentOnly                   // powers of two: no sign and no zero; NaN has every bit set
)

// Format returns the layout of a float type.
func (t Type) Format() FloatFormat { return table[t].format }

// SignBit is the mask of the sign.
func (f FloatFormat) SignBit() uint64 { return 1 << (f.Exponent + f.Mantissa) }

// MaxBits is the pattern of the greatest finite value.
func (f FloatFormat) MaxBits() uint64 {
	switch f.Specials {
	case IEEE:
		return f.SignBit() - 1<<f.Mantissa - 1
	case OnesAreNaN, ExponentOnly:
		return f.SignBit() - 2
	}
	return f.SignBit() - 1
}

// NaNBits is the pattern that a NaN converts to. Where the format has none, it is minus zero.
func (f FloatFormat) NaNBits() uint64 {
	switch f.Specials {
	case IEEE:
		return f.MaxBits() + 1 + 1<<(f.Mantissa-1)
	case OnesAreNaN, ExponentOnly:
		return f.SignBit() - 1
	}
	return f.SignBit()
}

// Decode returns the value of a float type's bit pattern.
func (t Type) Decode(bits uint64) float64 {
	switch t {
	case F64:
		return math.Float64frombits(bits)
	case F32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	f := t.Format()
	magnitude := bits & (f.SignBit() - 1)
	exponent, mantissa := int(magnitude>>f.Mantissa), magnitude&(1<<f.Mantissa-1)
	var x float64
	switch {
	case f.Specials == IEEE && magnitude == f.MaxBits()+1:
		x = math.Inf(1)
	case magnitude > f.MaxBits(), f.Specials == MinusZeroIsNaN && bits == f.SignBit():
		x = math.NaN()
	case exponent == 0 && f.Specials != ExponentOnly:
		x = math.Ldexp(float64(mantissa), 1-f.Bias-f.Mantissa)
	default:
		x = math.Ldexp(float64(mantissa|1<<f.Mantissa), exponent-f.Bias-f.Mantissa)
	}
	if bits&f.SignBit() != 0 {
		return -x
	}
	return x
}

// Encode rounds x to the nearest value of a float type, ties to even, and returns its bit pattern.
// Overflow gives infinity if the type has one, else NaN if it has one, else the greatest value.
func (t Type) Encode(x float64) uint64 {
	switch t {
	case F64:
		return math.Float64bits(x)
	case F32:
		return uint64(math.Float32bits(float32(x)))
	}
	f := t.Format()
	if math.IsNaN(x) || f.Specials == ExponentOnly && x <= 0 {
		return f.NaNBits()
	}
	bits := f.round(math.Abs(x))
	if bits > f.MaxBits() {
		switch f.Specials {
		case IEEE:
			bits = f.MaxBits() + 1
		case AllFinite:
			bits = f.MaxBits()
		default:
			return f.NaNBits()
		}
	}
	if math.Signbit(x) && (bits != 0 || f.Specials != MinusZeroIsNaN) {
		bits |= f.SignBit()
	}
	return bits
}

// round returns the pattern nearest to x ≥ 0, as if the exponent had no upper limit.
func (f FloatFormat) round(x float64) uint64 {
	if math.IsInf(x, 0) {
		return math.MaxUint64
	}
	least := 1 - f.Bias
	if f.Specials == ExponentOnly {
		least = -f.Bias
	}
	exponent := int(max(math.Logb(x), float64(least)))
	// The leading one of a normal number carries into the exponent field.
	significand := int64(math.RoundToEven(math.Ldexp(x, f.Mantissa-exponent)))
	return uint64(max(int64(exponent+f.Bias-1)<<f.Mantissa+significand, 0))
}

// MaxFloat is the greatest finite value of a float type.
func (t Type) MaxFloat() float64 { return t.Decode(t.Format().MaxBits()) }
