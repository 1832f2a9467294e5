package lower

import (
	"math"
	"testing"
)

// In exact arithmetic, the three transforms together are the correlation.
func TestTransformsAreTheCorrelation(t *testing.T) {
	for stride := 1; stride <= 4; stride++ {
		for taps := stride + 1; taps <= 7; taps++ {
			for outputs := 2; outputs+(taps-1)/stride-1 <= len(integerPoints); outputs++ {
				input, weight, output := polyphase(outputs, taps, stride)
				holdToCorrelation(t, stride, input, weight, output)
				if stride == 1 {
					input, weight, output = toomCook(outputs, taps, integerPoints[:outputs+taps-2])
					holdToCorrelation(t, stride, input, weight, output)
				}
			}
		}
	}
}

func holdToCorrelation(t *testing.T, stride int, input, weight, output [][]float64) {
	t.Helper()
	outputs, taps := len(output), len(weight[0])
	for i := range outputs * taps * len(input[0]) {
		y, w, x := i%outputs, i/outputs%taps, i/outputs/taps
		var got, want float64
		for j := range input {
			got += output[y][j] * weight[j][w] * input[j][x]
		}
		if x == y*stride+w {
			want = 1
		}
		if math.Abs(got-want) > 1e-12 {
			t.Fatalf("F(%d,%d) of stride %d: input %d times tap %d counts %g in output %d, want %g", outputs, taps, stride, x, w, got, y, want)
		}
	}
}
