package loops

import (
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// CostlyInstructions is about the number of instructions in a function such as exp.
const CostlyInstructions = 16

// Instructions estimates how many instructions n takes, less those of a node under it, which may be nil.
func Instructions(n, without *formula.Node) int {
	total := 0
	for x := range formula.Walk(n) {
		if total++; x.Op.Is(hlo.Costly) && x.Op != hlo.Div {
			total += CostlyInstructions
		}
	}
	if without != nil {
		total -= Instructions(without, nil)
	}
	return total
}
