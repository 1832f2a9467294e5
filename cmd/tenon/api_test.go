package main

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite api.txt from the code")

const apiHeading = `# The exported Go names, the commands and their flags. A release may add lines, and never removes or changes one.
# A test holds the code to this file, and 'go test ./cmd/tenon -run API -update' rewrites it.
`

func TestAPIIsAsListed(t *testing.T) {
	root := newRootCommand()
	root.InitDefaultVersionFlag()
	root.InitDefaultCompletionCmd()
	lines := append(goAPI(t), commandAPI(root)...)
	path := filepath.Join(checkout, "api.txt")
	if *update {
		writeFile(t, path, apiHeading+strings.Join(lines, "\n")+"\n")
	}
	listed := strings.Split(strings.TrimSpace(strings.TrimPrefix(readFile(t, path), apiHeading)), "\n")
	for _, line := range listed {
		if !slices.Contains(lines, line) {
			t.Errorf("this is kept for good, and has gone or changed: %s", line)
		}
	}
	for _, line := range lines {
		if !slices.Contains(listed, line) {
			t.Errorf("this is new; if it is to be kept for good, run the test with -update: %s", line)
		}
	}
}

func commandAPI(cmd *cobra.Command) []string {
	lines := []string{strings.TrimSuffix(cmd.UseLine(), " [flags]")}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		line := fmt.Sprintf("%s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type())
		if f.Shorthand != "" {
			line += ", also -" + f.Shorthand
		}
		if !slices.Contains([]string{"", "[]", "0", "false"}, f.DefValue) {
			line += ", by default " + f.DefValue
		}
		lines = append(lines, line)
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, commandAPI(sub)...)
	}
	return lines
}

// goAPI describes each package that another module can import, as the compiler exports it.
func goAPI(t *testing.T) (lines []string) {
	t.Helper()
	list := func(args ...string) []string {
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
		cmd.Dir, cmd.Stderr = checkout, os.Stderr
		output, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Split(strings.TrimSpace(string(output)), "\n")
	}
	public := slices.DeleteFunc(list("-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./..."), func(path string) bool {
		return strings.Contains(path, "/internal/")
	})
	exports := map[string]string{}
	for _, line := range list(append([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...) {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range public {
		p, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, "package "+path)
		for _, name := range p.Scope().Names() {
			for _, text := range describeObject(p.Scope().Lookup(name)) {
				lines = append(lines, p.Name()+": "+text)
			}
		}
	}
	return lines
}

// describeObject gives a line to an exported name, and to each of its exported fields and methods.
func describeObject(object types.Object) []string {
	if !object.Exported() {
		return nil
	}
	qualify := func(p *types.Package) string {
		if p == object.Pkg() {
			return ""
		}
		return p.Name()
	}
	lines := []string{types.ObjectString(object, qualify)}
	switch object := object.(type) {
	case *types.Const:
		lines[0] += " = " + object.Val().String()
	case *types.TypeName:
		if fields, ok := object.Type().Underlying().(*types.Struct); ok {
			lines[0] = "type " + types.TypeString(object.Type(), qualify) + " struct"
			for f := range fields.Fields() {
				if f.Exported() {
					lines = append(lines, fmt.Sprintf("field %s.%s %s", object.Name(), f.Name(), types.TypeString(f.Type(), qualify)))
				}
			}
		}
		for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			if method.Obj().Exported() {
				lines = append(lines, types.ObjectString(method.Obj(), qualify))
			}
		}
	}
	return lines
}
