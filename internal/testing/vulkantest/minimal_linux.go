//go:build amd64 || arm64

package vulkantest

import (
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tenon/tenon/internal/runtime/vulkan/vk"
)

func load(library string) (uintptr, error) { return purego.Dlopen(library, purego.RTLD_NOW) }

func (d *Devices) variable(name string) *atomic.Int32 {
	address, err := purego.Dlsym(d.library, name)
	if err != nil {
		panic(err)
	}
	return *(**atomic.Int32)(unsafe.Pointer(&address))
}

// Calls returns how often a command, such as vkQueueSubmit, has reached the minimal device.
func (d *Devices) Calls(command string) int { return int(d.variable("calls_" + command).Load()) }

// Fail makes a command of the minimal device fail, until restore is called or the test ends.
func (d *Devices) Fail(t testing.TB, command string, with vk.Result) (restore func()) {
	t.Helper()
	result := d.variable("result_" + command)
	result.Store(int32(with))
	restore = func() { result.Store(0) }
	t.Cleanup(restore)
	return restore
}
