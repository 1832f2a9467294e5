package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
)

func TestReadsTheSamples(t *testing.T) {
	compiled, err := compiler.Compile(t.Context(), "digits.onnx", compiler.Options{CPUs: []string{"host"}})
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "digits.tenon")
	if err := compiled.Save(path); err != nil {
		t.Fatal(err)
	}
	model, err := tenon.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	for want := range 10 {
		pixels, err := readImage(fmt.Sprintf("samples/%d.png", want))
		if err != nil {
			t.Fatal(err)
		}
		if got, probability, err := classify(model, pixels); err != nil || got != want || probability < 0.9 {
			t.Errorf("%d was read as %d, with probability %v: %v", want, got, probability, err)
		}
	}
}
