// Command digits reads the digit in each PNG file that it is given, with a model that is built into it.
//
//	go generate ./examples/digits
//	go run ./examples/digits examples/digits/samples/*.png
package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tenon/tenon"
)

//go:generate go run ../../cmd/tenon compile digits.onnx -o module/digits.tenon

// A program that commits its module embeds it straight into a []byte. This one embeds the folder, so that it also
// builds before the module has been generated.
//
//go:embed module
var files embed.FS

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: digits IMAGE.png...")
		os.Exit(2)
	}
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(paths []string) error {
	compiled, err := files.ReadFile("module/digits.tenon")
	if err != nil {
		return errors.New("the model is not compiled yet: run 'go generate ./examples/digits' and build again")
	}
	model, err := tenon.Load(compiled)
	if err != nil {
		return err
	}
	defer model.Close()
	for _, path := range paths {
		pixels, err := readImage(path)
		if err != nil {
			return err
		}
		start := time.Now()
		digit, probability, err := classify(model, pixels)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %d (%.1f%%) in %d µs\n", path, digit, 100*probability, time.Since(start).Microseconds())
	}
	return nil
}

func classify(model *tenon.Module, pixels []float32) (digit int, probability float32, err error) {
	image, err := tenon.NewTensor(pixels, 1, 1, side, side)
	if err != nil {
		return 0, 0, err
	}
	outputs, err := model.Run(context.Background(), image)
	if err != nil {
		return 0, 0, err
	}
	probabilities, err := tenon.Values[float32](outputs[0])
	if err != nil {
		return 0, 0, err
	}
	probability = slices.Max(probabilities)
	return slices.Index(probabilities, probability), probability, nil
}
