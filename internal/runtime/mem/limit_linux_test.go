//go:build !race

// The race detector is left out because its own memory would count.

package mem

import (
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

func TestWhatTheProcessHoldsCountsAgainstItsContainer(t *testing.T) {
	const size = 64 << 20
	fill := func() ([]byte, error) {
		data, err := TryUncleared(size)
		for i := 0; i < len(data); i += PageSize {
			data[i] = 1
		}
		return data, err
	}
	debug.FreeOSMemory()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	before, container := residentLimit, Limit{resident() + size*3/2, "the container's memory limit"}
	residentLimit = func() Limit { return container }
	defer func() { residentLimit = before }()

	if got := Usable(); got != container {
		t.Errorf("the limit is %v, want %v", got, container)
	}
	first, err := fill()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := fill(); err == nil || !strings.Contains(err.Error(), container.Name) {
		t.Errorf("with the first still held, got %v", err)
	}
	runtime.KeepAlive(first)
	if _, err := fill(); err != nil {
		t.Errorf("with the first garbage, got %v", err)
	}
}
