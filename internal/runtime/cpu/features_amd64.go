package cpu

import "golang.org/x/sys/cpu"

func detect() map[string]bool {
	x := &cpu.X86
	return map[string]bool{
		"sse2": x.HasSSE2, "ssse3": x.HasSSSE3, "sse4.2": x.HasSSE42, "popcnt": x.HasPOPCNT,
		"bmi": x.HasBMI1, "bmi2": x.HasBMI2, "lzcnt": x.HasLZCNT, "movbe": x.HasMOVBE,
		"avx": x.HasAVX, "avx2": x.HasAVX2, "fma": x.HasAVX && x.HasFMA, "f16c": x.HasAVX && x.HasF16C, "avxvnni": x.HasAVX2 && x.HasAVXVNNI,
		"avx512f": x.HasAVX512F, "avx512bw": x.HasAVX512BW, "avx512cd": x.HasAVX512CD, "avx512dq": x.HasAVX512DQ,
		"avx512vl": x.HasAVX512VL, "avx512vnni": x.HasAVX512VNNI, "avx512bf16": x.HasAVX512BF16,
	}
}
