package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/command/tensorfile"
)

// snippets returns the README's blocks of one language.
func snippets(t *testing.T, language string) (blocks []string) {
	t.Helper()
	fence := regexp.MustCompile("(?ms)^```" + language + "\n(.*?)^```")
	for _, match := range fence.FindAllStringSubmatch(readFile(t, filepath.Join(checkout, "README.md")), -1) {
		blocks = append(blocks, match[1])
	}
	if blocks == nil {
		t.Fatalf("the README has no %s", language)
	}
	return blocks
}

// TestReadmeCommands runs each line that starts with tenon, where model.onnx is the model of examples/digits and image.npy
// suits it. Those that start with make or go install would run this test again or change the machine, so they get a dry
// run.
func TestReadmeCommands(t *testing.T) {
	enterScratch(t)
	writeFile(t, "model.onnx", readFile(t, filepath.Join(checkout, "examples/digits/digits.onnx")))
	image, _ := tenon.NewTensor(make([]float32, 28*28), 1, 1, 28, 28)
	if err := tensorfile.Write("image.npy", image, tenon.Param{}); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(strings.Join(snippets(t, "sh"), "")) {
		line, _, _ = strings.Cut(line, "#")
		line, file, redirected := strings.Cut(strings.ReplaceAll(line, "'", ""), " > ")
		switch words := strings.Fields(line); {
		case len(words) == 0:
		case words[0] == "tenon":
			if stdout, _ := command(t, strings.Join(words[1:], " "), statusDone); redirected {
				writeFile(t, strings.TrimSpace(file), stdout)
			}
		case words[0] == "make":
			inCheckout(t, append(words, "--dry-run")...)
		case strings.HasPrefix(line, "go install "):
			inCheckout(t, slices.Insert(words, 2, "-n")...)
		default:
			t.Errorf("this test does not know how to try: %s", line)
		}
	}
}

func inCheckout(t *testing.T, words ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir, cmd.Env = checkout, append(os.Environ(), "MAKEFLAGS=")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %v: %s", words, err, output)
	}
}

const takesIDsAndMask = `
func.func @main(%ids: tensor<1x3xi64>, %mask: tensor<1x3xi64>) -> tensor<1x3xf32> {
  %kept = stablehlo.multiply %ids, %mask : tensor<1x3xi64>
  %vector = stablehlo.convert %kept : (tensor<1x3xi64>) -> tensor<1x3xf32>
  return %vector : tensor<1x3xf32>
}`

// declaration matches what cannot be inside a function.
var declaration = regexp.MustCompile(`(?ms)^import \(.*?^\)$|^//go:embed[^\n]*\n[^\n]*|^func [^\n]*\{$.*?^\}$|^(import|func) [^\n]*`)

// TestReadmeGo runs the Go blocks in order, as one program. They may use ctx and mask without declaring them, and the
// packages below without importing them. Every err must be nil.
func TestReadmeGo(t *testing.T) {
	enterScratch(t)
	writeFile(t, "model.mlir", takesIDsAndMask)
	command(t, "compile model.mlir -o model.tenon --cpu host", statusDone)
	var imports, top, body strings.Builder
	blocks := snippets(t, "go")
	for _, block := range blocks {
		for _, text := range declaration.FindAllString(block, -1) {
			if strings.HasPrefix(text, "import") {
				fmt.Fprintln(&imports, text)
			} else {
				fmt.Fprintln(&top, text)
			}
		}
		fmt.Fprintf(&body, "{\n%s", checked(t, declaration.ReplaceAllString(block, "")))
	}
	code := imports.String() + top.String() + "func main() {\nctx := context.Background()\nmask, _ := tenon.NewTensor([]int64{1, 1, 1}, 1, 3)\n_, _ = ctx, mask\n" +
		body.String() + strings.Repeat("}\n", len(blocks)) + `println("the end")` + "\n}"
	header := "package main\nimport _ \"embed\"\n"
	packages := map[string]string{"context": "context", "fmt": "fmt", "log": "log", "tenon": self, "compiler": self + "/compiler", "graph": self + "/graph"}
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		if path := fmt.Sprintf("%q", packages[name]); regexp.MustCompile(`\b`+name+`\.[A-Z]`).MatchString(code) && !strings.Contains(code, path) {
			header += "import " + path + "\n"
		}
	}
	if output := runProgram(t, header+code); !strings.HasSuffix(output, "the end\n") {
		t.Errorf("the program printed %q", output)
	}
}

// checked follows each statement with what a snippet leaves out: a use of each variable, and a look at the error.
func checked(t *testing.T, statements string) string {
	t.Helper()
	source := "package p; func f() {\n" + statements + "\n}"
	file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	if err != nil {
		t.Fatalf("%v in\n%s", err, statements)
	}
	var b strings.Builder
	for _, statement := range file.Decls[0].(*ast.FuncDecl).Body.List {
		fmt.Fprintln(&b, source[statement.Pos()-1:statement.End()-1])
		if assignment, ok := statement.(*ast.AssignStmt); ok {
			for _, target := range assignment.Lhs {
				if name, ok := target.(*ast.Ident); ok && name.Name == "err" {
					fmt.Fprintln(&b, "if err != nil { panic(err) }")
				} else if ok && name.Name != "_" {
					fmt.Fprintln(&b, "_ =", name.Name)
				}
			}
		}
	}
	return b.String()
}
