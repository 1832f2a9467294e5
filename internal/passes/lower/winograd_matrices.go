package lower

import "math"

// points are where the polynomials are evaluated, besides infinity. Later ones cost accuracy, so a transform along
// two axes takes only five.
var points = []float64{0, 1, -1, 2, -2, 0.5, -0.5}

// toomCook returns the matrices that transform a tile's inputs, its weights and its products.
func toomCook(outputs, taps int) (input, weight, output [][]float64) {
	if taps == 1 { // There is nothing to save.
		for j := range outputs {
			unit := make([]float64, outputs)
			unit[j] = 1
			input, weight = append(input, unit), append(weight, []float64{1})
		}
		return input, weight, input
	}
	at := points[:outputs+taps-2]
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

// polyphase is toomCook for any stride up to the taps. Every stride'th input and every stride'th tap make a convolution of stride 1,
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
		in, w, out := toomCook(outputs, (taps-phase+stride-1)/stride)
		input, weight = append(input, spread(in, (outputs-1)*stride+taps)...), append(weight, spread(w, taps)...)
		for i, row := range out {
			output[i] = append(output[i], row...)
		}
	}
	return input, weight, output
}
