package stablehlo_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/pipeline/jit"
)

// fillRows writes 1, 2, 3 and so on to the rows of its result, and the last row again once it is past the end.
const fillRows = `
func.func @main(%steps: tensor<i64>) -> tensor<100000x8xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i64>
  %one = stablehlo.constant dense<1> : tensor<i64>
  %ones = stablehlo.constant dense<1.0> : tensor<1x8xf32>
  %empty = stablehlo.constant dense<0.0> : tensor<100000x8xf32>
  %0:3 = stablehlo.while(%i = %zero, %row = %ones, %rows = %empty) : tensor<i64>, tensor<1x8xf32>, tensor<100000x8xf32>
  cond {
    %more = stablehlo.compare NE, %i, %steps : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %filled = stablehlo.dynamic_update_slice %rows, %row, %i, %zero : (tensor<100000x8xf32>, tensor<1x8xf32>, tensor<i64>, tensor<i64>) -> tensor<100000x8xf32>
    %next = stablehlo.add %row, %ones : tensor<1x8xf32>
    %j = stablehlo.add %i, %one : tensor<i64>
    stablehlo.return %j, %next, %filled : tensor<i64>, tensor<1x8xf32>, tensor<100000x8xf32>
  }
  return %0#2 : tensor<100000x8xf32>
}`

func TestLongLoops(t *testing.T) {
	onEachDevice(t, func(t *testing.T, d device) {
		t.Helper()
		m := d.open(t, write(t, fillRows))
		run := func(steps int64, limit time.Duration) ([]*tenon.Tensor, error) {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			count, err := tenon.NewTensor([]int64{steps})
			must(t, err)
			return m.Run(ctx, count)
		}
		if _, err := run(-1, 20*time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("an endless loop ended with %v, want its context's error", err)
		}
		if d == jit.Reference {
			return
		}
		// Copying the result in each step would move 320 GB, which no machine does within the limit.
		allocations := testing.AllocsPerRun(1, func() {
			out, err := run(100000, 5*time.Second)
			must(t, err)
			if rows, _ := tenon.Values[float32](out[0]); rows[8*499] != 500 || rows[len(rows)-1] != 100000 {
				t.Errorf("row 499 holds %v and the last %v", rows[8*499], rows[len(rows)-1])
			}
		})
		if allocations > 100 {
			t.Errorf("the loop made %v allocations", allocations)
		}
	})
}
