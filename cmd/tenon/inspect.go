package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/internal/command/explain"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/source"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/pipeline/atomicfile"
	"github.com/tenon/tenon/internal/pipeline/reference"
	"github.com/tenon/tenon/internal/runtime/hal"
)

type inspectCommand struct {
	compileCommand
	json                   bool
	extract, html, profile string
}

func newInspectCommand() *cobra.Command {
	var c inspectCommand
	cmd := &cobra.Command{
		Use:   "inspect MODEL|MODULE",
		Short: "Show what a module holds, or whether a model can be compiled",
		Args:  oneFile,
		RunE:  c.run,
		Example: `  tenon inspect model.onnx
  tenon bench model.onnx --profile --json > profile.json
  tenon inspect model.onnx --html model.html --profile profile.json`,
	}
	cmd.Flags().BoolVar(&c.json, "json", false, "print one JSON object")
	cmd.Flags().StringVar(&c.extract, "extract", "", "write each executable into `DIR`")
	cmd.Flags().StringVar(&c.html, "html", "", "write to `FILE` a page with the graph of kernels, their code and the memory plan")
	cmd.Flags().StringVar(&c.profile, "profile", "", "put on that page the times in `FILE`, from 'tenon bench --profile --json'")
	c.addFlags(cmd)
	return cmd
}

func (c *inspectCommand) run(cmd *cobra.Command, args []string) error {
	switch {
	case c.profile != "" && c.html == "":
		return usagef("--profile is for the page that --html writes: add --html FILE")
	case sameFile(c.html, args[0]) || sameFile(c.html, c.profile):
		return usagef("--html %s would overwrite a file that it reads: name another", c.html)
	}
	kind, err := source.Detect(args[0])
	if err != nil {
		return err
	}
	r := &report{Format: kind, Functions: []functionReport{}, Imports: []functionReport{}}
	var problem error
	if kind == source.Module || c.html != "" || c.extract != "" || compileFlagIn(cmd) != "" {
		if err := c.inspectModule(cmd, args[0], r); err != nil {
			return err
		}
	} else {
		m, err := source.Import(args[0], frontend.Options{})
		if problem, r.Compilable = err, new(err == nil); err == nil {
			r.add(reference.Outline(m))
		} else {
			r.Problem = err.Error()
		}
	}
	if c.json {
		return errors.Join(printJSON(cmd.OutOrStdout(), r), problem)
	}
	if c.html == "" {
		r.print(cmd.OutOrStdout(), args[0])
	}
	return problem
}

// inspectModule reports on a module, or on the one that a model compiles to, and writes the files that are asked for.
func (c *inspectCommand) inspectModule(cmd *cobra.Command, path string, r *report) (err error) {
	subject := explain.Subject{Title: filepath.Base(path)}
	if c.profile != "" {
		if subject.Profile, err = readProfile(c.profile); err != nil {
			return err
		}
		if !cmd.Flags().Changed("target") {
			c.options.Targets = []string{hal.TargetOf(subject.Profile.Device)}
		}
	}
	if !cmd.Flags().Changed("cpu") {
		c.options.CPUs = []string{"host"}
	}
	cmd.SetContext(pipeline.WithOrigins(cmd.Context(), func(o pipeline.Origin) { subject.Origins = append(subject.Origins, o) }))
	return c.withModule(cmd, path, func(m *format.Module) error {
		if r.add(m); c.extract != "" {
			if err := extract(m, c.extract); err != nil {
				return err
			}
		}
		if subject.Module = m; c.html == "" {
			return nil
		}
		return atomicfile.Write(c.html, func(w io.Writer) error { return explain.Write(cmd.Context(), w, subject) })
	})
}

func readProfile(path string) (*explain.Profile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var p explain.Profile
	// PowerShell's > writes UTF-16.
	text := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	if json.NewDecoder(text).Decode(&p) != nil || p.Device == "" || len(p.Kernels) == 0 {
		return nil, fmt.Errorf("%s is not a profile: make one with 'tenon bench MODEL --profile --json > %s'", path, path)
	}
	return &p, nil
}

// extract writes each executable as TARGET-VARIANT.EXTENSION. Where a variant has several, the name also has that of
// the executable's first kernel.
func extract(m *format.Module, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, p := range m.Programs {
		for _, v := range p.Variants {
			for _, e := range v.Executables {
				name := p.Target + "-" + v.Name
				if len(v.Executables) > 1 && len(e.Kernels) > 0 {
					name += "-" + p.Kernels[e.Kernels[0]].Name
				}
				if err := saveFile(filepath.Join(dir, url.QueryEscape(name)+cmp.Or(extensions[p.Target], ".bin")), e.Code); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

var extensions = map[string]string{"cpu": ".so", "vulkan": ".spv", "cuda": ".ptx"}
