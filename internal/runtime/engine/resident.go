package engine

import (
	"runtime"
	"sync"

	"github.com/tenon/tenon/internal/runtime/hal"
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
	r.cleanup = runtime.AddCleanup(r, func(b hal.Buffer) { d.Release(&b) }, r.Buffer)
	return r, nil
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
