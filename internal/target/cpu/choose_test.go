package cpu

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/target/toolchain"
)

func TestChoose(t *testing.T) {
	tools, err := toolchain.Find()
	if err != nil {
		t.Skip(err)
	}
	for names, want := range map[string]string{
		"armv7,armv7-vfp":      "armv7-neon arm 4 [vfp3d16 neon]; armv7-vfp arm 4 [vfp3d16]; ",
		"arm64-neon,apple-m1":  "apple-m1 arm64 4 [neon dotprod fullfp16]; arm64-neon arm64 4 [neon]; ",
		"cortex-a53":           "cortex-a53 arm64 4 [neon]; ",
		"cortex-a7":            "cortex-a7 arm 4 [vfp3d16 neon hwdiv-arm]; ",
		"x86-64,x86-64-v2":     "x86-64-v2 amd64 4 [sse4.2 ssse3 popcnt]; x86-64 amd64 4 []; ",
		"x86-64-v3,alderlake":  "alderlake amd64 8 [sse4.2 avx avx2 fma f16c bmi bmi2 lzcnt movbe ssse3 popcnt avxvnni]; x86-64-v3 ",
		"cortex-m4":            `the CPU "cortex-m4" is too small`,
		"arm1176jzf-s":         "is too small",
		"cortex-a53+nosimd":    "is too small",
		"i486":                 `unknown CPU "i486": name an architecture (amd64, arm64, armv7), one of their levels (x86-64-v4-bf16,`,
		"x86-64,":              `unknown CPU ""`,
		"cortex-a76/../../a76": "unknown CPU",
	} {
		cpus, err := choose(tools, strings.Split(names, ","))
		got := ""
		for _, c := range cpus {
			got += fmt.Sprintf("%s %s %d %v; ", c.Name, c.Arch, c.Lanes, c.Requires)
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s\nwant %s", names, got, want)
		}
	}
}
