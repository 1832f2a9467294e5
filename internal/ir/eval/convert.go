package eval

import (
	"math"
	"math/bits"

	"github.com/tenon/tenon/internal/dtype"
)

func conversion(to, from dtype.Type) scalarFunc {
	switch {
	case to == from:
		return func(x, _ element) element { return x }
	case from.Is(dtype.Complex) && to.Is(dtype.Complex):
		return func(x, _ element) element { return encodeComplex(to, decodeComplex(from, x)) }
	case from.Is(dtype.Complex):
		return func(x, _ element) element { return fromFloat(to, real(decodeComplex(from, x))) }
	case from.Is(dtype.Float):
		return func(x, _ element) element { return fromFloat(to, from.Decode(x.bits)) }
	case to == dtype.Bool:
		return func(x, _ element) element { return truth(x.bits != 0) }
	case to.Is(dtype.Integer):
		return func(x, _ element) element { return encodeInt(to, decodeInt(from, x)) }
	}
	return func(x, _ element) element {
		n := decodeInt(from, x)
		if n < 0 && from != dtype.U64 {
			return fromFloat(to, -approximate(-uint64(n), to.Part()))
		}
		return fromFloat(to, approximate(uint64(n), to.Part()))
	}
}

// approximate returns a float64 that rounds to the same value of a float type as n does.
func approximate(n uint64, t dtype.Type) float64 {
	if lost := uint64(1)<<max(bits.Len64(n)-53, 0) - 1; t != dtype.F64 && n&lost != 0 {
		n = n&^lost | (lost + 1) // rounding to odd never makes a tie
	}
	return float64(n)
}

func fromFloat(to dtype.Type, x float64) element {
	switch {
	case to.Is(dtype.Float):
		return element{bits: to.Encode(x)}
	case to.Is(dtype.Complex):
		return encodeComplex(to, complex(x, 0))
	case to == dtype.Bool:
		return truth(x != 0)
	}
	switch lo, hi := to.IntRange(); {
	case math.IsNaN(x):
		return element{}
	case x >= float64(hi):
		return element{bits: hi}
	case x < 0:
		return encodeInt(to, int64(max(x, float64(lo))))
	}
	return element{bits: uint64(x)}
}

func bitcast(to dtype.Type) scalarFunc {
	if to.Is(dtype.Signed) {
		return func(x, _ element) element { return encodeInt(to, int64(x.bits)) }
	}
	mask := uint64(1)<<to.Bits() - 1
	return func(x, _ element) element { return element{bits: x.bits & mask} }
}
