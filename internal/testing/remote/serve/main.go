// Serve runs the modules that arrive on standard input, while the collector and the profiler interrupt their kernels.
package main

import (
	"io"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/tenon/tenon/internal/testing/remote"
)

// busy is standard input, and a ticker that stands still while the server waits for that, so that
// an idle server takes no time from the compiler.
type busy struct{ *time.Ticker }

const period = 10 * time.Millisecond

func (b busy) Read(p []byte) (int, error) {
	b.Stop()
	defer b.Reset(period)
	return os.Stdin.Read(p)
}

func main() {
	if err := pprof.StartCPUProfile(io.Discard); err != nil {
		log.Fatal(err)
	}
	input := busy{time.NewTicker(period)}
	go func() {
		for range input.C {
			runtime.GC()
		}
	}()
	if err := remote.Serve(input, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
