package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
)

// openModel loads the model in a folder. It compiles that for this machine the first time, and keeps the module beside it.
func openModel(ctx context.Context, folder, name string, notes io.Writer, options ...tenon.Option) (*tenon.Module, error) {
	path, model, err := findModel(folder, name)
	if err != nil {
		return nil, err
	}
	saved := strings.TrimSuffix(path, ".onnx") + ".tenon"
	if module, err := os.Stat(saved); err == nil && !module.ModTime().Before(model.ModTime()) {
		if m, err := tenon.Open(saved, options...); err == nil {
			return m, nil
		}
	}
	fmt.Fprintln(notes, "compiling", saved)
	// Only the last token's logits are needed, so the others are never computed.
	compiled, err := compiler.Compile(ctx, path, compiler.Options{CPUs: []string{"host"}, KeepOutputs: []string{"logits[:,-1:]", "present*"}})
	if err != nil {
		return nil, err
	}
	if err := compiled.Save(saved); err != nil {
		return nil, err
	}
	return tenon.Open(saved, options...)
}

func findModel(folder, name string) (string, os.FileInfo, error) {
	names := []string{name}
	if name == "" {
		names = []string{"model.onnx", "onnx/model.onnx"}
	}
	for _, name := range names {
		path := filepath.Join(folder, name)
		if info, err := os.Stat(path); err == nil {
			return path, info, nil
		}
	}
	return "", nil, fmt.Errorf("%s has no %s: name the ONNX file with -model", folder, strings.Join(names, " or "))
}
