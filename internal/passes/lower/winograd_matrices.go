package lower

import (
	"math"
	"slices"
)

// A tile of n inputs evaluates polynomials at n - 1 points and at infinity. Each further point costs accuracy.

// integerPoints keep the transforms of bytes small. A tile takes the first so many.
var integerPoints = []float64{0, 1, -1, 2, -2, 0.5, -0.5}

// floatPoints returns so many points. Of those that come in pairs ±x and are multiples of ⅛, so that the transforms of the data
// share terms and have exact factors, they amplify rounding errors the least: along each axis by ⅔ to ¾ of what integerPoints do.
func floatPoints(count int) []float64 {
	switch count {
	case 4:
		return []float64{0.375, -0.375, 1.25, -1.25}
	case 5:
		return []float64{0, 0.625, -0.625, 1.5, -1.5}
	case 6:
		return []float64{0.25, -0.25, 0.875, -0.875, 1.75, -1.75}
	}
	return integerPoints[:count]
}

// toomCook returns the matrices that transform a tile's inputs, its weights and its products. There are outputs + taps - 2 points.
func toomCook(outputs, taps int, at []float64) (input, weight, output [][]float64) {
	output = make([][]float64, outputs)
	for j := range len(at) + 1 {
		// The polynomial that is zero at every point but the j'th, and its value there.
		polynomial, scale := make([]float64, len(at)+1), 1.0
		polynomial[0] = 1
		for l, root := range at {
			if l == j {
				continue
			}
			for k := len(at); k > 0; k-- {
				polynomial[k] = polynomial[k-1] - root*polynomial[k]
			}
			if polynomial[0] *= -root; j < len(at) {
				scale *= at[j] - root
			}
		}
		powers := func(n int, scale float64) []float64 {
			row := make([]float64, n)
			for k := range row {
				if j < len(at) {
					row[k] = math.Pow(at[j], float64(k)) / scale
				} else if k == n-1 {
					row[k] = 1
				}
			}
			return row
		}
		input, weight = append(input, polynomial), append(weight, powers(taps, scale))
		for i, power := range powers(outputs, 1) {
			output[i] = append(output[i], power)
		}
	}
	return input, weight, output
}

// polyphase is toomCook for floats and any stride up to the taps. Every stride'th input and every stride'th tap make a convolution of stride 1,
// and the result is the sum of those phases. Each has its own rows in the transforms.
func polyphase(outputs, taps, stride int) (input, weight, output [][]float64) {
	output = make([][]float64, outputs)
	for phase := range stride {
		spread := func(rows [][]float64, length int) (all [][]float64) {
			for _, row := range rows {
				wide := make([]float64, length)
				for k, x := range row {
					wide[phase+k*stride] = x
				}
				all = append(all, wide)
			}
			return all
		}
		in, w, out := identity(outputs), slices.Repeat([][]float64{{1}}, outputs), identity(outputs) // One tap leaves nothing to save.
		if own := (taps - phase + stride - 1) / stride; own > 1 {
			in, w, out = toomCook(outputs, own, floatPoints(outputs+own-2))
		}
		input, weight = append(input, spread(in, (outputs-1)*stride+taps)...), append(weight, spread(w, taps)...)
		for i, row := range out {
			output[i] = append(output[i], row...)
		}
	}
	return input, weight, output
}

func identity(n int) (rows [][]float64) {
	for i := range n {
		rows = append(rows, make([]float64, n))
		rows[i][i] = 1
	}
	return rows
}
