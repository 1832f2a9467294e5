package vk

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/internal/format/spv"
)

// PhysicalDevice describes a device that has Vulkan 1.1 and a queue for compute.
type PhysicalDevice struct {
	Name, Driver       string
	Discrete, Emulated bool
	Mesa               bool   // is its vendor
	Memory             uint64 // in its largest heap
	Features
	Limits

	instance     *Instance
	handle       uintptr
	extensions   []*byte // to enable
	memory       physicalDeviceMemoryProperties
	subgroupSize uint32
	family       uint32  // of the queue
	stampBits    uint32  // how many of a timestamp's count
	stampTick    float32 // in nanoseconds
}

// Features are the optional ones that Tenon uses.
type Features struct {
	Float64, Int64, Storage8, Storage16, Addresses, SubgroupArithmetic bool
	Floats                                                             map[int]FloatControls // by width
	DenormIndependence, RoundingIndependence                           Independence
	Matrices                                                           spv.MatrixShape // of cooperative matrices, or zero if the device has none that Tenon can use
}

// Independence says which widths of floats may have an execution mode that the others lack.
type Independence uint32

// The values of VkShaderFloatControlsIndependence, but for none.
const (
	Independence32BitOnly Independence = iota
	IndependenceAll
)

// FloatControls say which execution modes a device has for floats of one width.
type FloatControls struct{ SignedZeroInfNanPreserve, DenormPreserve, RoundingModeRTE bool }

// ExactFloat16 reports whether any shader can have halves with all three of the FloatControls, whatever other floats it has.
// Halves are enabled only together with cooperative matrices.
func (f Features) ExactFloat16() bool {
	settable := func(level Independence, for32, for64 bool) bool {
		return level == IndependenceAll || for64 && (for32 || level == Independence32BitOnly)
	}
	return f.Matrices.Fits() && f.Floats[16] == FloatControls{true, true, true} &&
		settable(f.DenormIndependence, f.Floats[32].DenormPreserve, f.Floats[64].DenormPreserve) &&
		settable(f.RoundingIndependence, f.Floats[32].RoundingModeRTE, f.Floats[64].RoundingModeRTE)
}

// Limits are those that Tenon could otherwise pass.
type Limits struct {
	Invocations, SharedMemory, StorageBuffers, Groups int
	Alignment                                         int    // of the offset of any binding
	Range, Allocation                                 uint64 // the most bytes in a storage buffer's binding, and in a Block
}

// PhysicalDevices returns at least one.
func (i *Instance) PhysicalDevices() ([]*PhysicalDevice, error) {
	handles, err := list(func(count *uint32, into *uintptr) error {
		return i.try("vkEnumeratePhysicalDevices", i.handle, uintptr(unsafe.Pointer(count)), uintptr(unsafe.Pointer(into)))
	})
	if err != nil && !errors.Is(err, errInitialization) { // which is how the loader says that no driver has a device
		return nil, err
	}
	var devices []*PhysicalDevice
	for _, handle := range handles {
		if p := (&PhysicalDevice{instance: i, handle: handle}); p.describe() {
			devices = append(devices, p)
		}
	}
	if len(devices) == 0 {
		return nil, ErrNoDevice
	}
	return devices, nil
}

const (
	queueCompute    = 0x2
	stageCompute    = 0x20 // of shaders
	subgroupNeeds   = 0x1 | 0x4
	typeDiscrete    = 2
	typeCPU         = 4
	vendorMesa      = 0x10005
	heapDeviceLocal = 0x1
)

// describe fills p in, and reports whether it is of use.
func (p *PhysicalDevice) describe() bool {
	var basic physicalDeviceProperties
	p.instance.call("vkGetPhysicalDeviceProperties", p.handle, uintptr(unsafe.Pointer(&basic)))
	families, _ := list(func(count *uint32, into *queueFamilyProperties) error {
		p.instance.call("vkGetPhysicalDeviceQueueFamilyProperties", p.handle, uintptr(unsafe.Pointer(count)), uintptr(unsafe.Pointer(into)))
		return nil
	})
	offered, err := list(func(count *uint32, into *extensionProperties) error {
		return p.instance.try("vkEnumerateDeviceExtensionProperties", p.handle, 0, uintptr(unsafe.Pointer(count)), uintptr(unsafe.Pointer(into)))
	})
	family := slices.IndexFunc(families, func(f queueFamilyProperties) bool { return f.queueFlags&queueCompute != 0 })
	if err != nil || basic.apiVersion < version11 || family < 0 {
		return false
	}
	p.family, p.stampBits, p.stampTick = uint32(family), families[family].timestampValidBits, basic.limits.timestampPeriod
	p.Name, p.Driver = goString(basic.deviceName[:]), fmt.Sprintf("Vulkan %d.%d", basic.apiVersion>>22, basic.apiVersion>>12&0x3ff)
	p.Discrete, p.Emulated, p.Mesa = basic.deviceType == typeDiscrete, basic.deviceType == typeCPU, basic.vendorID == vendorMesa

	const floatControls = "VK_KHR_shader_float_controls"
	newer := basic.apiVersion >= version12
	p.extensions = among(offered, floatControls, "VK_KHR_portability_subset")
	p.queryProperties(newer, newer || len(among(offered, floatControls)) > 0)
	if p.queryFeatures(newer); newer {
		p.queryMatrices(offered)
	}
	p.instance.call("vkGetPhysicalDeviceMemoryProperties", p.handle, uintptr(unsafe.Pointer(&p.memory)))
	for _, heap := range p.memory.memoryHeaps[:p.memory.memoryHeapCount] {
		if heap.flags&heapDeviceLocal != 0 {
			p.Memory = max(p.Memory, heap.size)
		}
	}
	return true
}

