package lower

import (
	"cmp"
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
	magnitude, signed := int64(byteMagnitude), dtype.I8
	if !isByte(c.windows.DType) {
		magnitude, signed = c.attr.Magnitude, c.windows.DType
	}
	largest, known := c.largestSum(magnitude)
	for longest := c.longestTile(); known; longest-- {
		outputs, _ := c.bestTile(sizes, direct, transformed, longest)
		if outputs == 1 {
			break
		}
		input, weight, output, multiple := integerToomCook(outputs, c.taps, len(c.slides), magnitude)
		twos := bits.TrailingZeros64(uint64(multiple))
		if multiple == 0 || largest >= 1<<(31-twos) {
			continue
		}
		return c.asBytesOf(signed, func() *hlo.Value {
			b, inverse := c.b, new(big.Int).ModInverse(big.NewInt(multiple>>twos), big.NewInt(1<<32))
			c.windows = c.activations()
			y := c.transform(dtype.I16, input, weight, output, hlo.DotAttr{Headroom: true, Remark: cmp.Or(c.attr.Remark, "Winograd's transforms need 16 bits")})
			return b.Map(hlo.ShiftRightSigned, b.Mul(y, b.Int(y.DType, inverse.Int64())), b.Int(y.DType, int64(twos)))
		})
	}
	return nil
}

// integerToomCook is toomCook with matrices of integers. Applied along so many axes, they give a multiple of the correlation,
// and leave weights of bytes and inputs of some magnitude the headroom that hlo.DotAttr describes. The multiple
// is 0 if they cannot.
func integerToomCook(outputs, taps, axes int, magnitude int64) (input, weight, output [][]float64, multiple int64) {
	input, weight, output = toomCook(outputs, taps, integerPoints[:outputs+taps-2])
	scaleColumn := func(j int, by float64) {
		for _, row := range output {
			row[j] *= by
		}
	}
	inputGain := 0.0
	for j := range input {
		scaleColumn(j, 1/(makeWhole(input[j])*makeWhole(weight[j])))
		inputGain = max(inputGain, gain(input[j]))
	}
	scale := makeWhole(output...)
	room := math.Pow(max(math.MaxInt16-float64(magnitude)*math.Pow(inputGain, float64(axes)), 0)/byteMagnitude, 1/float64(axes))
	for j, row := range weight {
		if gain(row) > room {
			return nil, nil, nil, 0
		}
		// A factor of a whole column costs nothing in the weights, which are transformed only once.
		common := new(big.Int)
		for i := range output {
			common.GCD(nil, nil, common, big.NewInt(int64(output[i][j])))
		}
		if factor := float64(common.Int64()); factor*gain(row) <= room {
			for k := range row {
				row[k] *= factor
			}
			for i := range output {
				output[i][j] /= factor
			}
		}
	}
	return input, weight, output, int64(math.Pow(scale, float64(axes)))
}

// gain returns the most by which a row multiplies the largest magnitude in a vector.
func gain(row []float64) (sum float64) {
	for _, x := range row {
		sum += math.Abs(x)
	}
	return sum
}

// makeWhole multiplies rows of fractions by the least integer that makes them all integers, and returns that.
func makeWhole(rows ...[]float64) float64 {
	all, factor := slices.Concat(rows...), 1.0
	for slices.ContainsFunc(all, func(x float64) bool { return math.Abs(math.Remainder(x*factor, 1)) > 1e-7 }) {
		factor++
	}
	for _, row := range rows {
		for k := range row {
			row[k] = math.Round(row[k] * factor)
		}
	}
	return factor
}
