package main

import (
	"bytes"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend/source"
	"github.com/tenon/tenon/internal/pipeline/atomicfile"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// readModule shows use what a module file holds, which lasts until use returns.
func readModule(path string, use func(*format.Module) error) error {
	data, unmap, err := mem.MapFile(path)
	if err != nil {
		return err
	}
	defer unmap() //nolint:errcheck // Nothing was written.
	m, err := format.Read(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return use(m)
}

// withModule is readModule for a file that may also be a model, which it compiles as the flags say.
func (c *compileCommand) withModule(cmd *cobra.Command, path string, use func(*format.Module) error) error {
	kind, err := source.Detect(path)
	if err != nil {
		return err
	}
	if kind == source.Module {
		if flag := compileFlagIn(cmd); flag != "" {
			return fmt.Errorf("--%s is for compiling a model, and %s is compiled already", flag, path)
		}
		return readModule(path, use)
	}
	compiled, err := c.compile(cmd, path)
	if err != nil {
		return err
	}
	var file bytes.Buffer
	if err := compiled.Write(&file); err != nil {
		return err
	}
	m, err := format.Read(file.Bytes())
	if err != nil {
		return err
	}
	return use(m)
}

// compileFlagIn returns one of the compiler's flags that cmd was given, or "".
func compileFlagIn(cmd *cobra.Command) (name string) {
	var all cobra.Command
	new(compileCommand).addFlags(&all)
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if all.Flags().Lookup(f.Name) != nil {
			name = f.Name
		}
	})
	return name
}

func saveFile(path string, content []byte) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}
