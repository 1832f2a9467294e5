// Package sharing is the policy by which threads share a dispatch: how many take part, how many parts it is cut into, and
// whose parts a thread may steal. Package cpu carries it out, and tools/simulate replays it on more threads than a machine has.
package sharing

import "github.com/tenon/tenon/internal/format"

// How a dispatch is divided, in nanoseconds of its work.
const (
	LongestPart   = 500_000 // Go cannot preempt a kernel, and the estimate may be low
	ShortestShare = 3_000   // less is not worth handing to another thread
	shortestPart  = 8_000   // of several in one thread's share
)

// PartsPerThread is how many parts a share has unless LongestPart needs more, so that a thread which is ahead finds
// something to steal.
const PartsPerThread = 4

// Threads returns how many of the available threads are worth using on so much work.
func Threads(work int64, available int) int {
	return int(max(1, min(int64(available), work/ShortestShare)))
}

// Parts returns how many parts so much work is cut into. It is a multiple of threads.
func Parts(work int64, threads int) int {
	share := work / int64(threads)
	each := share/LongestPart + 1
	if threads > 1 {
		each = max(each, min(share/shortestPart, PartsPerThread))
	}
	return int(min(each, int64(format.MaxParts/threads))) * threads
}

// Next returns the distance from a thread to the next share that it takes parts from, after the one at the given distance. It
// begins with its own, at 0, and has finished when the distance reaches the number of threads.
//
// Each look at another share is a cache miss, so in a short dispatch a helper looks only 1, 2, 4, 8... places on. A thorough
// thread looks at every share. That is the caller, which must do the parts of any helper that has not started, and anyone in a
// dispatch so long that the misses do not count.
func Next(distance int, thorough bool) int {
	if thorough || distance == 0 {
		return distance + 1
	}
	return 2 * distance
}

// IsLong reports whether a dispatch of so many parts is one in which every thread is thorough.
func IsLong(parts, threads int) bool { return parts > PartsPerThread*threads }
