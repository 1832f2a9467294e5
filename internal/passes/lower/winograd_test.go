package lower

import (
	"math"
	"testing"
)

// In exact arithmetic, the three transforms together are the correlation.
func TestToomCook(t *testing.T) {
	for taps := 2; taps <= 7; taps++ {
		for outputs := 2; outputs+taps-2 <= len(points); outputs++ {
			input, weight, output := toomCook(outputs, taps)
			for i := range outputs * taps * len(input) {
				y, w, x := i%outputs, i/outputs%taps, i/outputs/taps
				var got, want float64
				for j := range input {
					got += output[y][j] * weight[j][w] * input[j][x]
				}
				if x == y+w {
					want = 1
				}
				if math.Abs(got-want) > 1e-12 {
					t.Fatalf("F(%d,%d): input %d times tap %d counts %g in output %d, want %g", outputs, taps, x, w, got, y, want)
				}
			}
		}
	}
}
