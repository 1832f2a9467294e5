package llvm

import (
	"testing"

	"github.com/tenon/tenon/internal/machine"
)

func TestEachDotInstructionHasATranslation(t *testing.T) {
	for _, cpu := range machine.CPUs {
		for _, d := range cpu.Dots {
			if dots[d.Name] == nil {
				t.Errorf("%s has %s, which has no translation", cpu.Name, d.Name)
			}
		}
	}
}
