package main

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// A sampler chooses the next token. As in transformers, the temperature applies first, then top-k, and then top-p.
type sampler struct {
	temperature, topP float64
	topK              int
	random            *rand.Rand
}

func (s sampler) sample(logits []float32) int {
	if s.temperature == 0 {
		return likeliest(logits, 1)[0]
	}
	tokens := likeliest(logits, cmp.Or(s.topK, len(logits)))
	sums, total := make([]float64, len(tokens)), 0.0 // of the weights up to each token
	for i, token := range tokens {
		total += math.Exp(float64(logits[token]-logits[tokens[0]]) / s.temperature)
		sums[i] = total
	}
	last, _ := slices.BinarySearch(sums, s.topP*total)
	last = min(last, len(sums)-1)
	chosen, _ := slices.BinarySearch(sums[:last], s.random.Float64()*sums[last])
	return tokens[chosen]
}

// likeliest returns the k tokens with the highest logits, in descending order. Sorting a whole vocabulary would take as long
// as a step of a small model, so it sorts only when it has twice the tokens that it needs, and passes over any below those.
func likeliest(logits []float32, k int) (tokens []int) {
	k = min(k, len(logits))
	keepBest := func() {
		slices.SortFunc(tokens, func(a, b int) int { return cmp.Or(cmp.Compare(logits[b], logits[a]), a-b) })
		tokens = tokens[:k]
	}
	least, full := float32(0), false
	for token, logit := range logits {
		if full && !cmp.Less(least, logit) {
			continue
		}
		if tokens = append(tokens, token); len(tokens) == 2*k {
			keepBest()
			least, full = logits[tokens[k-1]], true
		}
	}
	keepBest()
	return tokens
}
