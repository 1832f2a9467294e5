package main

import (
	"time"

	"github.com/tenon/tenon/internal/runtime/cpu/sharing"
)

// replay returns how long so many threads take over parts with the given times. Looking at another thread's share costs miss,
// and using more than one thread costs barrier.
func replay(parts []time.Duration, threads int, miss, barrier time.Duration) time.Duration {
	each, long := len(parts)/threads, sharing.IsLong(len(parts), threads)
	shares := make([][]time.Duration, threads) // what is unclaimed
	for i := range shares {
		shares[i] = parts[i*each:][:each]
	}
	clocks, distances := make([]time.Duration, threads), make([]int, threads)
	var end time.Duration
	for {
		next := -1 // the thread that is free first, and still looking
		for i, distance := range distances {
			if distance < threads && (next < 0 || clocks[i] < clocks[next]) {
				next = i
			}
		}
		if next < 0 {
			break
		}
		share := &shares[(next+distances[next])%threads]
		if distances[next] > 0 {
			clocks[next] += miss
		}
		switch last := len(*share) - 1; {
		case last < 0:
			distances[next] = sharing.Next(distances[next], next == 0 || long)
			continue
		case distances[next] == 0:
			clocks[next], *share = clocks[next]+(*share)[0], (*share)[1:]
		default:
			clocks[next], *share = clocks[next]+(*share)[last], (*share)[:last]
		}
		end = max(end, clocks[next])
	}
	if threads == 1 {
		return end
	}
	return max(end, clocks[0]) + barrier // The caller must finish looking before it goes on.
}
