package cuda

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testing/cudatest"
)

var constants = map[string]int{
	"CUDA_ERROR_OUT_OF_MEMORY": errorOutOfMemory, "CUDA_ERROR_STUB_LIBRARY": errorStubLibrary,
	"CUDA_ERROR_DEVICE_UNAVAILABLE": errorDeviceUnavailable, "CUDA_ERROR_NO_DEVICE": errorNoDevice,
	"CUDA_ERROR_JIT_COMPILER_NOT_FOUND": errorJITCompilerNotFound, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": errorUnsupportedPTXVersion,
	"CUDA_ERROR_ILLEGAL_ADDRESS": errorIllegalAddress, "CUDA_ERROR_LAUNCH_TIMEOUT": errorLaunchTimeout,
	"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": errorSystemDriverMismatch, "CU_DEVICE_ATTRIBUTE_INTEGRATED": deviceAttributeIntegrated,
	"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR":    deviceAttributeComputeCapabilityMajor,
	"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR":    deviceAttributeComputeCapabilityMinor,
	"CU_JIT_ERROR_LOG_BUFFER":                         jitErrorLogBuffer,
	"CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES":              jitErrorLogBufferSizeBytes,
	"CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES": funcAttributeMaxDynamicSharedSizeBytes,
	"CU_STREAM_NON_BLOCKING":                          streamNonBlocking,
}

// TestBindingsMatchTheHeader has a C compiler hold every symbol, argument, field and constant to NVIDIA's headers.
func TestBindingsMatchTheHeader(t *testing.T) {
	toolkit := cudatest.NeedToolkit(t)
	headers, _ := filepath.Glob(filepath.Join(toolkit, "targets", "*", "include", "cuda.h"))
	if _, err := exec.LookPath("cc"); err != nil || len(headers) == 0 {
		t.Skipf("this needs a C compiler, and cuda.h in %s", toolkit)
	}
	cc := func(source string, args ...string) string {
		cmd := exec.Command("cc", append(args, "-I", filepath.Dir(headers[0]), "-x", "c", "-")...)
		cmd.Stdin = strings.NewReader("#include <stddef.h>\n#include <cuda.h>\n" + source)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return string(output)
	}
	var checks strings.Builder
	assert := func(about, format string, args ...any) {
		fmt.Fprintf(&checks, "_Static_assert(%s, %q);\n", fmt.Sprintf(format, args...), about)
	}
	var sameType func(about, value string, typ reflect.Type)
	sameType = func(about, value string, typ reflect.Type) {
		example := "0"
		if typ == reflect.TypeFor[handle]() || typ.Kind() == reflect.Pointer || typ.Kind() == reflect.UnsafePointer {
			example = "(void *)0"
		} else if typ.Kind() == reflect.Float32 {
			example = "0.0"
		}
		assert(about, "sizeof(%s) == %d", value, typ.Size())
		if typ.Kind() != reflect.Struct {
			assert(about, "__builtin_classify_type(%s) == __builtin_classify_type(%s)", value, example)
		}
		if typ.Kind() == reflect.Pointer && typ != reflect.TypeFor[*byte]() && typ != reflect.TypeFor[*uint64]() { // which stand for void *
			sameType(about, "*"+value, typ.Elem())
		}
	}

	// With this macro the header declares every version of a function, under the name that the library exports.
	const allVersions = "-D__CUDA_API_VERSION_INTERNAL"
	declarations, macros, typedefs := cc("", "-E", "-P", allVersions), cc("", "-E", "-dM"), cc("#include <cudaTypedefs.h>", "-E", "-P")
	for _, f := range slices.Concat(reflect.VisibleFields(reflect.TypeOf(basic)), reflect.VisibleFields(reflect.TypeOf(cu))) {
		symbol := "cu" + f.Name
		match := regexp.MustCompile(`CUresult\s+` + symbol + `\(([^)]*)\)`).FindStringSubmatch(declarations)
		if match == nil || strings.Count(match[1], ",")+1 != f.Type.NumIn() {
			t.Errorf("%s is bound as %v, and the header has %q", symbol, f.Type, match)
			continue
		}
		for i, param := range strings.Split(match[1], ",") {
			typ := regexp.MustCompile(`\w+\s*$`).ReplaceAllString(param, "")
			sameType(symbol+": "+param, "((struct { "+typ+" x; } *)0)->x", f.Type.In(i))
		}
		if strings.Contains(macros, "#define "+symbol+" ") && symbol != "cuEventElapsedTime" {
			t.Errorf("the header has a newer version of %s", symbol)
		}
		// The typedef for a version of a function is named for the release that brought it.
		base, _, _ := strings.Cut(symbol, "_")
		for _, match := range regexp.MustCompile(`PFN_`+base+`_v(\d{5})\)`).FindAllStringSubmatch(typedefs, -1) {
			if match[1] > fmt.Sprint(oldestVersion) && symbol != "cuEventElapsedTime" {
				t.Errorf("%s is of release %s, which is after the oldest that is accepted", symbol, match[1])
			}
		}
	}
	for _, f := range reflect.VisibleFields(reflect.TypeFor[kernelNodeParams]())[1:] {
		name := cmp.Or(f.Tag.Get("c"), f.Name)
		assert(name, "offsetof(CUDA_KERNEL_NODE_PARAMS, %s) == %d", name, f.Offset)
		sameType(name, "((CUDA_KERNEL_NODE_PARAMS *)0)->"+name, f.Type)
	}
	for name, value := range constants {
		assert(name, "%s == %d", name, value)
	}
	for value, name := range contextLost {
		assert(name, "CUDA_ERROR_%s == %d", name, value)
	}
	text, err := os.ReadFile(headers[0])
	must(t, err)
	sticky := regexp.MustCompile(`(?:inconsistent[\s*]+state|relaunched)[^/]*/\s*CUDA_ERROR_(\w+)`).FindAllSubmatch(text, -1)
	if len(sticky) == 0 {
		t.Error("the header names no error that needs a new process")
	}
	for _, match := range sticky {
		if !slices.Contains(slices.Collect(maps.Values(contextLost)), string(match[1])) {
			t.Errorf("CUDA_ERROR_%s needs a new process, and does not mark the device as lost", match[1])
		}
	}
	cc(checks.String(), "-fsyntax-only", allVersions)
}
