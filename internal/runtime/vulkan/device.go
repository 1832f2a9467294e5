// Package vulkan runs programs of the target "vulkan". Importing it registers the driver.
package vulkan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/vulkan/vk"
)

func init() {
	hal.Register("vulkan", sync.OnceValues(listDevices))
}

func listDevices() ([]hal.Device, error) {
	all, err := vk.Devices(vk.Libraries())
	var devices []hal.Device
	for i, p := range all {
		devices = append(devices, newDevice(p, i))
	}
	return devices, err
}

// A device is opened when it is first used, and stays open unless it is lost.
type device struct {
	physical *vk.PhysicalDevice
	info     hal.Info
	has      map[string]int // as spv.Met wants it

	mu    sync.Mutex
	open  *connection
	users int // executables and allocated buffers
}

func newDevice(p *vk.PhysicalDevice, ordinal int) *device {
	d := &device{
		physical: p,
		info:     hal.Info{Target: "vulkan", Ordinal: ordinal, Name: p.Name, Kind: hal.Integrated, Memory: int64(p.Memory), Driver: p.Driver},
		has:      map[string]int{spv.Invocations: p.Invocations, spv.SharedMemory: p.SharedMemory, spv.StorageBuffers: p.StorageBuffers},
	}
	if p.Discrete {
		d.info.Kind = hal.Discrete
	} else if p.Emulated {
		d.info.Kind = hal.Software
	}
	for limit, value := range d.has {
		d.info.Features = append(d.info.Features, spv.AtLeast(limit, value))
	}
	for feature, present := range map[string]bool{
		spv.Float64: p.Float64, spv.Int64: p.Int64, spv.Storage8: p.Storage8, spv.Storage16: p.Storage16,
		spv.CooperativeMatrix: p.Matrices.Fits(), spv.ExactFloat16: p.ExactFloat16(),
		spv.Addresses: p.Addresses, spv.SubgroupArithmetic: p.SubgroupArithmetic,
	} {
		if present {
			d.has[feature], d.info.Features = 1, append(d.info.Features, feature)
		}
	}
	slices.Sort(d.info.Features)
	return d
}

func (d *device) Info() hal.Info { return d.info }

func (d *device) Choose(variants []format.Variant) (*format.Variant, error) {
	var lacks []string
	for i := range variants {
		if lacks = slices.DeleteFunc(slices.Clone(variants[i].Features), func(need string) bool { return spv.Met(need, d.has) }); len(lacks) == 0 {
			return &variants[i], nil
		}
	}
	switch {
	case len(variants) == 0:
		return nil, errors.New("the module has no shaders")
	case slices.Contains(lacks, spv.Float64):
		return nil, fmt.Errorf("the model computes in f64, and %s lacks %s: convert the model to f32, or use another device", d.info.Name, spv.Float64)
	}
	return nil, fmt.Errorf("the module needs %s, which %s lacks", strings.Join(lacks, ", "), d.info.Name)
}

// acquire returns the connection, which lasts until a matching release.
func (d *device) acquire() (*connection, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open == nil {
		var err error
		if d.open, err = connect(d.physical); err != nil {
			return nil, fmt.Errorf("cannot open %s: %w", d.info.Name, err)
		}
	}
	if err := d.open.alive(); err != nil {
		return nil, err
	}
	d.users++
	return d.open, nil
}

// release gives back all memory after the last user. Only then can a lost device be opened again.
func (d *device) release() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.users--; d.users > 0 {
		return
	}
	d.open.heap.Trim()
	d.open.transfers.Discard()
	if d.open.Lost() {
		d.open.Close()
		d.open = nil
	}
}

// held returns the connection to one who has acquired it.
func (d *device) held() *connection {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.open
}

func (d *device) Allocate(b *hal.Buffer, size int) error {
	c, err := d.acquire()
	if err != nil {
		return err
	}
	if err = c.heap.Allocate(b, size); err != nil {
		d.release()
	}
	return err
}

func (d *device) Release(b *hal.Buffer) {
	d.held().heap.Release(b)
	d.release()
}

func (d *device) Upload(dst *hal.Buffer, host []byte) error {
	return d.held().transfer(func(s *stream) error { return s.Write(dst, host) })
}

func (d *device) Download(host []byte, src *hal.Buffer) error {
	return d.held().transfer(func(s *stream) error { return s.Read(host, src) })
}
