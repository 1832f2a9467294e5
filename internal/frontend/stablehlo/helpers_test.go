package stablehlo_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/stablehlo"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline/convert"
	"github.com/tenon/tenon/internal/pipeline/jit"
	"github.com/tenon/tenon/internal/target/toolchain"
)

type device string

// onEachDevice runs a test on the reference evaluator and, where there is a toolchain, as compiled code.
func onEachDevice(t *testing.T, test func(*testing.T, device)) {
	t.Helper()
	t.Setenv("TENON_CACHE", "off")
	t.Run("ref", func(t *testing.T) { test(t, jit.Reference) })
	t.Run("cpu", func(t *testing.T) {
		if _, err := toolchain.Find(); err != nil {
			t.Skip(err)
		}
		test(t, "cpu")
	})
}

func (d device) load(t *testing.T, m *hlo.Module, options ...tenon.Option) (*tenon.Module, error) {
	t.Helper()
	must(t, m.Verify())
	loader := jit.Loader{Device: string(d)}
	return loader.Load(t.Context(), jit.Program{
		Import:   func() (*hlo.Module, error) { return m, nil },
		Identify: func(io.Writer) error { return nil },
	}, options...)
}

func (d device) open(t *testing.T, path string, options ...tenon.Option) *tenon.Module {
	t.Helper()
	source, err := stablehlo.Import(path, frontend.Options{})
	must(t, err)
	m, err := d.load(t, source, options...)
	must(t, err)
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}

func call(t *testing.T, m *tenon.Module, inputs ...*literal.Tensor) (outputs []*literal.Tensor, err error) {
	t.Helper()
	tensors := make([]*tenon.Tensor, len(inputs))
	for i, x := range inputs {
		tensors[i], err = convert.Tensor(x)
		must(t, err)
	}
	results, err := m.Run(t.Context(), tensors...)
	for _, x := range results {
		outputs = append(outputs, convert.Literal(x))
	}
	return outputs, err
}

// write puts text in a file named model.mlir.
func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.mlir")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("the error is %v, want one with %q", err, part)
		}
	}
}
