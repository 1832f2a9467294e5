package engine

import (
	"runtime"
	"sync"

	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// Resident is the memory of a tensor that stays on a device between calls. It goes back to the device when its owner
// has released it and nothing holds it, or else when it is collected.
type Resident struct {
	Device hal.Device
	Buffer hal.Buffer

	mu       sync.Mutex
	holds    int
	released bool
	cleanup  runtime.Cleanup
}

// NewResident returns size bytes of a device's memory, with any content.
func NewResident(d hal.Device, size int) (*Resident, error) {
	r := &Resident{Device: d}
	if err := d.Allocate(&r.Buffer, size); err != nil {
		return nil, err
	}
	return r.collected(), nil
}

// collected has r's memory freed if r is forgotten.
func (r *Resident) collected() *Resident {
	d := r.Device
	r.cleanup = runtime.AddCleanup(r, func(b hal.Buffer) { d.Release(&b) }, r.Buffer)
	return r
}

// NewZeros is NewResident for zeros, which take no memory until they are written if the device can do that.
func NewZeros(d hal.Device, size int) (*Resident, error) {
	if paged, ok := d.(hal.Paged); ok {
		r := &Resident{Device: d}
		if err := paged.AllocateZeros(&r.Buffer, size); err != nil {
			return nil, err
		}
		return r.collected(), nil
	}
	r, err := NewResident(d, size)
	if err != nil {
		return nil, err
	}
	zeros, err := hal.HostMemory(size)
	if clear(zeros); err == nil {
		err = d.Upload(&r.Buffer, zeros)
	}
	if err != nil {
		r.Release()
		return nil, err
	}
	return r, nil
}

// CopyRows copies from a tensor of r's size and device, which it takes as rows of stride bytes. Of each it copies at least the
// first filled.
func (r *Resident) CopyRows(from *Resident, filled, stride int) error {
	defer runtime.KeepAlive(r)
	if _, paged := r.Device.(hal.Paged); paged {
		for start := 0; start < r.Buffer.Size; start += stride {
			mem.CopyAll(r.Buffer.Host[start:], from.Buffer.Host[start:][:filled])
		}
		return nil
	}
	host, err := hal.HostMemory(r.Buffer.Size)
	if err == nil {
		err = r.Device.Download(host, &from.Buffer)
	}
	if err != nil {
		return err
	}
	return r.Device.Upload(&r.Buffer, host)
}

// Hold keeps the memory until Drop. It reports false, and needs no Drop, if the owner has released it.
func (r *Resident) Hold() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.released {
		r.holds++
	}
	return !r.released
}

// Drop ends a Hold.
func (r *Resident) Drop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holds--
	r.freeIfUnused()
}

// Release ends the owner's claim. A second time it does nothing.
func (r *Resident) Release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.released {
		r.released = true
		r.freeIfUnused()
	}
}

func (r *Resident) freeIfUnused() {
	if r.released && r.holds == 0 {
		r.cleanup.Stop()
		r.Device.Release(&r.Buffer)
		r.Buffer = hal.Buffer{}
	}
}
