package cpu

// Package x/sys/cpu would serve, but lacks F16C, LZCNT and MOVBE, which x86-64-v3 includes.

func cpuid(leaf, subleaf uint32) (eax, ebx, ecx, edx uint32)

// xcr0 returns the sets of registers that the operating system saves.
func xcr0() uint32

func detect() map[string]bool {
	const (
		eax, ebx, ecx, edx = 0, 1, 2, 3
		extended           = 0x8000_0000
		ymm, zmm           = 0b110, 0b1110_0110
		osxsave            = 27
	)
	query := func(leaf, subleaf uint32) (r [4]uint32) {
		if highest, _, _, _ := cpuid(leaf&extended, 0); leaf <= highest {
			r[eax], r[ebx], r[ecx], r[edx] = cpuid(leaf, subleaf)
		}
		return r
	}
	basic, more, evenMore, amd := query(1, 0), query(7, 0), query(7, 1), query(extended+1, 0)
	var saved uint32
	if basic[ecx]>>osxsave&1 != 0 {
		saved = xcr0()
	}
	found := map[string]bool{}
	for _, f := range []struct {
		name       string
		word       uint32
		bit, needs uint32
	}{
		{"sse", basic[edx], 25, 0},
		{"sse2", basic[edx], 26, 0},
		{"sse3", basic[ecx], 0, 0},
		{"ssse3", basic[ecx], 9, 0},
		{"fma", basic[ecx], 12, ymm},
		{"cx16", basic[ecx], 13, 0},
		{"sse4.1", basic[ecx], 19, 0},
		{"sse4.2", basic[ecx], 20, 0},
		{"movbe", basic[ecx], 22, 0},
		{"popcnt", basic[ecx], 23, 0},
		{"xsave", basic[ecx], 26, 0},
		{"avx", basic[ecx], 28, ymm},
		{"f16c", basic[ecx], 29, ymm},
		{"bmi", more[ebx], 3, 0},
		{"avx2", more[ebx], 5, ymm},
		{"bmi2", more[ebx], 8, 0},
		{"avx512f", more[ebx], 16, zmm},
		{"avx512dq", more[ebx], 17, zmm},
		{"avx512cd", more[ebx], 28, zmm},
		{"avx512bw", more[ebx], 30, zmm},
		{"avx512vl", more[ebx], 31, zmm},
		{"avx512vnni", more[ecx], 11, zmm},
		{"avxvnni", evenMore[eax], 4, ymm},
		{"sahf", amd[ecx], 0, 0},
		{"lzcnt", amd[ecx], 5, 0},
	} {
		if f.word>>f.bit&1 != 0 && saved&f.needs == f.needs {
			found[f.name] = true
		}
	}
	return found
}
