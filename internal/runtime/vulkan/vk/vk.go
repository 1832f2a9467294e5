// Package vk calls the part of Vulkan 1.1 that compute needs, through purego. It holds all of the driver's unsafe code.
//
// Handles are passed in one register, so it runs only on systems of 64 bits.
package vk

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/format/errkind"
)

// Result is a VkResult other than success.
type Result int32

// The results that callers tell apart.
const (
	ErrOutOfHostMemory    Result = -1
	ErrOutOfDeviceMemory  Result = -2
	ErrDeviceLost         Result = -4
	errInitialization     Result = -3
	errIncompatibleDriver Result = -9
)

var causes = map[Result]string{
	ErrOutOfHostMemory:    "out of host memory",
	ErrOutOfDeviceMemory:  "out of device memory",
	errInitialization:     "the driver could not start",
	ErrDeviceLost:         "the device was lost",
	-5:                    "memory could not be mapped",
	-6:                    "a layer is not installed",
	-7:                    "the driver lacks an extension",
	-8:                    "the device lacks a feature",
	errIncompatibleDriver: "no driver is installed",
	-10:                   "the device has too many objects",
}

func (r Result) Error() string {
	if cause, ok := causes[r]; ok {
		return cause
	}
	return fmt.Sprintf("VkResult %d", int32(r))
}

// Is gives a result its kind of error.
func (r Result) Is(kind error) bool {
	return kind == errkind.ErrOutOfMemory && (r == ErrOutOfHostMemory || r == ErrOutOfDeviceMemory) || kind == errkind.ErrDeviceLost && r == ErrDeviceLost
}

// Instance is the Vulkan loader, with the drivers that it found. It lasts as long as the process.
type Instance struct {
	handle   uintptr
	lookUp   uintptr  // vkGetInstanceProcAddr
	commands sync.Map // their addresses, by name
}

const (
	version11 = 1<<22 | 1<<12
	version12 = 1<<22 | 2<<12
)

// Open loads a library, which is normally one of Libraries.
func Open(library string) (*Instance, error) {
	lookUp, err := findSymbol(library, "vkGetInstanceProcAddr")
	if err != nil {
		return nil, fmt.Errorf("cannot load the Vulkan loader (%s): %w", loaderRemedy, err)
	}
	global := &Instance{lookUp: lookUp}
	if global.address("vkEnumerateInstanceVersion") == 0 {
		return nil, fmt.Errorf("%s has only Vulkan 1.0, and Tenon needs 1.1: update it", library)
	}
	offered, err := list(func(count *uint32, into *extensionProperties) error {
		return global.try("vkEnumerateInstanceExtensionProperties", 0, uintptr(unsafe.Pointer(count)), uintptr(unsafe.Pointer(into)))
	})
	if err != nil {
		return nil, err
	}
	info := instanceCreateInfo{sType: 1, pApplicationInfo: &applicationInfo{pEngineName: cString("Tenon"), apiVersion: version12}}
	// Drivers that translate to another interface, as on macOS, are listed only on request.
	if wanted := among(offered, "VK_KHR_portability_enumeration"); len(wanted) > 0 {
		info.flags, info.enabledExtensionCount, info.ppEnabledExtensionNames = 1, 1, &wanted[0]
	}
	i := &Instance{lookUp: lookUp}
	err = global.try("vkCreateInstance", uintptr(unsafe.Pointer(&info)), 0, uintptr(unsafe.Pointer(&i.handle)))
	if errors.Is(err, errIncompatibleDriver) {
		return nil, ErrNoDevice
	}
	return i, err
}

func (i *Instance) address(command string) uintptr {
	if address, ok := i.commands.Load(command); ok {
		return address.(uintptr)
	}
	address := callC(i.lookUp, i.handle, uintptr(unsafe.Pointer(cString(command))))
	i.commands.Store(command, address)
	return address
}

// call runs a command. What its arguments point to is on the heap, which does not move, and lives until it returns.
//
//go:uintptrescapes
func (i *Instance) call(command string, args ...uintptr) uintptr {
	return callC(i.address(command), args...)
}

// try runs a command that returns a VkResult.
//
//go:uintptrescapes
func (i *Instance) try(command string, args ...uintptr) error {
	if r := Result(i.call(command, args...)); r < 0 {
		return fmt.Errorf("%w (%s)", r, command)
	}
	return nil
}

// list asks a command how many there are of something, and then for them.
func list[T any](enumerate func(count *uint32, into *T) error) ([]T, error) {
	var count uint32
	if err := enumerate(&count, nil); err != nil || count == 0 {
		return nil, err
	}
	all := make([]T, count)
	err := enumerate(&count, &all[0])
	return all[:count], err
}

// among returns those of the wanted extensions that are offered.
func among(offered []extensionProperties, wanted ...string) (names []*byte) {
	for _, e := range offered {
		if name := goString(e.extensionName[:]); slices.Contains(wanted, name) {
			names = append(names, cString(name))
		}
	}
	return names
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

func goString(array []byte) string {
	s, _, _ := strings.Cut(string(array), "\x00")
	return s
}
