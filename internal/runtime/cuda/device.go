// Package cuda runs programs on NVIDIA's GPUs, through the driver's own library and with no cgo.
//
// The driver keeps the current context for each thread, and a goroutine may move to another thread at any time. So every
// call into it is made within device.do.
package cuda

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/gpu"
	"github.com/tenon/tenon/internal/runtime/hal"
)

// Devices is the hal.Driver.
var Devices = sync.OnceValues(func() ([]hal.Device, error) { return list(libraryName) })

func list(library string) ([]hal.Device, error) {
	version, err := openLibrary(library)
	if err != nil {
		return nil, err
	}
	if err := cu.Init(0).check("starting CUDA"); err != nil {
		return nil, err
	}
	var count int32
	if err := cu.DeviceGetCount(&count).check("counting CUDA devices"); err != nil {
		return nil, err
	}
	devices := make([]hal.Device, count)
	for i := range devices {
		if devices[i], err = newDevice(i, version); err != nil {
			return nil, err
		}
	}
	return devices, nil
}

type device struct {
	info       hal.Info
	id         int32 // CUdevice
	capability int
	context    atomic.Uintptr // the primary context, which is retained when first needed and then for good
	heap       *gpu.Heap

	transferMu sync.Mutex
	transfers  *queue // for Upload and Download; nil until then
}

func newDevice(ordinal int, driver string) (*device, error) {
	d := new(device)
	var name [256]byte
	var memory uintptr
	var major, minor, integrated int32
	if err := cu.DeviceGet(&d.id, int32(ordinal)).check("finding a CUDA device"); err != nil {
		return nil, err
	}
	err := cmp.Or(
		cu.DeviceGetName(&name[0], int32(len(name)-1), d.id),
		cu.DeviceTotalMem_v2(&memory, d.id),
		cu.DeviceGetAttribute(&major, deviceAttributeComputeCapabilityMajor, d.id),
		cu.DeviceGetAttribute(&minor, deviceAttributeComputeCapabilityMinor, d.id),
		cu.DeviceGetAttribute(&integrated, deviceAttributeIntegrated, d.id),
	).check("describing a CUDA device")
	d.capability = int(10*major + minor)
	d.info = hal.Info{
		Target: "cuda", Ordinal: ordinal, Name: goString(&name[0]), Kind: hal.Discrete, Memory: int64(memory), Driver: driver,
		Arch: fmt.Sprint("sm_", d.capability),
	}
	if integrated != 0 {
		d.info.Kind = hal.Integrated
	}
	d.heap = gpu.NewHeap(d.memory())
	return d, err
}

// do runs f on one thread, with the device's context current. It leaves the thread as it was, for other users of CUDA
// in the process. Calls may nest.
func (d *device) do(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	context := handle(d.context.Load())
	if context == 0 {
		// Goroutines that race here are given the same context.
		if err := cu.DevicePrimaryCtxRetain(&context, d.id).check("opening " + d.String()); err != nil {
			return err
		}
		d.context.Store(uintptr(context))
	}
	if err := cu.CtxPushCurrent_v2(context).check("entering a CUDA context"); err != nil {
		return err
	}
	defer cu.CtxPopCurrent_v2(&context)
	return f()
}

// destroy frees something. That fails only where the context is broken, which an earlier error has said.
func (d *device) destroy(f func()) {
	_ = d.do(func() error {
		f()
		return nil
	})
}

func (d *device) String() string { return fmt.Sprintf("%s (%s)", d.info.ID(), d.info.Name) }

func (d *device) Info() hal.Info { return d.info }

func (d *device) Choose(variants []format.Variant) (*format.Variant, error) {
	if d.capability < format.OldestComputeCapability {
		return nil, fmt.Errorf("%v is %s, and Tenon's CUDA code needs sm_%d (Turing) or newer: use the target and device vulkan or cpu",
			d, d.info.Arch, format.OldestComputeCapability)
	}
	var have []string
	for i, v := range variants {
		if needed, ok := format.ComputeCapability(v.Arch); ok && needed <= d.capability {
			return &variants[i], nil
		}
		have = append(have, v.Arch)
	}
	return nil, fmt.Errorf("%v is %s, and the module's CUDA code is for %s or newer: compile it with --cuda-arch %[2]s",
		d, d.info.Arch, strings.Join(have, " or "))
}

func (d *device) Allocate(b *hal.Buffer, size int) error { return d.heap.Allocate(b, size) }

func (d *device) Release(b *hal.Buffer) { d.heap.Release(b) }

func (d *device) Upload(dst *hal.Buffer, host []byte) error {
	return d.transfer(func(q *queue) error { return q.upload(addressOf(dst), host) })
}

func (d *device) Download(host []byte, src *hal.Buffer) error {
	return d.transfer(func(q *queue) error { return q.download(host, addressOf(src)) })
}

// transfer lends f the device's own queue, and waits for what f puts there.
func (d *device) transfer(f func(*queue) error) error {
	d.transferMu.Lock()
	defer d.transferMu.Unlock()
	return d.do(func() (err error) {
		if d.transfers == nil {
			if d.transfers, err = newQueue(); err != nil {
				return err
			}
		}
		return cmp.Or(f(d.transfers), d.transfers.wait())
	})
}
