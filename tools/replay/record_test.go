package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/testing/graphs"
)

func TestOnlyWhatChangedIsListed(t *testing.T) {
	recordOf := func(op hlo.Op) record {
		r, err := replay(t.Context(), []subject{{"two maps", func() (*hlo.Module, error) {
			g := graphs.New(1)
			return graphs.Export(g.Finish(g.Relu(g.Input(dtype.F32, graphs.M)), g.Map(op, g.Input(dtype.F32, graphs.N)))), nil
		}}})
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	before := parse(recordOf(hlo.Neg).String())
	if changes := recordOf(hlo.Neg).since(before); changes != nil {
		t.Errorf("the same program differs in %q", changes)
	}
	changes := recordOf(hlo.Abs).since(before)
	for _, variant := range []string{"cpu x86-64-v3", "cpu armv7-vfp", "cuda sm_80", "vulkan baseline"} {
		if want := "changed two maps: " + variant + " map_1"; !slices.Contains(changes, want) {
			t.Errorf("%q lacks %q", changes, want)
		}
	}
	if slices.ContainsFunc(changes, func(change string) bool { return !strings.HasSuffix(change, "map_1") }) {
		t.Errorf("%q lists more than the second kernel", changes)
	}
}
