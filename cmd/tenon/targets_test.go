package main

import (
	"strings"
	"testing"
)

func TestModuleForEveryTarget(t *testing.T) {
	enterScratch(t)
	command(t, "compile sub.onnx -o all.tenon --target * --cpu x86-64 --cuda-arch sm_80", statusDone)
	wantOutput(t, "inspect all.tenon --extract code", "executables for cpu", "executables for cuda", "executables for vulkan")
	for name, mark := range map[string]string{"cpu-x86-64.so": "\x7fELF", "cuda-sm_80.ptx": ".target sm_80", "vulkan-baseline.spv": "\x03\x02\x23\x07"} {
		if !strings.Contains(readFile(t, "code/"+name), mark) {
			t.Errorf("%s lacks %q", name, mark)
		}
	}
	command(t, "compile sub.onnx -o gpu.tenon --target vulkan", statusDone)
	wantFailure(t, "run gpu.tenon", statusFailed, `no code for device "cpu": it was compiled with --target vulkan`)
	wantFailure(t, "run gpu.tenon --device cuda:1", statusFailed, `no code for device "cuda:1"`)
	wantFailure(t, "run sub.onnx --device cpu:1", statusFailed, `there is no device "cpu:1": this machine has cpu`)
}
