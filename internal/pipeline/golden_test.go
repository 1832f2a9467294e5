package pipeline_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/testing/graphs"
)

var update = flag.Bool("update", false, "write the files in testdata/golden again")

// goldens are small programs whose text at each stage is kept in testdata/golden, so that a change to the compiler can be
// reviewed as a diff. Each has one of the things that the compiler treats specially.
var goldens = map[string]func(g graphs.Graph) *hlo.Value{
	"map":       func(g graphs.Graph) *hlo.Value { return g.Relu(g.Add(g.Input(f32, m), g.Input(f32, m))) },
	"transpose": func(g graphs.Graph) *hlo.Value { return g.Transpose(g.Input(f32, c(32), c(64)), 1, 0) },
	"row_sum":   func(g graphs.Graph) *hlo.Value { return g.Reduce(hlo.Add, g.Input(f32, m, c(64)), 1) },
	"softmax":   func(g graphs.Graph) *hlo.Value { return g.Softmax(g.Input(f32, m, c(16)), 1) },
	"pool": func(g graphs.Graph) *hlo.Value {
		x := g.Padded(g.Input(f32, c(2), c(8)), 0, map[int]int{0: 1})
		return g.Reduce(hlo.Max, g.Window(x, hlo.WindowAttr{{Axis: 0, Stride: 1, Dilation: 1}}, dim.Static(3)), 2)
	},
	"dense": func(g graphs.Graph) *hlo.Value {
		return g.Relu(g.MatMul(f32, g.Input(f32, c(2), c(20)), g.Weights(f32, c(20), c(16))))
	},
	"bytes": func(g graphs.Graph) *hlo.Value {
		x := g.Sub(g.Convert(g.Input(dtype.U8, c(2), c(80)), dtype.I16), g.Builder.Int(dtype.I16, 7))
		return g.MatMul(dtype.I32, x, g.Quantised(80, 8))
	},
	"halves": func(g graphs.Graph) *hlo.Value {
		return g.MatMul(f32, g.Input(dtype.F16, c(2), c(20)), g.Weights(dtype.F16, c(20), c(128)))
	},
	"convolution": func(g graphs.Graph) *hlo.Value { return g.SameConv(g.Input(f32, c(1), c(2), c(3)), 8, 1, 1, 3) },
	"attention": func(g graphs.Graph) *hlo.Value {
		scores := g.MatMul(f32, g.Input(f32, c(2), c(8)), g.Input(f32, c(8), n))
		return g.MatMul(f32, g.Softmax(scores, 1), g.Input(f32, n, c(8)))
	},
	"gather": func(g graphs.Graph) *hlo.Value { return g.Take(g.Weights(f32, c(10), c(8)), 0, g.Input(dtype.I64, m)) },
	"prefix": func(g graphs.Graph) *hlo.Value { return g.Prefix(hlo.Add, g.Input(dtype.I32, m, c(5)), 1) },
}

// goldenDumps matches the dumps that are kept: the last tensor IR, the packed regions, the schedules and the kernel IR.
var goldenDumps = regexp.MustCompile(`^\d+-(.*(narrow-factors\.txt|pack\.txt|schedule\.txt|\.kernels))$`)

func TestGolden(t *testing.T) {
	files, _ := filepath.Glob("testdata/golden/*.txt")
	for _, path := range files {
		if goldens[strings.TrimSuffix(filepath.Base(path), ".txt")] == nil {
			t.Errorf("no program has the text %s", path)
		}
	}
	for name, build := range goldens {
		t.Run(name, func(t *testing.T) {
			g, path := graphs.New(1), filepath.Join("testdata", "golden", name+".txt")
			got := stages(t, graphs.Export(g.Finish(build(g))))
			if *update {
				check(t, os.WriteFile(path, []byte(got), 0o666))
			}
			want, err := os.ReadFile(path)
			check(t, err)
			gotLines, wantLines := strings.Split(got, "\n"), strings.Split(string(want), "\n")
			if !slices.Equal(gotLines, wantLines) {
				i := 0
				for i < min(len(gotLines), len(wantLines))-1 && gotLines[i] == wantLines[i] {
					i++
				}
				t.Errorf("%s:%d is %q, and would now be %q: run with -update, and review the diff", path, i+1, wantLines[i], gotLines[i])
			}
		})
	}
}

// stages compiles a program for one CPU and one GPU, and joins the dumps under their names.
func stages(t *testing.T, module *hlo.Module) string {
	t.Helper()
	dir := t.TempDir()
	_, err := pipeline.Compile(t.Context(), module, pipeline.Options{
		Targets: []string{"cpu", "cuda"}, CPUs: []string{"x86-64-v3"}, CUDA: target.CUDA{Archs: []string{"sm_80"}}, DumpIR: dir, SourceOnly: true,
	})
	check(t, err)
	entries, err := os.ReadDir(dir)
	check(t, err)
	var text strings.Builder
	for _, entry := range entries {
		if match := goldenDumps.FindStringSubmatch(entry.Name()); match != nil {
			dump, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			check(t, err)
			text.WriteString("-- " + match[1] + " --\n" + strings.TrimSpace(string(dump)) + "\n\n")
		}
	}
	return text.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
