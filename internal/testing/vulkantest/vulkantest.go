// Package vulkantest gives tests Vulkan devices under the validation layer, with its synchronisation checks.
//
// It must be used before anything else in the process lists Vulkan devices.
package vulkantest

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/runtime/hal"
	_ "github.com/tenon/tenon/internal/runtime/vulkan" // registers the driver
)

// Devices are those that a test runs on.
type Devices struct {
	Full hal.Device // Mesa's software driver
	// Minimal is the same with the least limits and features that Vulkan 1.1 allows: not even F64.
	Minimal hal.Device

	library uintptr  // the minimal driver
	log     *os.File // of the validation layer
}

// Open skips a test on a machine that lacks the tools, and otherwise fails it for anything that the layer reports.
func Open(t testing.TB) *Devices {
	t.Helper()
	d, err := open()
	if err != nil {
		t.Skipf("no Vulkan tests (tools/install vulkan gets what they need): %v", err)
	}
	t.Cleanup(func() {
		if report, err := io.ReadAll(d.log); len(report) > 0 || err != nil {
			t.Errorf("the validation layer reports (%v):\n%s", err, report[:min(len(report), 4000)])
		}
	})
	return d
}

//go:embed testdata/minimal.c
var minimalSource string

var open = sync.OnceValues(func() (*Devices, error) {
	dir, err := os.MkdirTemp("", "tenon-vulkan-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) // All of it is open by then.
	in := func(name string) string { return filepath.Join(dir, name) }

	cc := exec.Command("cc", "-shared", "-fPIC", "-o", in("minimal.so"), "-xc", "-", "-ldl")
	cc.Stdin = strings.NewReader(minimalSource)
	if output, err := cc.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling the minimal driver: %w\n%s", err, output)
	}
	manifest := fmt.Sprintf(`{"file_format_version": "1.0.0", "ICD": {"api_version": "1.1.0", "library_path": %q}}`, in("minimal.so"))
	d := new(Devices)
	if d.library, err = load(in("minimal.so")); err != nil {
		return nil, err
	}
	err = errors.Join(
		os.WriteFile(in("minimal.json"), []byte(manifest), 0o600),
		os.WriteFile(in("vk_layer_settings.txt"), fmt.Appendf(nil, settings, in("log")), 0o600))
	if err != nil {
		return nil, err
	}
	devices, err := listWith(map[string]string{
		"VK_ADD_DRIVER_FILES": in("minimal.json"), "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "VK_LAYER_SETTINGS_PATH": dir,
	})
	if err != nil {
		return nil, err
	}
	if d.log, err = os.Open(in("log")); err != nil {
		return nil, fmt.Errorf("the validation layer did not start: %w", err)
	}
	for _, device := range devices {
		if name := device.Info().Name; name == "minimal" {
			d.Minimal = device
		} else if strings.HasPrefix(name, "llvmpipe") {
			d.Full = device
		}
	}
	if d.Minimal == nil || d.Full == nil {
		return nil, errors.New("the software driver of Mesa is not installed")
	}
	return d, nil
})

// Newer layers warn that "enables" and "disables" are old names, in the message that is filtered. Older ones know no others.
const settings = `khronos_validation.message_id_filter = 0x7f1922d7
khronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG
khronos_validation.log_filename = %s
khronos_validation.report_flags = error,warn
khronos_validation.enables = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT,VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT
khronos_validation.disables = VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT
`

// listWith lists the devices with some variables set, which child processes are not to see.
func listWith(variables map[string]string) ([]hal.Device, error) {
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
		defer os.Unsetenv(name)
	}
	return hal.Devices("vulkan")
}

// For returns the least device that can run a variant, or skips the test. It takes spv.ExactFloat16 out of the variant's needs: Mesa
// converts halves exactly, though it does not promise to keep their subnormal numbers.
func (d *Devices) For(t testing.TB, v *format.Variant) hal.Device {
	t.Helper()
	if len(v.Features) == 0 {
		return d.Minimal
	}
	if slices.Contains(v.Features, spv.CooperativeMatrix) && !slices.Contains(d.Full.Info().Features, spv.CooperativeMatrix) {
		t.Skip("this Mesa has no cooperative matrices: 'make cooperative' runs them")
	}
	v.Features = slices.DeleteFunc(slices.Clone(v.Features), func(need string) bool { return need == spv.ExactFloat16 })
	return d.Full
}

// Validate holds each of a variant's shaders to spirv-val.
func Validate(t testing.TB, v format.Variant) {
	t.Helper()
	if _, err := exec.LookPath("spirv-val"); err != nil {
		t.Skipf("tools/install vulkan gets what this test needs: %v", err)
	}
	for _, e := range v.Executables {
		validator := exec.Command("spirv-val", "--target-env", "vulkan1.1", "-")
		validator.Stdin = bytes.NewReader(e.Code)
		output, err := validator.CombinedOutput()
		if bytes.Contains(output, fmt.Append(nil, "Invalid capability operand: ", spv.CapCooperativeMatrix)) {
			t.Skip("this spirv-val is older than cooperative matrices: 'tools/install spirv' gets a newer one")
		}
		if err != nil {
			t.Fatalf("spirv-val refuses kernel %v of variant %s: %v\n%s", e.Kernels, v.Name, err, output)
		}
	}
}
