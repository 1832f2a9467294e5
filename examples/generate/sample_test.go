package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTokensAreChosenAsOftenAsTheyShouldBe(t *testing.T) {
	var logits []float32
	for _, p := range []float64{0.1, 0.4, 0, 0.2, 0.3} {
		logits = append(logits, float32(math.Log(p)+100))
	}
	for _, c := range []struct {
		sampler
		want []float64 // in proportion
	}{
		{sampler{temperature: 1, topP: 1}, []float64{1, 4, 0, 2, 3}},
		{sampler{temperature: 0.5, topP: 1, topK: 99}, []float64{1, 16, 0, 4, 9}},
		{sampler{temperature: 0, topP: 1}, []float64{0, 1, 0, 0, 0}},
		{sampler{temperature: 1, topP: 1, topK: 2}, []float64{0, 4, 0, 0, 3}},
		{sampler{temperature: 1, topP: 0.75}, []float64{0, 4, 0, 2, 3}},
		{sampler{temperature: 1, topP: 0.75, topK: 3}, []float64{0, 4, 0, 0, 3}},
		{sampler{temperature: 1, topP: 0.01}, []float64{0, 1, 0, 0, 0}},
	} {
		const draws = 20000
		c.random = rand.New(rand.NewPCG(1, 2))
		counts, total := make([]float64, len(logits)), 0.0
		for range draws {
			counts[c.sample(logits)]++
		}
		for _, w := range c.want {
			total += w
		}
		for token, w := range c.want {
			if p := w / total; math.Abs(counts[token]-p*draws) > 4*math.Sqrt(draws*p*(1-p)) {
				t.Errorf("%+v chose the tokens %v times, want in proportion to %v", c.sampler, counts, c.want)
				break
			}
		}
	}
}

func TestLikeliest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	order, logits := random.Perm(1000), make([]float32, 1000)
	for rank, token := range order {
		logits[token] = float32(-rank)
	}
	logits[order[999]] = float32(math.NaN())
	for _, k := range []int{1, 7, 500, 1000} {
		if got := likeliest(logits, k); !slices.Equal(got, order[:k]) {
			t.Errorf("the likeliest %d are %v, want %v", k, got, order[:k])
		}
	}
}
