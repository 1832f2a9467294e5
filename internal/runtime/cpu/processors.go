package cpu

import (
	"runtime"
	"sync/atomic"

	"github.com/tenon/tenon/internal/runtime/procfs"
)

// The process has one budget of threads for all modules and calls. Callers always work, and helpers take what
// they leave, so under load each call runs on its own thread with nothing lost to sharing.
var (
	maxProcs   atomic.Int32 // GOMAXPROCS, as of the latest call
	processors atomic.Int32 // what Processors made of that
	callers    atomic.Int32
	helpers    atomic.Int32
)

func spareProcessors() int32 { return processors.Load() - callers.Load() - helpers.Load() }

// Processors returns how many threads can run kernels at once: GOMAXPROCS, but no more than the CPUs that the process may run
// on or its container's quota. Helpers spin, so any beyond that would only take time from the threads that they wait for.
//
// Go's default for GOMAXPROCS follows the quota but is never less than 2. The quota is read again whenever GOMAXPROCS changes.
func Processors() int {
	if n := runtime.GOMAXPROCS(0); maxProcs.Load() != int32(n) {
		usable := min(n, runtime.NumCPU())
		if quota := procfs.CPUQuota(); quota > 0 {
			usable = min(usable, quota)
		}
		processors.Store(int32(usable))
		maxProcs.Store(int32(n))
	}
	return int(processors.Load())
}
