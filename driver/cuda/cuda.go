// Package cuda lets modules run on NVIDIA's GPUs. Import it for its effect, and name the device when loading a module
// that was compiled for the target "cuda":
//
//	import _ "github.com/tenon/tenon/driver/cuda"
//
//	m, err := tenon.Load(module, tenon.WithDevice("cuda"))
//
// It needs Linux on amd64 or arm64, a Turing or newer GPU, and NVIDIA's driver 525 or newer, whose libcuda.so.1 it opens
// when a device is first asked for. It needs neither cgo nor a CUDA toolkit, but makes the program dynamically linked.
//
// It has been tested against a simulation of that library, and has not run on a GPU.
package cuda

import (
	"github.com/tenon/tenon/internal/runtime/cuda"
	"github.com/tenon/tenon/internal/runtime/hal"
)

func init() { hal.Register("cuda", cuda.Devices) }
