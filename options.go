package tenon

import (
	"fmt"

	"github.com/tenon/tenon/internal/runtime/engine"
)

// Option changes how Load and Open load a module.
type Option func(*engine.Options)

// WithDevice chooses where the module runs: "cpu", which is the default, or "auto" for the best device that both
// the module and the machine have.
func WithDevice(name string) Option {
	return func(o *engine.Options) { o.Device = name }
}

// WithThreads limits how many threads work on one call. The default, 0, allows GOMAXPROCS. All calls in the
// process share GOMAXPROCS threads, and results do not depend on how many take part.
func WithThreads(n int) Option {
	return func(o *engine.Options) { o.Threads = n }
}

// WithMemoryLimit makes a call fail if its temporaries and outputs would take more than so many bytes at once.
// The default, 0, allows as much as the machine has.
func WithMemoryLimit(bytes int64) Option {
	return func(o *engine.Options) { o.MemoryLimit = bytes }
}

func settle(options []Option) (engine.Options, error) {
	o := engine.Options{Device: "cpu"}
	for _, apply := range options {
		apply(&o)
	}
	switch {
	case o.Threads < 0:
		return o, fmt.Errorf("the number of threads is %d: give a positive number, or 0 for all", o.Threads)
	case o.MemoryLimit < 0:
		return o, fmt.Errorf("the memory limit is %d: give a positive number of bytes, or 0 for none", o.MemoryLimit)
	}
	return o, nil
}
