package vk

import (
	"structs"
	"unsafe"
)

// These are the structures of vulkan_core.h, under their own names without the Vk. A test holds their sizes and the
// places of their fields to that header.
type (
	applicationInfo struct {
		_                  structs.HostLayout
		sType              uint32
		pNext              unsafe.Pointer
		pApplicationName   *byte
		applicationVersion uint32
		pEngineName        *byte
		engineVersion      uint32
		apiVersion         uint32
	}
	instanceCreateInfo struct {
		_                       structs.HostLayout
		sType                   uint32
		pNext                   unsafe.Pointer
		flags                   uint32
		pApplicationInfo        *applicationInfo
		enabledLayerCount       uint32
		ppEnabledLayerNames     **byte
		enabledExtensionCount   uint32
		ppEnabledExtensionNames **byte
	}
	extensionProperties struct {
		_             structs.HostLayout
		extensionName [256]byte
		specVersion   uint32
	}
	physicalDeviceProperties2 struct {
		_          structs.HostLayout
		sType      uint32
		pNext      unsafe.Pointer
		properties physicalDeviceProperties
	}
	physicalDeviceProperties struct {
		_                 structs.HostLayout
		apiVersion        uint32
		driverVersion     uint32
		vendorID          uint32
		deviceID          uint32
		deviceType        uint32
		deviceName        [256]byte
		pipelineCacheUUID [16]byte
		limits            physicalDeviceLimits
		sparseProperties  [5]uint32
	}
	physicalDeviceLimits struct {
		_                                   structs.HostLayout
		_                                   [7]uint32
		maxStorageBufferRange               uint32
		_                                   [11]uint32
		maxPerStageDescriptorStorageBuffers uint32
		_                                   [34]uint32
		maxComputeSharedMemorySize          uint32
		maxComputeWorkGroupCount            [3]uint32
		maxComputeWorkGroupInvocations      uint32
		maxComputeWorkGroupSize             [3]uint32
		_                                   [18]uint32
		minUniformBufferOffsetAlignment     uint64
		minStorageBufferOffsetAlignment     uint64
		_                                   [22]uint32
		timestampPeriod                     float32
		_                                   [19]uint32
	}
	physicalDeviceSubgroupProperties struct {
		_                         structs.HostLayout
		sType                     uint32
		pNext                     unsafe.Pointer
		subgroupSize              uint32
		supportedStages           uint32
		supportedOperations       uint32
		quadOperationsInAllStages uint32
	}
	physicalDeviceMaintenance3Properties struct {
		_                       structs.HostLayout
		sType                   uint32
		pNext                   unsafe.Pointer
		maxPerSetDescriptors    uint32
		maxMemoryAllocationSize uint64
	}
	physicalDeviceFloatControlsProperties struct {
		_                                     structs.HostLayout
		sType                                 uint32
		pNext                                 unsafe.Pointer
		denormBehaviorIndependence            uint32
		roundingModeIndependence              uint32
		shaderSignedZeroInfNanPreserveFloat16 uint32
		shaderSignedZeroInfNanPreserveFloat32 uint32
		shaderSignedZeroInfNanPreserveFloat64 uint32
		shaderDenormPreserveFloat16           uint32
		shaderDenormPreserveFloat32           uint32
		shaderDenormPreserveFloat64           uint32
		shaderDenormFlushToZeroFloat16        uint32
		shaderDenormFlushToZeroFloat32        uint32
		shaderDenormFlushToZeroFloat64        uint32
		shaderRoundingModeRTEFloat16          uint32
		shaderRoundingModeRTEFloat32          uint32
		shaderRoundingModeRTEFloat64          uint32
		shaderRoundingModeRTZFloat16          uint32
		shaderRoundingModeRTZFloat32          uint32
		shaderRoundingModeRTZFloat64          uint32
	}
	physicalDeviceDriverProperties struct {
		_                  structs.HostLayout
		sType              uint32
		pNext              unsafe.Pointer
		driverID           uint32
		driverName         [256]byte
		driverInfo         [256]byte
		conformanceVersion [4]byte
	}
	physicalDeviceFeatures2 struct {
		_        structs.HostLayout
		sType    uint32
		pNext    unsafe.Pointer
		features physicalDeviceFeatures
	}
	physicalDeviceFeatures struct {
		_             structs.HostLayout
		_             [39]uint32
		shaderFloat64 uint32
		shaderInt64   uint32
		_             [14]uint32
	}
	physicalDevice16BitStorageFeatures struct {
		_                                  structs.HostLayout
		sType                              uint32
		pNext                              unsafe.Pointer
		storageBuffer16BitAccess           uint32
		uniformAndStorageBuffer16BitAccess uint32
		storagePushConstant16              uint32
		storageInputOutput16               uint32
	}
	physicalDevice8BitStorageFeatures struct {
		_                                 structs.HostLayout
		sType                             uint32
		pNext                             unsafe.Pointer
		storageBuffer8BitAccess           uint32
		uniformAndStorageBuffer8BitAccess uint32
		storagePushConstant8              uint32
	}
	physicalDeviceBufferDeviceAddressFeatures struct {
		_                                structs.HostLayout
		sType                            uint32
		pNext                            unsafe.Pointer
		bufferDeviceAddress              uint32
		bufferDeviceAddressCaptureReplay uint32
		bufferDeviceAddressMultiDevice   uint32
	}
	queueFamilyProperties struct {
		_                           structs.HostLayout
		queueFlags                  uint32
		queueCount                  uint32
		timestampValidBits          uint32
		minImageTransferGranularity [3]uint32
	}
	physicalDeviceMemoryProperties struct {
		_               structs.HostLayout
		memoryTypeCount uint32
		memoryTypes     [32]memoryType
		memoryHeapCount uint32
		memoryHeaps     [16]memoryHeap
	}
	memoryType struct {
		_             structs.HostLayout
		propertyFlags uint32
		heapIndex     uint32
	}
	memoryHeap struct {
		_     structs.HostLayout
		size  uint64
		flags uint32
	}
	deviceQueueCreateInfo struct {
		_                structs.HostLayout
		sType            uint32
		pNext            unsafe.Pointer
		flags            uint32
		queueFamilyIndex uint32
		queueCount       uint32
		pQueuePriorities *float32
	}
	deviceCreateInfo struct {
		_                       structs.HostLayout
		sType                   uint32
		pNext                   unsafe.Pointer
		flags                   uint32
		queueCreateInfoCount    uint32
		pQueueCreateInfos       *deviceQueueCreateInfo
		enabledLayerCount       uint32
		ppEnabledLayerNames     **byte
		enabledExtensionCount   uint32
		ppEnabledExtensionNames **byte
		pEnabledFeatures        *physicalDeviceFeatures
	}
	bufferCreateInfo struct {
		_                     structs.HostLayout
		sType                 uint32
		pNext                 unsafe.Pointer
		flags                 uint32
		size                  uint64
		usage                 uint32
		sharingMode           uint32
		queueFamilyIndexCount uint32
		pQueueFamilyIndices   *uint32
	}
	memoryRequirements struct {
		_              structs.HostLayout
		size           uint64
		alignment      uint64
		memoryTypeBits uint32
	}
	memoryAllocateInfo struct {
		_               structs.HostLayout
		sType           uint32
		pNext           unsafe.Pointer
		allocationSize  uint64
		memoryTypeIndex uint32
	}
	memoryAllocateFlagsInfo struct {
		_          structs.HostLayout
		sType      uint32
		pNext      unsafe.Pointer
		flags      uint32
		deviceMask uint32
	}
	bufferDeviceAddressInfo struct {
		_      structs.HostLayout
		sType  uint32
		pNext  unsafe.Pointer
		buffer uintptr
	}
	shaderModuleCreateInfo struct {
		_        structs.HostLayout
		sType    uint32
		pNext    unsafe.Pointer
		flags    uint32
		codeSize uintptr
		pCode    *uint32
	}
	descriptorSetLayoutBinding struct {
		_                  structs.HostLayout
		binding            uint32
		descriptorType     uint32
		descriptorCount    uint32
		stageFlags         uint32
		pImmutableSamplers *uintptr
	}
	descriptorSetLayoutCreateInfo struct {
		_            structs.HostLayout
		sType        uint32
		pNext        unsafe.Pointer
		flags        uint32
		bindingCount uint32
		pBindings    *descriptorSetLayoutBinding
	}
	pushConstantRange struct {
		_          structs.HostLayout
		stageFlags uint32
		offset     uint32
		size       uint32
	}
	pipelineLayoutCreateInfo struct {
		_                      structs.HostLayout
		sType                  uint32
		pNext                  unsafe.Pointer
		flags                  uint32
		setLayoutCount         uint32
		pSetLayouts            *uintptr
		pushConstantRangeCount uint32
		pPushConstantRanges    *pushConstantRange
	}
	pipelineShaderStageCreateInfo struct {
		_                   structs.HostLayout
		sType               uint32
		pNext               unsafe.Pointer
		flags               uint32
		stage               uint32
		module              uintptr
		pName               *byte
		pSpecializationInfo unsafe.Pointer
	}
	computePipelineCreateInfo struct {
		_                  structs.HostLayout
		sType              uint32
		pNext              unsafe.Pointer
		flags              uint32
		stage              pipelineShaderStageCreateInfo
		layout             uintptr
		basePipelineHandle uintptr
		basePipelineIndex  int32
	}
	pipelineCacheCreateInfo struct {
		_               structs.HostLayout
		sType           uint32
		pNext           unsafe.Pointer
		flags           uint32
		initialDataSize uintptr
		pInitialData    unsafe.Pointer
	}
	descriptorPoolSize struct {
		_               structs.HostLayout
		kind            uint32
		descriptorCount uint32
	}
	descriptorPoolCreateInfo struct {
		_             structs.HostLayout
		sType         uint32
		pNext         unsafe.Pointer
		flags         uint32
		maxSets       uint32
		poolSizeCount uint32
		pPoolSizes    *descriptorPoolSize
	}
	descriptorSetAllocateInfo struct {
		_                  structs.HostLayout
		sType              uint32
		pNext              unsafe.Pointer
		descriptorPool     uintptr
		descriptorSetCount uint32
		pSetLayouts        *uintptr
	}
	descriptorBufferInfo struct {
		_      structs.HostLayout
		buffer uintptr
		offset uint64
		length uint64
	}
	writeDescriptorSet struct {
		_                structs.HostLayout
		sType            uint32
		pNext            unsafe.Pointer
		dstSet           uintptr
		dstBinding       uint32
		dstArrayElement  uint32
		descriptorCount  uint32
		descriptorType   uint32
		pImageInfo       unsafe.Pointer
		pBufferInfo      *descriptorBufferInfo
		pTexelBufferView *uintptr
	}
	commandPoolCreateInfo struct {
		_                structs.HostLayout
		sType            uint32
		pNext            unsafe.Pointer
		flags            uint32
		queueFamilyIndex uint32
	}
	commandBufferAllocateInfo struct {
		_                  structs.HostLayout
		sType              uint32
		pNext              unsafe.Pointer
		commandPool        uintptr
		level              uint32
		commandBufferCount uint32
	}
	commandBufferBeginInfo struct {
		_                structs.HostLayout
		sType            uint32
		pNext            unsafe.Pointer
		flags            uint32
		pInheritanceInfo unsafe.Pointer
	}
	memoryBarrier struct {
		_             structs.HostLayout
		sType         uint32
		pNext         unsafe.Pointer
		srcAccessMask uint32
		dstAccessMask uint32
	}
	bufferCopy struct {
		_         structs.HostLayout
		srcOffset uint64
		dstOffset uint64
		size      uint64
	}
	submitInfo struct {
		_                    structs.HostLayout
		sType                uint32
		pNext                unsafe.Pointer
		waitSemaphoreCount   uint32
		pWaitSemaphores      *uintptr
		pWaitDstStageMask    unsafe.Pointer
		commandBufferCount   uint32
		pCommandBuffers      *uintptr
		signalSemaphoreCount uint32
		pSignalSemaphores    *uintptr
	}
	fenceCreateInfo struct {
		_     structs.HostLayout
		sType uint32
		pNext unsafe.Pointer
		flags uint32
	}
	queryPoolCreateInfo struct {
		_                  structs.HostLayout
		sType              uint32
		pNext              unsafe.Pointer
		flags              uint32
		queryType          uint32
		queryCount         uint32
		pipelineStatistics uint32
	}
)
