package stablehlo

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/stablehlo/mlir"
)

var update = flag.Bool("update", false, "rewrite the tables in the documentation")

func TestDocumentedTables(t *testing.T) {
	const path, marker = "../../../docs/stablehlo.md", "<!-- The rest is written by: go generate ./internal/frontend/stablehlo -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, written, found := strings.Cut(string(page), marker)
	switch {
	case !found:
		t.Errorf("%s lacks the line %s", path, marker)
	case *update:
		if err := os.WriteFile(path, []byte(prose+marker+tables()), 0o644); err != nil {
			t.Fatal(err)
		}
	case written != tables():
		t.Errorf("%s is out of date: run go generate ./internal/frontend/stablehlo", path)
	}
}

func tables() string {
	var page strings.Builder
	row := func(title string, names []string) {
		fmt.Fprintf(&page, "| %s | `%s` |\n", title, strings.Join(names, "`, `"))
	}
	page.WriteString("\n| family | operations |\n| --- | --- |\n")
	for _, f := range families {
		// StableHLO's own ops come first, then those of other dialects, and custom calls last.
		names := slices.Sorted(maps.Keys(f.rules))
		rank := func(name string) int { return min(strings.Count(name, "."), 1) + 2*strings.Count(name, "@") }
		slices.SortStableFunc(names, func(a, b string) int { return min(rank(a), 2) - min(rank(b), 2) })
		row(f.title, names)
	}
	page.WriteString("\n## Element types\n\n| family | types |\n| --- | --- |\n")
	for i, kind := range []dtype.Kind{dtype.Boolean, dtype.Signed, dtype.Unsigned, dtype.Float, dtype.Complex} {
		types := slices.DeleteFunc(dtype.All(), func(t dtype.Type) bool { return !t.Is(kind) })
		row([]string{"Boolean", "Signed", "Unsigned", "Float", "Complex"}[i], each(types, mlir.Spelling))
	}
	return page.String()
}
