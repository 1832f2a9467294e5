package stablehlo_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/stablehlo"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/passes/simplify"
)

// A recorded tensor is one that testdata/export.py wrote.
type recorded struct {
	Type   string
	Shape  []int
	Values []float64
}

// TestAgainstJAX loads each exported program once, and runs it at several sizes.
func TestAgainstJAX(t *testing.T) {
	for _, path := range glob(t, "testdata/jax/*.mlir") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var runs []struct{ Inputs, Outputs []recorded }
			data, err := os.ReadFile(strings.TrimSuffix(path, "mlir") + "json")
			must(t, err)
			must(t, json.Unmarshal(data, &runs))
			onEachDevice(t, func(t *testing.T, d device) {
				t.Helper()
				m := d.open(t, path)
				for _, run := range runs {
					var inputs []*literal.Tensor
					for _, x := range run.Inputs {
						of, _ := dtype.Parse(x.Type)
						inputs = append(inputs, literal.Floats(of, x.Values, x.Shape...))
					}
					outputs, err := call(t, m, inputs...)
					must(t, err)
					if len(outputs) != len(run.Outputs) {
						t.Fatalf("there are %d outputs, want %d", len(outputs), len(run.Outputs))
					}
					for i, want := range run.Outputs {
						want.require(t, i, outputs[i])
					}
				}
			})
		})
	}
}

func (want recorded) require(t *testing.T, output int, got *literal.Tensor) {
	t.Helper()
	if got.DType.String() != want.Type || !slices.Equal(got.Shape, want.Shape) {
		t.Fatalf("output %d is %v%v, want %s%v", output, got.DType, got.Shape, want.Type, want.Shape)
	}
	var tolerance float64 // relative to the largest element, since sums cancel
	if got.DType.Is(dtype.Float) {
		tolerance = 1e-5 * max(slices.Max(want.Values), -slices.Min(want.Values))
	}
	for i, x := range want.Values {
		if !(math.Abs(got.Float(i)-x) <= tolerance) {
			t.Fatalf("element %d of output %d, of shape %v, is %v, want %v", i, output, got.Shape, got.Format(i), x)
		}
	}
}

func TestShapeAssertions(t *testing.T) {
	onEachDevice(t, func(t *testing.T, d device) {
		t.Helper()
		m := d.open(t, "testdata/jax/views.mlir")
		want := []tenon.Dim{{Size: tenon.Dynamic, Name: "b"}, {Size: tenon.Dynamic, Name: "y.1"}}
		if y := m.Functions()[0].Signature().Inputs[1]; y.Name != "y" || !slices.Equal(y.Shape, want) {
			t.Errorf("the second input is %s: %v, want y with the shape %v", y.Name, y, want)
		}
		odd := literal.New(dtype.F32, 2, 5)
		_, err := call(t, m, odd, odd)
		requireError(t, err, "Division had remainder 1 when computing the value of 'n'", "views.mlir:")
	})
}

// The polynomials that JAX exports for erfc become that function again, and nothing of them is left.
func TestErfcIsRecognised(t *testing.T) {
	m, err := stablehlo.Import("testdata/jax/normal_distribution.mlir", frontend.Options{})
	must(t, err)
	counts := map[hlo.Op]int{}
	for v := range simplify.Canonicalize(m.Funcs[0]).Body.All() {
		counts[v.Op]++
	}
	if counts[hlo.Erfc] != 2 || counts[hlo.Erf]+counts[hlo.Exp]+counts[hlo.Select] != 0 {
		t.Errorf("the ops are %v, want two erfc and no erf, exp or select", counts)
	}
}
