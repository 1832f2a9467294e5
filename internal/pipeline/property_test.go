package pipeline_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/tenon/tenon/internal/testing/graphs"
)

var (
	firstSeed  = flag.Uint64("seed", 0, "the seed of the first random graph")
	graphCount = flag.Uint64("graphs", 24, "how many random graphs to try")
)

func TestRandomGraphs(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*graphCount; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := graphs.New(seed)
			holdToReference(t, g.Random(), g.Rand, graphs.Sizes...)
		})
	}
}

func TestSharedWork(t *testing.T) {
	for _, s := range graphs.SharedWork {
		t.Run(s.Name, func(t *testing.T) {
			g := graphs.New(1)
			holdToReference(t, g.Finish(s.Build(g)...), g.Rand, s.Sizes...)
		})
	}
}
