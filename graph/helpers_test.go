package graph_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	_ "github.com/tenon/tenon/driver/cuda"
	_ "github.com/tenon/tenon/driver/vulkan"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/command/tensorfile"
	"github.com/tenon/tenon/internal/pipeline/convert"
	"github.com/tenon/tenon/internal/testing/cudatest"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("TENON_CACHE", "off"); err != nil {
		panic(err)
	}
	m.Run()
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var deviceKinds = []string{"ref", "cpu", "vulkan", "cuda"}

// device returns the name of a device of some kind, or skips the test.
func device(t *testing.T, kind string) string {
	t.Helper()
	switch kind {
	case "vulkan":
		return vulkantest.Open(t).Full.Info().ID()
	case "cuda":
		cudatest.UseStandIn(t)
	}
	return kind
}

func compile(t testing.TB, g *graph.Graph, device string) *tenon.Module {
	t.Helper()
	m := must(g.Compile(t.Context(), tenon.WithDevice(device)))(t)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

// run calls a module on literals such as "2x2xf32=1,2,3,4", and returns its outputs as text.
func run(t *testing.T, m *tenon.Module, literals ...string) ([]string, error) {
	t.Helper()
	var inputs []*tenon.Tensor
	for _, literal := range literals {
		inputs = append(inputs, must(tensorfile.Read(literal, tenon.Param{}))(t))
	}
	outputs, err := m.Run(t.Context(), inputs...)
	texts := make([]string, len(outputs))
	for i, y := range outputs {
		texts[i] = text(y)
	}
	return texts, err
}

// text spells a tensor, with four digits of each element.
func text(t *tenon.Tensor) string {
	words, x := []string{t.String()}, convert.Literal(t)
	for i := range x.Len() {
		words = append(words, strconv.FormatFloat(x.Float(i)+0, 'g', 4, 64))
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, m *tenon.Module, inputs []string, want ...string) {
	t.Helper()
	if got := must(run(t, m, inputs...))(t); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Errorf("on %q\n got %q\nwant %q", inputs, got, want)
	}
}

func expectError(t *testing.T, err error, pattern string) {
	t.Helper()
	if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("got the error %v, want %s", err, pattern)
	}
}
