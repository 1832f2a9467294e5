package onnx

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// The module lies in pages of which those of the other experts cannot be read.
func TestAMixtureReadsOnlyTheChosenExperts(t *testing.T) {
	chosen := []int{1, 4}
	for _, x := range mixtures {
		t.Run(x.name, func(t *testing.T) {
			var file bytes.Buffer
			must(0, format.Write(&file, must(pipeline.Compile(t.Context(), x.module(t), pipeline.Options{CPUs: []string{"host"}}))(t)))(t)
			pages := must(mem.Map(mem.RoundUp(file.Len(), mem.PageSize)))(t)
			defer func() { _ = mem.Unmap(pages) }()
			data := pages[:copy(pages, file.Bytes())]
			m, stored := must(tenon.Load(data))(t), must(format.Read(data))(t).Constants
			defer m.Close()

			scores := make([]float32, experts)
			scores[chosen[0]], scores[chosen[1]] = 2, 1
			inputs := []*tenon.Tensor{feed{0, 1, nil, 1}.inputs(t, m.Functions()[0])[0], must(tenon.NewTensor(scores, 1, experts))(t)}
			want, hidden := must(m.Run(t.Context(), inputs...))(t), 0
			for _, weights := range stored {
				each, start := len(weights)/experts, int(mem.Address(weights)-mem.Address(pages))
				for e := range experts {
					from, to := mem.RoundUp(start+e*each, mem.PageSize), (start+(e+1)*each)/mem.PageSize*mem.PageSize
					if from < to && !slices.Contains(chosen, e) {
						must(0, mem.Protect(pages[from:to], mem.None))(t)
						hidden++
					}
				}
			}
			if hidden < experts-len(chosen) && mem.PageSize == 4096 {
				t.Errorf("only %d matrices could be hidden", hidden)
			}
			must(0, same(must(m.Run(t.Context(), inputs...))(t)[0], want[0]))(t)
		})
	}
}
