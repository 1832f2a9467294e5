package spv

import (
	"fmt"
	"strconv"
	"strings"
)

// The optional features that a variant may name, as Vulkan spells them.
const (
	Float64            = "shaderFloat64"
	Int64              = "shaderInt64"
	Storage8           = "storageBuffer8BitAccess"
	Storage16          = "storageBuffer16BitAccess"
	Addresses          = "bufferDeviceAddress"
	CooperativeMatrix  = "cooperativeMatrix"  // of F16 into F32 in a MatrixShape, with the features that such shaders need
	ExactFloat16       = "exactFloat16"       // shaderFloat16, with all of the FloatModes for 16 bits
	SubgroupArithmetic = "subgroupArithmetic" // the bit of subgroupSupportedOperations
)

// Features gives the feature that each optional capability needs.
var Features = map[uint32]string{
	CapFloat64:                        Float64,
	CapCooperativeMatrix:              CooperativeMatrix,
	CapInt64:                          Int64,
	CapStorageBuffer8BitAccess:        Storage8,
	CapStorageBuffer16BitAccess:       Storage16,
	CapPhysicalStorageBufferAddresses: Addresses,
	CapGroupNonUniformArithmetic:      SubgroupArithmetic,
}

// The limits that a variant may ask to be higher than the specification's minimum.
const (
	Invocations    = "maxComputeWorkGroupInvocations"
	SharedMemory   = "maxComputeSharedMemorySize"
	StorageBuffers = "maxPerStageDescriptorStorageBuffers"
)

// Minimums are what every device has of each limit.
var Minimums = map[string]int{Invocations: 128, SharedMemory: 16 << 10, StorageBuffers: 4}

// AtLeast spells the need for a limit to have some value.
func AtLeast(limit string, value int) string { return fmt.Sprint(limit, ">=", value) }

// Met reports whether a device meets a need. The device has a 1 for each of its features, and the value of each limit.
func Met(need string, device map[string]int) bool {
	name, number, isLimit := strings.Cut(need, ">=")
	if !isLimit {
		return device[name] != 0
	}
	value, err := strconv.Atoi(number)
	return err == nil && device[name] >= value
}
