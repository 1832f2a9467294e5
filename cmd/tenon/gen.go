package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/internal/command/binding"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/pipeline/atomicfile"
)

type genCommand struct {
	compileCommand
	dir, name string
	pairs     []string
}

func newGenCommand() *cobra.Command {
	var g genCommand
	cmd := &cobra.Command{
		Use:   "gen MODEL|MODULE",
		Short: "Write a Go package that embeds a model, with typed inputs and outputs",
		Args:  oneFile,
		RunE:  g.run,
		Example: `  tenon gen digits.onnx -o digits
  //go:generate tenon gen model.onnx --dim batch=1`,
	}
	cmd.Flags().StringVarP(&g.dir, "output", "o", ".", "the package's `DIR`")
	cmd.Flags().StringVar(&g.name, "package", "", "the package's `NAME` (default: that of the Go files in the folder, or else the folder's)")
	cmd.Flags().StringArrayVar(&g.pairs, "state", nil, "keep an input as state that an output feeds, as `INPUT=OUTPUT`; past and present need no flag")
	g.addFlags(cmd)
	return cmd
}

func (g *genCommand) run(cmd *cobra.Command, args []string) error {
	if g.name != "" && !binding.IsPackageName(g.name) {
		return usagef("--package is %q, which is not a name that Go allows", g.name)
	}
	name := cmp.Or(g.name, binding.PackageIn(g.dir))
	if name == "" {
		return usagef("the name of the folder %s is not one that Go allows a package: add --package NAME", g.dir)
	}
	pairs, err := assignments("--state", "INPUT=OUTPUT", g.pairs, splitAtLast, func(_, output string) (string, error) { return output, nil })
	if err != nil {
		return err
	}
	goFile := filepath.Join(g.dir, binding.GoFile)
	if old, err := os.ReadFile(goFile); err == nil && !bytes.HasPrefix(old, []byte(binding.Header)) {
		return fmt.Errorf("%s was not written by tenon gen: move it, or name another folder with -o", goFile)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	g.output = filepath.Join(g.dir, binding.ModuleFile)
	return g.withModule(cmd, args[0], func(m *format.Module) error {
		code, err := binding.Generate(m, name, filepath.Base(args[0]), pairs)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(g.dir, 0o777); err != nil {
			return err
		}
		if err := atomicfile.Write(g.output, func(w io.Writer) error { return format.Write(w, m) }); err != nil {
			return err
		}
		return saveFile(goFile, code)
	})
}
