package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
)

// maxUntied bounds the imports that finding the names to untie may take.
const maxUntied = 8

// suggestUntying adds advice to the error of an import that would succeed if some sizes were not tied by their names.
// ONNX Runtime never compares those, so exporters get away with one name for sizes that differ.
func suggestUntying(model *onnxpb.Model, path string, opts frontend.Options, failure error) error {
	if errors.As(failure, new(refusal)) || errors.As(failure, new(*UnsupportedError)) || errors.As(failure, new(*frontend.TiedSizeError)) {
		return failure
	}
	var names []string
	uses := map[string]int{}
	for _, p := range inputsOf(model.Graph, opts) {
		for _, d := range p.Dims {
			if _, fixed := opts.Dims[d.Name]; d.Name != "" && !fixed {
				if uses[d.Name]++; uses[d.Name] == 2 {
					names = append(names, d.Name)
				}
			}
		}
	}
	succeeds := func(names []string) bool {
		untied := opts
		untied.Untie = slices.Concat(opts.Untie, names)
		_, err := importModel(model, path, untied)
		return err == nil
	}
	if len(names) == 0 || !succeeds(names) {
		return failure
	}
	for i := min(len(names), maxUntied) - 1; i >= 0 && len(names) > 1; i-- {
		if fewer := slices.Concat(names[:i], names[i+1:]); succeeds(fewer) {
			names = fewer
		}
	}
	flags := ""
	for _, name := range names {
		flags += " --untie " + format.Printable(name)
	}
	return fmt.Errorf("%w; the model gives one name to sizes that differ: pass%s", failure, flags)
}
