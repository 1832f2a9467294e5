package cuda

import (
	"fmt"
	"structs"
	"unsafe"

	"github.com/tenon/tenon/internal/format/errkind"
)

// The types of cuda.h. A test holds these, the constants and the functions to that header.
type (
	result  int32   // CUresult
	handle  uintptr // a context, module, function, stream, event, graph or node
	address uint64  // CUdeviceptr
)

// kernelNodeParams is CUDA_KERNEL_NODE_PARAMS_v2.
type kernelNodeParams struct {
	_                               structs.HostLayout
	function                        handle `c:"func"`
	gridDimX, gridDimY, gridDimZ    uint32
	blockDimX, blockDimY, blockDimZ uint32
	sharedMemBytes                  uint32
	kernelParams                    **uint64
	extra                           unsafe.Pointer
	kern, ctx                       handle
}

const (
	errorOutOfMemory           = 2
	errorStubLibrary           = 34
	errorDeviceUnavailable     = 46
	errorNoDevice              = 100
	errorJITCompilerNotFound   = 221
	errorUnsupportedPTXVersion = 222
	errorIllegalAddress        = 700
	errorLaunchTimeout         = 702
	errorSystemDriverMismatch  = 803

	deviceAttributeIntegrated             = 18
	deviceAttributeComputeCapabilityMajor = 75
	deviceAttributeComputeCapabilityMinor = 76

	jitErrorLogBuffer          = 5
	jitErrorLogBufferSizeBytes = 6

	funcAttributeMaxDynamicSharedSizeBytes = 8

	streamNonBlocking = 1
)

// basic is the functions that every driver has, with which an old one is told apart. Each field binds the symbol that is
// "cu" and its name.
var basic struct {
	DriverGetVersion func(version *int32) result
	GetErrorName     func(r result, name **byte) result
	GetErrorString   func(r result, text **byte) result
}

// cu is the other functions. All are in the driver for CUDA 12.0.
var cu struct {
	Init                   func(flags uint32) result
	DeviceGetCount         func(count *int32) result
	DeviceGet              func(device *int32, ordinal int32) result
	DeviceGetName          func(name *byte, size, device int32) result
	DeviceTotalMem_v2      func(bytes *uintptr, device int32) result
	DeviceGetAttribute     func(value *int32, attribute, device int32) result
	DevicePrimaryCtxRetain func(context *handle, device int32) result
	CtxPushCurrent_v2      func(context handle) result
	CtxPopCurrent_v2       func(context *handle) result

	ModuleLoadDataEx  func(module *handle, image *byte, count uint32, options *int32, values unsafe.Pointer) result
	ModuleGetFunction func(function *handle, module handle, name *byte) result
	FuncSetAttribute  func(function handle, attribute, value int32) result
	ModuleUnload      func(module handle) result

	MemGetInfo_v2      func(free, total *uintptr) result
	MemAlloc_v2        func(memory *address, size uintptr) result
	MemFree_v2         func(memory address) result
	MemHostAlloc       func(memory **byte, size uintptr, flags uint32) result
	MemFreeHost        func(memory *byte) result
	MemcpyHtoDAsync_v2 func(dst address, src *byte, size uintptr, stream handle) result
	MemcpyDtoHAsync_v2 func(dst *byte, src address, size uintptr, stream handle) result
	MemcpyDtoDAsync_v2 func(dst, src address, size uintptr, stream handle) result

	StreamCreate      func(stream *handle, flags uint32) result
	StreamSynchronize func(stream handle) result
	StreamDestroy_v2  func(stream handle) result
	EventCreate       func(event *handle, flags uint32) result
	EventRecord       func(event, stream handle) result
	EventElapsedTime  func(milliseconds *float32, start, end handle) result // Its _v2 came only with CUDA 12.8.
	EventDestroy_v2   func(event handle) result

	LaunchKernel func(function handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32, stream handle,
		params **uint64, extra unsafe.Pointer) result
	GraphCreate                     func(graph *handle, flags uint32) result
	GraphAddKernelNode_v2           func(node *handle, graph handle, after *handle, count uintptr, params *kernelNodeParams) result
	GraphInstantiateWithFlags       func(exec *handle, graph handle, flags uint64) result
	GraphExecKernelNodeSetParams_v2 func(exec, node handle, params *kernelNodeParams) result
	GraphLaunch                     func(exec, stream handle) result
	GraphDestroy                    func(graph handle) result
	GraphExecDestroy                func(exec handle) result
}