// queryProperties asks only for what the device is new enough to know of.
func (p *PhysicalDevice) queryProperties(hasDriver, hasFloats bool) {
	driver, floats := physicalDeviceDriverProperties{sType: 1000196000}, physicalDeviceFloatControlsProperties{sType: 1000197000}
	allocation := physicalDeviceMaintenance3Properties{sType: 1000168000}
	subgroups := physicalDeviceSubgroupProperties{sType: 1000094000, pNext: unsafe.Pointer(&allocation)}
	all := physicalDeviceProperties2{sType: 1000059001, pNext: unsafe.Pointer(&subgroups)}
	if hasDriver {
		driver.pNext, all.pNext = all.pNext, unsafe.Pointer(&driver)
	}
	if hasFloats {
		floats.pNext, all.pNext = all.pNext, unsafe.Pointer(&floats)
	}
	p.instance.call("vkGetPhysicalDeviceProperties2", p.handle, uintptr(unsafe.Pointer(&all)))

	if hasDriver {
		p.Driver = fmt.Sprintf("%s %s, %s", goString(driver.driverName[:]), goString(driver.driverInfo[:]), p.Driver)
	}
	p.SubgroupArithmetic = subgroups.supportedStages&stageCompute != 0 && subgroups.supportedOperations&subgroupNeeds == subgroupNeeds
	p.Floats = map[int]FloatControls{
		16: {floats.shaderSignedZeroInfNanPreserveFloat16 != 0, floats.shaderDenormPreserveFloat16 != 0, floats.shaderRoundingModeRTEFloat16 != 0},
		32: {floats.shaderSignedZeroInfNanPreserveFloat32 != 0, floats.shaderDenormPreserveFloat32 != 0, floats.shaderRoundingModeRTEFloat32 != 0},
		64: {floats.shaderSignedZeroInfNanPreserveFloat64 != 0, floats.shaderDenormPreserveFloat64 != 0, floats.shaderRoundingModeRTEFloat64 != 0},
	}
	p.DenormIndependence, p.RoundingIndependence = Independence(floats.denormBehaviorIndependence), Independence(floats.roundingModeIndependence)
	p.subgroupSize = subgroups.subgroupSize
	l := &all.properties.limits
	p.Limits = Limits{
		Invocations:    toInt(min(l.maxComputeWorkGroupInvocations, l.maxComputeWorkGroupSize[0])),
		SharedMemory:   toInt(l.maxComputeSharedMemorySize),
		StorageBuffers: toInt(l.maxPerStageDescriptorStorageBuffers),
		Groups:         toInt(l.maxComputeWorkGroupCount[0]),
		Alignment:      int(max(l.minStorageBufferOffsetAlignment, l.minUniformBufferOffsetAlignment)),
		Range:          uint64(l.maxStorageBufferRange),
		Allocation:     allocation.maxMemoryAllocationSize,
	}
}

// toInt keeps a limit within what a kernel counts to.
func toInt(limit uint32) int { return int(min(limit, 1<<31-1)) }

// A featureChain is the structures that have the optional features.
type featureChain struct {
	physicalDeviceFeatures2
	shorts    physicalDevice16BitStorageFeatures
	bytes     physicalDevice8BitStorageFeatures
	addresses physicalDeviceBufferDeviceAddressFeatures
}

// newFeatureChain links those of Vulkan 1.1, and of 1.2 if asked.
func newFeatureChain(newer bool) *featureChain {
	c := new(featureChain)
	c.sType, c.shorts.sType, c.bytes.sType, c.addresses.sType = 1000059000, 1000083000, 1000177000, 1000257000
	if c.pNext = unsafe.Pointer(&c.shorts); newer {
		c.shorts.pNext, c.bytes.pNext = unsafe.Pointer(&c.bytes), unsafe.Pointer(&c.addresses)
	}
	return c
}

// pair calls f with each feature's place in the chain and in features.
func (c *featureChain) pair(features *Features, f func(field *uint32, feature *bool)) {
	f(&c.features.shaderFloat64, &features.Float64)
	f(&c.features.shaderInt64, &features.Int64)
	f(&c.shorts.storageBuffer16BitAccess, &features.Storage16)
	f(&c.bytes.storageBuffer8BitAccess, &features.Storage8)
	f(&c.addresses.bufferDeviceAddress, &features.Addresses)
}

func (p *PhysicalDevice) queryFeatures(newer bool) {
	c := newFeatureChain(newer)
	p.instance.call("vkGetPhysicalDeviceFeatures2", p.handle, uintptr(unsafe.Pointer(c)))
	c.pair(&p.Features, func(field *uint32, feature *bool) { *feature = *field != 0 })
}
