package mem

import (
	"math"
	"sync"
)

// Installed returns how many bytes of memory and swap the machine has, or where that is unknown or more than a
// process can address, a bound on the latter.
var Installed = sync.OnceValue(func() int64 {
	if size := installed(); size > 0 {
		return int64(min(size, math.MaxInt/2))
	}
	return math.MaxInt / 2
})
