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
