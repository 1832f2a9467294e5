package toolchain

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/machine"
)

func TestLibraryReadsSignatures(t *testing.T) {
	l, err := parseLibrary(`
@table = internal unnamed_addr constant [1 x float] zeroinitializer
@llvm.used = appending global [1 x ptr] [ptr @f], section "llvm.metadata"
define internal fastcc void @hidden(ptr %0) {
define dso_local void @"f.1"(ptr noundef captures(none) initializes((0, 4), (8, 12)) %0, i64 range(i64 0, 5) %1) #0 personality ptr null {
define { i32, i32 } @pair() {
`)
	if err != nil {
		t.Fatal(err)
	}
	if f := l.signatures["f.1"]; !slices.Equal(l.Functions(), []string{"f.1", "pair"}) || f.returns ||
		!slices.Equal(f.parameters, []string{"ptr", "i64"}) || !l.signatures["pair"].returns {
		t.Errorf("got %+v", l.signatures)
	}
}

func TestJoinRefusesClang16(t *testing.T) {
	old := &Toolchain{Clang: "clang", Version: "Debian clang version 16.0.6 (15~deb12u1)"}
	if _, err := old.Join(t.Context(), machine.CPUs[0], []string{"f.c"}); err == nil || !strings.Contains(err.Error(), "clang 17 or newer") {
		t.Errorf("got %v", err)
	}
}
