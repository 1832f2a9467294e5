package release

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages from the bottom up, less the prefix "internal/". One may import those of its own row and of
// the rows that it names. A name that ends in a slash stands for a folder's packages.
var layers = []struct {
	name, packages, uses string
}{
	{"system", "runtime/mem atomicfile impostor", ""},
	{"format", "dtype format format/", ""},
	{"runtime", ". runtime/ driver/", "system format"},
	{"tensors", "literal dim hlo eval simplify legalize", "format"},
	{"front ends", "frontend frontend/ source", "system format tensors"},
	{"kernels", "formula partition sequencer kernel kernel/ schedule", "system format tensors"},
	{"back ends", "target target/ pipeline", "format runtime tensors kernels"},
	{"tools", "compiler graph cmd/ tools/ binding convert explain jit reference release selfcheck tensorfile verify",
		"system format runtime tensors front ends back ends"},
	{"examples", "examples/", "runtime tools"},
}

// forTests are imported by tests alone, and may import anything.
var forTests = []string{"hostile", "testing/graphs", "tools/replay", "pipeline/remote", "pipeline/remote/serve", "runtime/cuda/cudatest", "runtime/vulkan/vulkantest"}

// leaves may use assembly, unsafe and system calls. The commands need the numbers of signals.
var leaves = map[string]string{
	"unsafe":                       "runtime/mem runtime/cpu runtime/cuda runtime/vulkan/vk frontend/onnx/onnxpb",
	"github.com/ebitengine/purego": "runtime/cuda runtime/vulkan/vk",
	"golang.org/x/sys/unix":        "runtime/mem runtime/cpu runtime/cuda",
	"syscall":                      "runtime/mem runtime/cpu cmd/tenon tools/probe",
	"assembly":                     "runtime/cpu",
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(l struct{ name, packages, uses string }) bool {
		return slices.ContainsFunc(strings.Fields(l.packages), func(p string) bool {
			return p == name || strings.HasSuffix(p, "/") && strings.HasPrefix(name, p)
		})
	})
}

func TestLayers(t *testing.T) {
	const module = "github.com/tenon/tenon"
	short := func(path string) (string, bool) {
		rest, ours := strings.CutPrefix(path, module)
		if rest == "" {
			return ".", ours
		}
		return strings.TrimPrefix(rest[1:], "internal/"), ours
	}
	list, err := exec.CommandContext(t.Context(), "go", "list", "-f",
		`{{.ImportPath}} {{if .Doc}}documented{{else}}undocumented{{end}} {{join .Imports " "}} {{if .SFiles}}assembly{{end}}`, module+"/...").Output()
	if err != nil || !strings.Contains(string(list), "internal/schedule") {
		t.Fatalf("go list gave %q: %v", list, err)
	}
	for line := range strings.Lines(string(list)) {
		fields := strings.Fields(line)
		name, _ := short(fields[0])
		if fields[1] != "documented" {
			t.Errorf("%s has no comment that says its job", name)
		}
		layer := layerOf(name)
		if slices.Contains(forTests, name) {
			continue
		} else if layer < 0 {
			t.Errorf("%s is in no layer", name)
			continue
		}
		for _, path := range fields[2:] {
			if allowed, confined := leaves[path]; confined && !slices.Contains(strings.Fields(allowed), name) {
				t.Errorf("%s uses %s, which is for %s", name, path, allowed)
			}
			other, ours := short(path)
			if below := layerOf(other); ours && (slices.Contains(forTests, other) ||
				below >= 0 && below != layer && !strings.Contains(layers[layer].uses, layers[below].name)) {
				t.Errorf("%s, among the %s, imports %s", name, layers[layer].name, other)
			}
		}
	}
}
