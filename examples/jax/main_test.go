package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/compiler"
)

func TestTraining(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), "model.mlir", &out); errors.Is(err, compiler.ErrNoToolchain) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	var step int
	var loss, accuracy float64
	for line := range strings.Lines(out.String()) {
		if _, err := fmt.Sscanf(line, "step %d loss %f accuracy %f", &step, &loss, &accuracy); err != nil {
			t.Fatal(line, err)
		}
	}
	if step != steps || !(loss < 0.15 && accuracy > 0.93) {
		t.Errorf("the network did not learn:\n%s", &out)
	}
}
