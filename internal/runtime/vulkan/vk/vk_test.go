package vk

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/format/spv"
)

// roots lead to every structure, through their fields.
var roots = []any{
	instanceCreateInfo{}, extensionProperties{}, physicalDeviceProperties2{}, physicalDeviceSubgroupProperties{},
	physicalDeviceMaintenance3Properties{}, physicalDeviceFloatControlsProperties{}, physicalDeviceDriverProperties{},
	physicalDeviceFeatures2{}, physicalDevice16BitStorageFeatures{}, physicalDevice8BitStorageFeatures{},
	physicalDeviceBufferDeviceAddressFeatures{}, queueFamilyProperties{}, physicalDeviceMemoryProperties{}, deviceCreateInfo{},
	bufferCreateInfo{}, memoryRequirements{}, memoryAllocateInfo{}, memoryAllocateFlagsInfo{}, bufferDeviceAddressInfo{},
	shaderModuleCreateInfo{}, descriptorSetLayoutCreateInfo{}, pipelineLayoutCreateInfo{}, computePipelineCreateInfo{},
	pipelineCacheCreateInfo{}, descriptorPoolCreateInfo{}, descriptorSetAllocateInfo{}, writeDescriptorSet{},
	commandPoolCreateInfo{}, commandBufferAllocateInfo{}, commandBufferBeginInfo{}, memoryBarrier{}, bufferCopy{}, submitInfo{},
	fenceCreateInfo{}, queryPoolCreateInfo{}, physicalDeviceShaderFloat16Int8Features{}, physicalDeviceVulkanMemoryModelFeatures{},
	physicalDeviceSubgroupSizeControlFeatures{},
}

func TestStructuresMatchTheHeader(t *testing.T) {
	compile := func(source string) ([]byte, error) {
		cc := exec.Command("cc", "-fsyntax-only", "-xc", "-")
		cc.Stdin = strings.NewReader("#include <stddef.h>\n#include <vulkan/vulkan_core.h>\n" + source)
		return cc.CombinedOutput()
	}
	if output, err := compile(""); err != nil || unsafe.Sizeof(uintptr(0)) != 8 {
		t.Skipf("this needs 64 bits, a C compiler and Vulkan's headers: %v\n%s", err, output)
	}
	var checks strings.Builder
	var check func(s reflect.Type)
	check = func(s reflect.Type) {
		for s.Kind() == reflect.Pointer || s.Kind() == reflect.Array {
			s = s.Elem()
		}
		if s.Kind() != reflect.Struct {
			return
		}
		name := "Vk" + strings.ToUpper(s.Name()[:1]) + s.Name()[1:]
		fmt.Fprintf(&checks, "_Static_assert(sizeof(%s) == %d, \"size\");\n", name, s.Size())
		for f := range s.Fields() {
			if field := strings.NewReplacer("kind", "type", "length", "range").Replace(f.Name); field != "_" {
				fmt.Fprintf(&checks, "_Static_assert(offsetof(%s, %s) == %d && sizeof((%[1]s){0}.%[2]s) == %[4]d, \"field\");\n", name, field, f.Offset, f.Type.Size())
				check(f.Type)
			}
		}
	}
	for _, root := range roots {
		check(reflect.TypeOf(root))
	}
	checks.WriteString("#ifdef VK_KHR_cooperative_matrix\n")
	check(reflect.TypeFor[physicalDeviceCooperativeMatrixFeaturesKHR]())
	check(reflect.TypeFor[cooperativeMatrixPropertiesKHR]())
	checks.WriteString("#endif\n")
	if output, err := compile(checks.String()); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestMissingLoader(t *testing.T) {
	if _, err := Open("libvulkan-absent.so"); err == nil || !strings.Contains(err.Error(), "cannot load the Vulkan loader") {
		t.Errorf("got %v", err)
	}
}

func TestMissingDriver(t *testing.T) {
	for _, variable := range []string{"VK_DRIVER_FILES", "VK_ICD_FILENAMES"} {
		t.Setenv(variable, t.TempDir())
	}
	_, err := Devices([]string{"libvulkan-absent.so", Libraries()[0]})
	if err != nil && strings.Contains(err.Error(), "cannot load") {
		t.Skip(err)
	}
	if !errors.Is(err, ErrNoDevice) {
		t.Errorf("got %v, want %v", err, ErrNoDevice)
	}
}

func TestWhereAMacHasVulkan(t *testing.T) {
	root := t.TempDir()
	for variable, folder := range map[string]string{"VULKAN_SDK": "sdk", "HOMEBREW_PREFIX": "brew", "HOME": "home", "USERPROFILE": "home"} {
		t.Setenv(variable, filepath.Join(root, folder))
	}
	want := []string{"libvulkan.1.dylib"}
	for _, name := range []string{
		"sdk/lib/libvulkan.1.dylib", "home/VulkanSDK/1.4.100.0/macOS/lib/libvulkan.1.dylib", "home/VulkanSDK/1.4.99.0/macOS/lib/libvulkan.1.dylib",
		"brew/lib/libMoltenVK.dylib", "home/VulkanSDK/1.4.99.0/macOS/lib/libMoltenVK.dylib",
	} {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)); err != nil {
			t.Fatal(err)
		}
		want = append(want, path)
	}
	got := slices.DeleteFunc(librariesOn("darwin"), func(path string) bool { return strings.HasPrefix(path, "/usr/local/") })
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRemediesSuitTheSystem(t *testing.T) {
	for _, system := range []string{"linux", "darwin", "windows"} {
		loader, driver := remedies(system)
		for _, remedy := range []string{loader, driver} {
			if strings.Contains(remedy, "Debian") != (system == "linux") || strings.Contains(remedy, "brew") != (system == "darwin") {
				t.Errorf("on %s: %s", system, remedy)
			}
		}
	}
}

func TestHalvesAreExactOnlyIfNoOtherFloatCanTakeTheirModesAway(t *testing.T) {
	const none Independence = 2
	all, flushes := FloatControls{true, true, true}, FloatControls{true, false, true}
	for _, test := range []struct {
		independence  Independence
		f16, f32, f64 FloatControls
		want          bool
	}{
		{IndependenceAll, all, flushes, flushes, true},
		{IndependenceAll, flushes, all, all, false},
		{Independence32BitOnly, all, flushes, all, true},
		{Independence32BitOnly, all, all, flushes, false},
		{none, all, all, all, true},
		{none, all, flushes, all, false},
	} {
		f := Features{
			Floats: map[int]FloatControls{16: test.f16, 32: test.f32, 64: test.f64}, Matrices: spv.MatrixShape{16, 16, 16, 32},
			DenormIndependence: test.independence, RoundingIndependence: none,
		}
		if f.ExactFloat16() != test.want {
			t.Errorf("%+v gives %v", test, !test.want)
		}
	}
}
