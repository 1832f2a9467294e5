package cuda

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestChoose(t *testing.T) {
	for names, want := range map[string]string{
		"":                  "[sm_80 sm_75]",
		"sm_75 sm_90 sm_86": "[sm_90 sm_86 sm_75]",
		"sm_120 sm_100":     "[sm_90]",
		"sm_70":             "sm_70 is too old: CUDA code needs sm_75 (Turing) or newer; use the target and device vulkan or cpu",
		"8.6":               `unknown CUDA architecture "8.6": write sm_ and the compute capability, such as sm_86 for 8.6`,
	} {
		chips, err := choose(strings.Fields(names))
		got := fmt.Sprint(chips)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q gave %s, want %s", names, got, want)
		}
	}
}

func TestFindLibdevice(t *testing.T) {
	toolkit, empty := t.TempDir(), t.TempDir()
	file := filepath.Join(toolkit, "nvvm", "libdevice", "libdevice.10.bc")
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ option, home, path, bin, want string }{
		{option: file, want: file},
		{option: filepath.Dir(file), want: file},
		{option: toolkit, want: file},
		{option: "auto", home: toolkit, want: file},
		{option: "auto", home: empty, path: toolkit, want: file},
		{option: "auto", bin: filepath.Join(toolkit, "bin"), want: file},
		{option: "auto", home: empty, want: "there is no libdevice, since none of CUDA_HOME, CUDA_PATH and CUDA_BIN_PATH names a toolkit that has it"},
		{option: empty, home: toolkit, want: "there is no libdevice at " + empty},
		{option: "", home: toolkit},
	} {
		t.Setenv("CUDA_HOME", test.home)
		t.Setenv("CUDA_PATH", test.path)
		t.Setenv("CUDA_BIN_PATH", test.bin)
		got, err := findLibdevice(test.option)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%+v gave %q", test, got)
		}
	}
}
