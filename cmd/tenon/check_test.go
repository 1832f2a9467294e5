package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckReportsEachFile(t *testing.T) {
	negation := func(name, want string) string {
		path := filepath.Join(t.TempDir(), name)
		text := `func.func @main() {
			%x = stablehlo.constant dense<2> : tensor<3xi32>
			%y = stablehlo.negate %x : tensor<3xi32>
			check.expect_eq_const %y, dense<` + want + `> : tensor<3xi32>
			return
		}`
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	right, wrong := negation("right.mlir", "-2"), negation("wrong.mlir", "[-2, 5, -2]")
	var stdout, stderr strings.Builder
	status := execute(t.Context(), []string{"check", wrong, right, "--device", "ref"}, &stdout, &stderr)
	if want := "ok " + right + ": 1 checks, 0 dispatches\n"; status != statusFailed || stdout.String() != want {
		t.Errorf("the status is %d and the output %q, want %d and %q", status, &stdout, statusFailed, want)
	}
	if !strings.HasPrefix(stderr.String(), "check failed: element [1] is -2, want 5") || !strings.Contains(stderr.String(), wrong+":4:4") {
		t.Errorf("the error is %q", &stderr)
	}
	if status := execute(t.Context(), []string{"check"}, &stdout, &stderr); status != statusUsage {
		t.Errorf("with no file the status is %d, want %d", status, statusUsage)
	}
}
