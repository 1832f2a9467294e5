package main

import (
	"testing"

	"github.com/tenon/tenon/internal/testing/clangtest"
)

func TestLinkTakesThePlaceOfAnImport(t *testing.T) {
	clangtest.NeedLinking(t)
	enterScratch(t)
	writeFile(t, "-log.c", "\ufeff#include <stdint.h>\r\n"+
		"void log(int32_t *a, int32_t *y, int64_t i, int32_t *b, int32_t *x, int64_t j) { *y = 31 - __builtin_clz(*x); }\r\n")
	if stdout, _ := command(t, "compile logs.mlir -o logs.tenon --cpu host --link=-log.c", statusDone); stdout != "" {
		t.Errorf("it printed %s", stdout)
	}
	wantOutput(t, "run logs.tenon --input i32=1024", "i32[] {10}")
	wantFailure(t, "compile logs.mlir -o logs.tenon --link missing.c", statusFailed, "missing.c: no such file")
	wantFailure(t, "compile logs.mlir --output=-log.c --link=-log.c", statusUsage, "would overwrite a linked file")
}
