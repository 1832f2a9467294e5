package release

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	_ "github.com/tenon/tenon/driver/cuda"
	_ "github.com/tenon/tenon/driver/vulkan"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/engine"
	"github.com/tenon/tenon/internal/testing/cudatest"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var targets = []string{"cpu", "vulkan", "cuda"}

// deviceFor chooses the CPU, Vulkan under the validation layer, or the stand-in for CUDA.
func deviceFor(t *testing.T, target string) tenon.Option {
	t.Helper()
	switch target {
	case "vulkan":
		target = vulkantest.Open(t).Full.Info().ID()
	case "cuda":
		cudatest.UseStandIn(t)
	}
	return tenon.WithDevice(target)
}

func compileForAll(t *testing.T, path string) []byte {
	t.Helper()
	var file bytes.Buffer
	check(t, must(compiler.Compile(t.Context(), path, compiler.Options{Targets: []string{"*"}, CPUs: []string{"host"}}))(t).Write(&file))
	return file.Bytes()
}

func programFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program.mlir")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestOneModuleRunsAlikeOnEachDevice(t *testing.T) {
	file := compileForAll(t, "../../../examples/digits/digits.onnx")
	pixels := make([]float32, 2*28*28)
	for i := range pixels {
		pixels[i] = float32(i*i%23) / 23
	}
	image := must(tenon.NewTensor(pixels, 2, 1, 28, 28))(t)
	var want *tenon.Tensor
	for _, name := range targets {
		t.Run(name, func(t *testing.T) {
			device := deviceFor(t, name)
			var dispatches []engine.Dispatch
			var timed bool
			profile := func(o *engine.Options) {
				o.Observe, o.Unobserved = func(d engine.Dispatch) { dispatches = append(dispatches, d) }, func() bool { return !timed }
			}
			m := must(tenon.Load(file, device, profile))(t)
			defer m.Close()
			for _, timed = range []bool{false, true} {
				if got := must(m.Run(t.Context(), image))(t)[0]; want == nil {
					want = got
				} else if !near(got, want) {
					t.Errorf("got %v, and on the CPU %v", spell(got), spell(want))
				}
			}
			if len(dispatches) == 0 || slices.ContainsFunc(dispatches, func(d engine.Dispatch) bool { return d.Elapsed < 0 }) {
				t.Errorf("the profile is %v", dispatches)
			}
		})
	}
	m := must(tenon.Load(file, tenon.WithDevice("auto")))(t)
	defer m.Close()
	if got := must(m.Run(t.Context(), image))(t)[0]; !near(got, want) {
		t.Errorf("auto chose %s, and got %v", m.Device(), spell(got))
	}
}

func TestTargetsShareEachWeight(t *testing.T) {
	table, matrix := make([]byte, 4*100*64), make([]byte, 4*64*64)
	for i := range table {
		table[i], matrix[i%len(matrix)] = byte(i%61), byte(i%59)
	}
	m := must(format.Read(compileForAll(t, programFile(t, fmt.Sprintf(`
func.func @main(%%row: tensor<i32>, %%x: tensor<8x64xf32>) -> (tensor<1x64xf32>, tensor<8x64xf32>) {
  %%table = stablehlo.constant dense<"0x%X"> : tensor<100x64xf32>
  %%matrix = stablehlo.constant dense<"0x%X"> : tensor<64x64xf32>
  %%zero = stablehlo.constant dense<0> : tensor<i32>
  %%found = stablehlo.dynamic_slice %%table, %%row, %%zero, sizes = [1, 64] : (tensor<100x64xf32>, tensor<i32>, tensor<i32>) -> tensor<1x64xf32>
  %%y = stablehlo.dot_general %%x, %%matrix, contracting_dims = [1] x [0] : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
  return %%found, %%y : tensor<1x64xf32>, tensor<8x64xf32>
}`, table, matrix)))))(t)
	total := len(slices.Concat(m.Constants...))
	if len(m.Programs) != 3 || total != len(table)+len(matrix) {
		t.Errorf("%d programs have %d bytes of weights, for a table of %d and a matrix of %d", len(m.Programs), total, len(table), len(matrix))
	}
}

const cacheProgram = `
func.func @remember(%cache: tensor<4x3xi8>, %row: tensor<1x3xi8>, %at: tensor<i32>) -> tensor<4x3xi8> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %next = stablehlo.dynamic_update_slice %cache, %row, %at, %zero : (tensor<4x3xi8>, tensor<1x3xi8>, tensor<i32>, tensor<i32>) -> tensor<4x3xi8>
  return %next : tensor<4x3xi8>
}
func.func @grow(%list: tensor<?xi8>, %item: tensor<1xi8>) -> (tensor<?xi8>, tensor<?xi8>) {
  %longer = stablehlo.concatenate %list, %item, dim = 0 : (tensor<?xi8>, tensor<1xi8>) -> tensor<?xi8>
  return %longer, %list : tensor<?xi8>, tensor<?xi8>
}`

func TestTensorsStayOnEachDevice(t *testing.T) {
	file := compileForAll(t, programFile(t, cacheProgram))
	want := func(t *testing.T, x *tenon.Tensor, literal string) {
		t.Helper()
		if got := must(x.Download())(t); x.Device() == "" || !near(got, parse(t, literal)) {
			t.Errorf("%v holds %v, want %s", x, spell(got), literal)
		}
	}
	for _, name := range targets {
		t.Run(name, func(t *testing.T) {
			device := deviceFor(t, name)
			first, second := must(tenon.Load(file, device))(t), must(tenon.Load(file, device))(t)
			modules := []*tenon.Module{first, second}
			var group sync.WaitGroup
			for range 3 {
				group.Go(func() {
					t.Run("goroutine", func(t *testing.T) {
						cache, list := must(first.Upload(parse(t, "4x3xi8=-1")))(t), must(first.Upload(parse(t, "0xi8=0")))(t)
						defer cache.Release()
						for i := range 7 {
							remember, grow := modules[i%2].Functions()[0], modules[i%2].Functions()[1]
							row, at := parse(t, fmt.Sprint("1x3xi8=", i)), parse(t, fmt.Sprint("i32=", i%3))
							check(t, remember.RunInto(t.Context(), []*tenon.Tensor{cache}, cache, row, at))
							lists := must(grow.RunOnDevice(t.Context(), list, parse(t, fmt.Sprint("1xi8=", i))))(t)
							if list.Release(); i == 6 {
								want(t, lists[1], "6xi8=0,1,2,3,4,5")
							}
							list = lists[0]
							lists[1].Release()
						}
						want(t, cache, "4x3xi8=6,6,6,4,4,4,5,5,5,-1,-1,-1")
						want(t, list, "7xi8=0,1,2,3,4,5,6")
						list.Release()
					})
				})
			}
			group.Wait()
			orphan := must(first.Upload(parse(t, "2xi8=1,2")))(t)
			defer orphan.Release()
			check(t, first.Close())
			check(t, second.Close())
			want(t, orphan, "2xi8=1,2")
		})
	}
}
