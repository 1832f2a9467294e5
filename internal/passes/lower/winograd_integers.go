package lower

import (
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
)

// Winograd's convolution of bytes is exact in integers. The matrices are scaled until they have no fractions, the transformed
// factors fit in I16, and the sums wrap around in I32. What comes out is a multiple of the result, modulo 2³². The odd part of that
// multiple has an inverse, and its power of two costs a few high bits, which a bound on the result shows to be unneeded.

// maxIntegerInputs is the longest tile whose points are all integers.
const maxIntegerInputs = 6

// byteMagnitude bounds an I8.
const byteMagnitude = 128

// inIntegers returns a convolution of bytes transformed, or nil if that is no faster or could overflow.
func (c convolution) inIntegers(m machine.CPU, sizes dim.Estimates) *hlo.Value {
	words := m.Dots.Find(dtype.I16, dtype.I16, dtype.I32)
	if words == nil || c.utilisation(words) < 1 {
		return nil
	}
	_, rate := c.fastest(m)
	direct, transformed := arithmetic{rate * modelLanes, 1}, arithmetic{words.Throughput() / float64(m.Lanes) * modelLanes, 2}
	largest, known := c.largestSum(byteMagnitude)
	for longest := maxIntegerInputs; known; longest-- {
		outputs := c.bestTile(sizes, direct, transformed, longest)
		if outputs == 1 {
			break
		}
		input, weight, output, scale := integerToomCook(outputs, c.taps)
		axes := float64(len(c.slides))
		multiple := uint32(math.Pow(scale, axes))
		twos := bits.TrailingZeros32(multiple)
		if (math.Pow(gain(input), axes)+math.Pow(gain(weight), axes))*byteMagnitude > math.MaxInt16 || largest >= 1<<(31-twos) {
			continue
		}
		return c.asBytesOf(dtype.I8, func() *hlo.Value {
			b, inverse := c.b, new(big.Int).ModInverse(big.NewInt(int64(multiple>>twos)), big.NewInt(1<<32))
			c.windows = c.activations()
			y := c.transform(dtype.I16, input, weight, output, hlo.DotAttr{Headroom: true, Remark: "Winograd's transforms need 16 bits"})
			return b.Map(hlo.ShiftRightSigned, b.Mul(y, b.Int(y.DType, inverse.Int64())), b.Int(y.DType, int64(twos)))
		})
	}
	return nil
}

// gain returns the most by which a matrix multiplies the largest magnitude in a vector.
func gain(matrix [][]float64) (most float64) {
	for _, row := range matrix {
		sum := 0.0
		for _, x := range row {
			sum += math.Abs(x)
		}
		most = max(most, sum)
	}
	return most
}

// integerToomCook is toomCook with matrices of integers, which together give scale times the correlation.
func integerToomCook(outputs, taps int) (input, weight, output [][]float64, scale float64) {
	input, weight, output = toomCook(outputs, taps)
	finite := weight[:len(weight)-1]
	for scale = 1; slices.ContainsFunc(finite, func(row []float64) bool { return math.Abs(math.Remainder(row[0]*scale, 1)) > 1e-9 }); {
		scale++
	}
	for _, row := range finite {
		for k := range row {
			row[k] = math.Round(row[k] * scale)
		}
	}
	output[outputs-1][len(finite)] = scale // The point at infinity is scaled here, where there is room.
	return input, weight, output, scale
}
