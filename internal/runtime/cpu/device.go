package cpu

import (
	"runtime"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/mem"
)

func init() {
	hal.Register("cpu", func() ([]hal.Device, error) {
		if err := Available(); err != nil {
			return nil, err
		}
		return []hal.Device{device{}}, nil
	})
}

// device is the processors of this machine. What outlives a call on it is Go memory, but for the caches of a State.
type device struct{}

func (device) Info() hal.Info {
	return hal.Info{
		Target: "cpu", Name: runtime.GOARCH + " CPU", Kind: hal.CPU, Memory: mem.Installed(),
		Arch: runtime.GOARCH, Features: Features(),
	}
}

func (device) Choose(variants []format.Variant) (*format.Variant, error) { return Choose(variants) }

func (device) Allocate(b *hal.Buffer, size int) error {
	host, err := hal.HostMemory(size)
	*b = outside(host)
	return err
}

// AllocateZeros maps a large buffer, in small pages: with huge ones, the first entry of each head would commit all of a cache.
func (d device) AllocateZeros(b *hal.Buffer, size int) error {
	const worthMapping = 64 << 10
	if size < worthMapping {
		err := d.Allocate(b, size)
		clear(b.Host)
		return err
	}
	host, err := mem.MapSparingly(size)
	if err != nil {
		return hal.NoRoom(size, err)
	}
	mem.AvoidHugePages(host)
	*b = outside(host)
	b.Memory = mapped{}
	return nil
}

// mapped is the Memory of a buffer that is not Go's.
type mapped struct{}

func (device) Release(b *hal.Buffer) {
	if b.Memory != nil {
		_ = mem.Unmap(b.Host) // It is the whole of a mapping.
	}
}

func (device) Upload(dst *hal.Buffer, host []byte) error {
	mem.CopyAll(dst.Host, host)
	return nil
}

func (device) Download(host []byte, src *hal.Buffer) error {
	mem.CopyAll(host, src.Host)
	return nil
}