const (
	libraryName    = "libcuda.so.1"
	oldestVersion  = 12000
	upgradeAdvice  = "install NVIDIA's driver 525 or newer"
	passGPUsAdvice = "in a container, pass the GPU in (docker run --gpus all)"
)

var remedies = map[result]string{
	errorOutOfMemory:           "use smaller inputs or fewer calls at once, or stop other programs on the GPU, which nvidia-smi lists",
	errorStubLibrary:           "the library that was found is a toolkit's stub: take its folder out of LD_LIBRARY_PATH",
	errorDeviceUnavailable:     "another process has the GPU to itself: see the compute mode that nvidia-smi shows",
	errorNoDevice:              "check that nvidia-smi lists a GPU and that CUDA_VISIBLE_DEVICES does not hide it; " + passGPUsAdvice,
	errorJITCompilerNotFound:   "install libnvidia-ptxjitcompiler.so.1, which is a part of NVIDIA's driver",
	errorUnsupportedPTXVersion: "install a newer driver from NVIDIA",
	errorIllegalAddress:        "this is a bug in Tenon, and CUDA cannot be used again until the process restarts",
	errorLaunchTimeout:         "a GPU that drives a display limits how long a kernel runs: restart the process with smaller inputs or on another GPU",
	errorSystemDriverMismatch:  "the driver's library and its kernel module differ: reboot after upgrading the driver",
}

// contextLost lists the results after which every call fails until the process restarts, by their names less CUDA_ERROR_.
var contextLost = map[result]string{
	214: "ECC_UNCORRECTABLE", 220: "NVLINK_UNCORRECTABLE", 226: "CONTAINED", errorIllegalAddress: "ILLEGAL_ADDRESS", errorLaunchTimeout: "LAUNCH_TIMEOUT",
	709: "CONTEXT_IS_DESTROYED", 710: "ASSERT", 714: "HARDWARE_STACK_ERROR", 715: "ILLEGAL_INSTRUCTION", 716: "MISALIGNED_ADDRESS",
	717: "INVALID_ADDRESS_SPACE", 718: "INVALID_PC", 719: "LAUNCH_FAILED", 721: "TENSOR_MEMORY_LEAK",
	810: "MPS_CLIENT_TERMINATED", 911: "EXTERNAL_DEVICE",
}

// A driverError is a failure that the driver reported.
type driverError struct {
	code        result
	doing, text string
}

func (e *driverError) Error() string {
	if remedy, ok := remedies[e.code]; ok {
		return fmt.Sprintf("%s: %s; %s", e.doing, e.text, remedy)
	}
	return e.doing + ": " + e.text
}

func (e *driverError) Is(kind error) bool {
	return kind == errkind.ErrOutOfMemory && e.code == errorOutOfMemory || kind == errkind.ErrDeviceLost && contextLost[e.code] != ""
}

// check returns an error unless r is success.
func (r result) check(doing string) error {
	if r == 0 {
		return nil
	}
	var name, text *byte
	if basic.GetErrorName(r, &name) != 0 || basic.GetErrorString(r, &text) != 0 {
		return &driverError{r, doing, fmt.Sprint("CUDA error ", r)}
	}
	return &driverError{r, doing, fmt.Sprintf("%s (%s)", goString(text), goString(name))}
}

func cString[T string | []byte](text T) *byte {
	return &append(append(make([]byte, 0, len(text)+1), text...), 0)[0]
}

// allocPinned returns host memory that the GPU copies to and from by itself.
func allocPinned(size int) ([]byte, error) {
	var memory *byte
	if err := cu.MemHostAlloc(&memory, uintptr(size), 0).check("pinning host memory for CUDA"); err != nil {
		return nil, err
	}
	return unsafe.Slice(memory, size), nil
}

// loadModule has the driver assemble PTX.
func loadModule(ptx []byte) (module handle, err error) {
	log := make([]byte, 4096)
	options := [...]int32{jitErrorLogBuffer, jitErrorLogBufferSizeBytes}
	values := struct {
		_    structs.HostLayout
		log  *byte
		size uintptr
	}{log: &log[0], size: uintptr(len(log) - 1)}
	err = cu.ModuleLoadDataEx(&module, cString(ptx), uint32(len(options)), &options[0], unsafe.Pointer(&values)).check("assembling CUDA kernels")
	if err != nil && log[0] != 0 {
		err = fmt.Errorf("%w\n%s", err, goString(&log[0]))
	}
	return module, err
}
