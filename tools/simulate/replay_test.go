package main

import (
	"testing"
	"time"
)

func TestReplay(t *testing.T) {
	type times = []time.Duration
	for name, c := range map[string]struct {
		parts               times
		threads             int
		miss, barrier, want time.Duration
	}{
		"one thread":                      {times{3, 4, 5}, 1, 100, 100, 12},
		"even shares":                     {times{5, 5, 5, 5}, 2, 0, 1, 11},
		"one part is most of the work":    {times{1, 1, 1, 90}, 2, 0, 0, 91},
		"the far end of a share is taken": {times{1, 1, 10, 10}, 2, 0, 0, 12},
		"a helper pays to steal":          {times{20, 10, 1, 1}, 2, 9, 0, 29},
		"the caller looks at every share": {times{5, 5, 5, 5}, 4, 2, 0, 11},
	} {
		if got := replay(c.parts, c.threads, c.miss, c.barrier); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
