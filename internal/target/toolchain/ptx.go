package toolchain

import (
	"context"
	"fmt"
	"regexp"
)

var undefinedFunction = regexp.MustCompile(`\.extern \.func\s+(?:\([^)]*\)\s*)?(\w+)`)

// CompilePTX turns a module that llvm.EmitNVVM wrote into PTX for a chip such as "sm_75". Of libdevice, which is a path or
// empty, it links the functions that the module calls.
func (t *Toolchain) CompilePTX(ctx context.Context, module, chip, libdevice string) (string, error) {
	// PTX 7.8 is the oldest that knows sm_90. Without the last flag, the driver would be free to fuse sums and products.
	args := []string{"-cc1", "-x", "ir", "-", "-S", "-o", "-", "-triple", "nvptx64-nvidia-cuda", "-target-cpu", chip,
		"-target-feature", "+ptx78", "-O2", "-fno-unroll-loops", "-fno-verbose-asm", "-Wno-override-module",
		"-ffp-contract=off", "-mllvm", "-nvptx-fma-level=0"}
	if libdevice != "" {
		args = append(args, "-mlink-builtin-bitcode", libdevice)
	}
	ptx, err := run(ctx, module, t.Clang, args...)
	if match := undefinedFunction.FindStringSubmatch(ptx); match != nil && libdevice != "" {
		return "", fmt.Errorf("%s did not link %s from %s: that takes NVIDIA's libdevice.10.bc, and clang 17 or newer", t.Clang, match[1], libdevice)
	} else if match != nil {
		return "", fmt.Errorf("compiler bug: a kernel calls %s, which a GPU does not have", match[1])
	}
	return ptx, err
}
