package toolchain

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/machine"
)

// usable has the features that help kernels and that the runtime can detect.
var usable = map[string][]string{
	"amd64": slices.Concat(machine.X86V4, []string{"ssse3", "popcnt", "avx512vnni", "avxvnni", "avx512bf16"}),
	"arm64": {"neon", "dotprod", "fullfp16", "i8mm", "bf16"},
	"arm":   {"vfp3d16", "neon", "hwdiv-arm"},
}

var (
	chipPattern = regexp.MustCompile(`"target-cpu"="([^"]*)" "target-features"="([^"]*)"`)
	armAProfile = regexp.MustCompile(`\+armv([7-9][.0-9]*-a|7s|7ve)\b`)
)

// Chip returns the CPU for one of LLVM's names, such as znver4 or cortex-a76, and false if clang knows no such chip.
// A name that both ARM architectures have means the one of 64 bits.
//
// The code keeps to the chip's usable features, so that a module never needs one that the runtime cannot check for.
func (t *Toolchain) Chip(ctx context.Context, name string) (machine.CPU, bool, error) {
	for _, try := range [][2]string{{"amd64", "-march="}, {"arm64", "-mcpu="}, {"arm", "-mcpu="}} {
		arch, flag := try[0], try[1]
		module, err := run(ctx, "void f(void) {}", t.Clang, "-x", "c", "-", "-S", "-emit-llvm", "-o", "-", "--target="+triples[arch], flag+name)
		match := chipPattern.FindStringSubmatch(module)
		if err != nil || match == nil || name == "" {
			continue
		}
		features := strings.Split(match[2], ",")
		requires := slices.DeleteFunc(slices.Clone(usable[arch]), func(f string) bool { return !slices.Contains(features, "+"+f) })
		c := machine.NewCPU(name, arch, requires, "")
		if arch == "arm64" && !c.Has("neon") || arch == "arm" && (!c.Has("vfp3d16") || !armAProfile.MatchString(match[2])) {
			return machine.CPU{}, false, fmt.Errorf("the CPU %q is too small: kernels need ARMv7-A with VFPv3, or arm64 with NEON", name)
		}
		if arch != "arm" { // whose back end cannot take a chip's timings without its instructions
			c.Tune = match[1]
		}
		return c, true, nil
	}
	return machine.CPU{}, false, ctx.Err()
}
