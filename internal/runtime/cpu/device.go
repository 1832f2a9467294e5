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

// device is the processors of this machine. What outlives a call on it is Go memory.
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

func (device) Release(*hal.Buffer) {}

func (device) Upload(dst *hal.Buffer, host []byte) error {
	copy(dst.Host, host)
	return nil
}

func (device) Download(host []byte, src *hal.Buffer) error {
	copy(host, src.Host)
	return nil
}
