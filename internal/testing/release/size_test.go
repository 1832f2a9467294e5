package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestImportingTenonCostsUnderAMegabyte(t *testing.T) {
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", dir, "./testdata/with", "./testdata/without")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	size := func(name string) int64 { return must(os.Stat(filepath.Join(dir, name)))(t).Size() }
	growth := size("with") - size("without")
	if t.Logf("a program grows by %d bytes", growth); growth >= 1_000_000 {
		t.Fail()
	}
}
