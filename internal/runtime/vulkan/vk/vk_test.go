package vk

import (
	"errors"
	"fmt"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"unsafe"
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
	fenceCreateInfo{}, queryPoolCreateInfo{},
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
	instance, err := Open(Loader)
	if err == nil {
		_, err = instance.PhysicalDevices()
	}
	if err != nil && strings.Contains(err.Error(), "cannot load") {
		t.Skip(err)
	}
	if !errors.Is(err, ErrNoDevice) {
		t.Errorf("got %v, want %v", err, ErrNoDevice)
	}
}
