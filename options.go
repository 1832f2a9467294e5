package tenon

import (
	"fmt"

	"github.com/tenon/tenon/internal/runtime/engine"
)

// Option changes how Load and Open load a module.
type Option func(*engine.Options)

// WithDevice chooses where the module runs: "cpu", which is the default; "vulkan" or "cuda" for the best GPU of that
// kind, or a name like "cuda:1" for one of several; or "auto" for the best device that both the module and the machine
// have. A GPU needs its driver, which a blank import of driver/vulkan or driver/cuda adds to the program.
func WithDevice(name string) Option {
	return func(o *engine.Options) { o.Device = name }
}

// WithThreads limits how many threads work on one call. The default, 0, allows all. The calls in a process share
// GOMAXPROCS threads, or fewer if it has fewer CPUs or a lower quota. Results do not depend on how many take part.
func WithThreads(n int) Option {
	return func(o *engine.Options) { o.Threads = n }
}

// WithMemoryLimit makes a call fail with ErrOutOfMemory if its temporaries and outputs would take more than so many
// bytes at once. The default, 0, allows as much as a GPU has, or as the machine, the container and the process allow.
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
