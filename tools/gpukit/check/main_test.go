package main

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	"github.com/tenon/tenon/internal/testing/cudatest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestACaseIsHeldToTheCPU(t *testing.T) {
	cudatest.UseStandIn(t)
	folder := t.TempDir()
	for name, text := range map[string]string{
		"case.json": `{"tolerance": 0.001, "inputs": [{"shape": [100], "low": 4, "high": 9}]}`,
		"model.mlir": `func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
			%y = stablehlo.sqrt %x : tensor<?xf32>
			return %y : tensor<?xf32>
		}`,
	} {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	options := compiler.Options{Targets: []string{"cpu", "cuda"}, CPUs: []string{"host"}}
	compiled, err := compiler.Compile(t.Context(), filepath.Join(folder, "model.mlir"), options)
	must(t, err)
	must(t, compiled.Save(filepath.Join(folder, "model.tenon")))
	c, err := readCase(t.Context(), folder)
	must(t, err)
	roots, err := tenon.Values[float32](c.expected[0])
	if must(t, err); len(roots) != 100 || slices.Min(roots) < 2 || slices.Max(roots) > 3 || slices.Max(roots)-slices.Min(roots) < 0.5 {
		t.Errorf("the roots of numbers from 4 to 9 are %v", roots)
	}
	_, err = c.try(t.Context(), "cuda", 0)
	must(t, err)
	for wrong, want := range map[float64]string{3.1: "output 0 has a relative error of", math.Inf(1): "tests nothing"} {
		roots[0] = float32(wrong)
		if _, err := c.try(t.Context(), "cuda", 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("where the CPU gives %v, got %v; want %q", wrong, err, want)
		}
	}
}
