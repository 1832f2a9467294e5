package pipeline_test

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"testing"
)

var sampleSeed = flag.String("sample", "", "the seed of which graphs run on the GPU targets (default: $TENON_TEST_SAMPLE, which 'make test' sets to the commit)")

// sample skips all but one test in share, which a flag sets.
func sample(t *testing.T, share uint, flagName string) {
	t.Helper()
	// The variable is read here, where go test's cache notices it.
	seed := cmp.Or(*sampleSeed, os.Getenv("TENON_TEST_SAMPLE"), "0")
	if !sampled(seed, t.Name(), share) {
		t.Skipf("it is not in -sample %s; %s 1 runs it", seed, flagName)
	}
	t.Logf("it is in -sample %s", seed)
}

// sampled needs a hash that mixes: under a CRC, names of one length would be in or out together whatever the seed.
func sampled(seed, name string, share uint) bool {
	sum := sha256.Sum256([]byte(seed + " " + name))
	return share > 0 && binary.LittleEndian.Uint64(sum[:])%uint64(share) == 0
}

func TestSeedsSampleDifferentGraphsAndInTimeAll(t *testing.T) {
	const share, graphs, seeds = 8, 100, 100
	samples, reached := map[[graphs]bool]bool{}, [graphs]int{}
	for seed := range seeds {
		var in [graphs]bool
		for graph := range in {
			if in[graph] = sampled(fmt.Sprint(seed), fmt.Sprint("TestRandomGraphs/", graph), share); in[graph] {
				reached[graph]++
			}
		}
		samples[in] = true
	}
	if len(samples) != seeds {
		t.Errorf("%d seeds give %d different samples", seeds, len(samples))
	}
	for graph, times := range reached {
		if times == 0 || times > 3*seeds/share {
			t.Errorf("graph %d is in %d of %d samples", graph, times, seeds)
		}
	}
}
