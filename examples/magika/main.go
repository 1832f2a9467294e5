// Command magika names the type of each file that it is given, with Google's Magika model.
//
//	go run ./examples/magika MODEL FILE...
//
// MODEL is model.onnx from the folder assets/models/standard_v3_3 of github.com/google/magika, or a module
// compiled from it, which starts faster. Its configuration must lie beside it: as config.min.json, or under the
// model's name with the extension .config.json.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: magika MODEL FILE...")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, modelPath string, paths []string) error {
	c, err := readConfig(modelPath)
	if err != nil {
		return err
	}
	model, err := load(ctx, modelPath)
	if err != nil {
		return err
	}
	defer model.Close()
	var failures []error
	for _, path := range paths {
		if answer, err := identify(ctx, model, c, path); err != nil {
			failures = append(failures, err)
		} else {
			fmt.Printf("%s: %s\n", path, answer)
		}
	}
	return errors.Join(failures...)
}

func load(ctx context.Context, path string) (*tenon.Module, error) {
	if filepath.Ext(path) == ".tenon" {
		return tenon.Open(path)
	}
	compiled, err := compiler.Compile(ctx, path, compiler.Options{CPUs: []string{"host"}})
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	if err := compiled.Write(&file); err != nil {
		return nil, err
	}
	return tenon.Load(file.Bytes())
}

func identify(ctx context.Context, model *tenon.Module, c *config, path string) (string, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return "", err
	case info.IsDir():
		return "directory", nil
	case !info.Mode().IsRegular():
		return "special file", nil
	case info.Size() == 0:
		return "empty", nil
	}
	head, tail, err := readEnds(path, c.BlockSize)
	if err != nil {
		return "", err
	}
	features := c.features(head, tail)
	if features[c.MinSize-1] == c.Padding { // too little for the model to judge
		if utf8.Valid(head) {
			return "txt", nil
		}
		return "unknown", nil
	}
	input, err := tenon.NewTensor(features, 1, len(features))
	if err != nil {
		return "", err
	}
	outputs, err := model.Run(ctx, input)
	if err != nil {
		return "", err
	}
	scores, err := tenon.Values[float32](outputs[0])
	if err != nil {
		return "", err
	}
	if len(scores) != len(c.Labels) {
		return "", fmt.Errorf("the model has %d labels, and its configuration %d", len(scores), len(c.Labels))
	}
	best := slices.Max(scores)
	return c.verdict(c.Labels[slices.Index(scores, best)], best), nil
}
