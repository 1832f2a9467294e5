package compiler_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/tenon/tenon"
)

// residentBytes leaves out what Go's heap has freed.
func residentBytes(t *testing.T) int {
	t.Helper()
	debug.FreeOSMemory()
	var size, resident int
	must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))(t)), &size, &resident))(t)
	return resident * os.Getpagesize()
}

func TestALoopFillsItsResultInPlace(t *testing.T) {
	// The limit leaves no room for a temporary as large as the result, and the caller's tensor does not count.
	m := load(t, compile(t, write(t, filepath.Join(t.TempDir(), "fill.mlir"), `
func.func @main(%x: tensor<1xi32>, %n: tensor<i32>) -> tensor<1000xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %start = stablehlo.iota dim = 0 : tensor<1000xi32>
  %wide = stablehlo.broadcast_in_dim %n, dims = [] : (tensor<i32>) -> tensor<1000xi32>
  %sum = stablehlo.add %start, %wide : tensor<1000xi32>
  %r:2 = stablehlo.while(%i = %zero, %all = %sum) : tensor<i32>, tensor<1000xi32>
  cond {
    %more = stablehlo.compare LT, %i, %n, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %updated = stablehlo.dynamic_update_slice %all, %x, %i : (tensor<1000xi32>, tensor<1xi32>, tensor<i32>) -> tensor<1000xi32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %updated : tensor<i32>, tensor<1000xi32>
  }
  return %r#1 : tensor<1000xi32>
}`), host), tenon.WithMemoryLimit(1000))
	got := make([]int32, 1000)
	outputs := []*tenon.Tensor{must(tenon.NewTensor(got, 1000))(t)}
	x, n := must(tenon.NewTensor([]int32{-1}, 1))(t), must(tenon.NewTensor([]int32{2}))(t)
	if err := m.Functions()[0].RunInto(t.Context(), outputs, x, n); err != nil || [4]int32(got) != [4]int32{-1, -1, 4, 5} {
		t.Errorf("got %v, %v", got[:4], err)
	}
}

func TestMemoryIsFlatOverCallsOfVaryingSizes(t *testing.T) {
	// The product is a temporary of up to 64 kB, so a leak would come to some hundreds of megabytes.
	m := load(t, compile(t, write(t, filepath.Join(t.TempDir(), "twice.mlir"), `
func.func @main(%x: tensor<?x16xf32>, %w: tensor<16x16xf32>) -> tensor<?x16xf32> {
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<?x16xf32>, tensor<16x16xf32>) -> tensor<?x16xf32>
  %1 = stablehlo.tanh %0 : tensor<?x16xf32>
  %2 = stablehlo.dot_general %1, %w, contracting_dims = [1] x [0] : (tensor<?x16xf32>, tensor<16x16xf32>) -> tensor<?x16xf32>
  return %2 : tensor<?x16xf32>
}`), host))
	const mostRows = 1000
	values, random := make([]float32, mostRows*16), rand.New(rand.NewPCG(1, 1))
	w := must(tenon.NewTensor(values[:16*16], 16, 16))(t)
	call := func(times int) {
		for range times {
			rows := random.IntN(mostRows + 1)
			must(m.Run(t.Context(), must(tenon.NewTensor(values[:rows*16], rows, 16))(t), w))(t)
		}
	}
	call(1000)
	before := residentBytes(t)
	call(10_000)
	if after := residentBytes(t); after > before+8<<20 {
		t.Errorf("resident memory grew from %d bytes to %d", before, after)
	}
}
