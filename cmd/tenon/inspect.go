package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/internal/atomicfile"
	"github.com/tenon/tenon/internal/explain"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/reference"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/source"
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

// The report of inspect, which is also its JSON.
type (
	report struct {
		Format      source.Kind       `json:"format"`
		Compilable  *bool             `json:"compilable,omitempty"` // of a source model
		Problem     string            `json:"problem,omitempty"`
		Functions   []functionReport  `json:"functions"`
		Imports     []functionReport  `json:"imports"`
		Metadata    map[string]string `json:"metadata,omitempty"`
		WeightBytes int               `json:"weight_bytes,omitempty"`
		Programs    []programReport   `json:"programs,omitempty"`
	}
	functionReport struct {
		Name      string        `json:"name"`
		Signature string        `json:"signature"`
		Inputs    []paramReport `json:"inputs"`
		Outputs   []paramReport `json:"outputs"`
	}
	paramReport struct {
		Name     string `json:"name"`
		Type     string `json:"type"`
		DType    string `json:"dtype"`
		Shape    []any  `json:"shape"` // each a number, a name or null
		Sequence bool   `json:"sequence,omitempty"`
		Optional bool   `json:"optional,omitempty"`
	}
	programReport struct {
		Target      string          `json:"target"`
		WeightBytes int             `json:"weight_bytes"` // of those that it uses
		Variants    []variantReport `json:"variants"`
		Kernels     []string        `json:"kernels"`
		Bytecode    string          `json:"bytecode"`
	}
	variantReport struct {
		Name     string   `json:"name"`
		Arch     string   `json:"arch"`
		Features []string `json:"features"`
		Bytes    int      `json:"bytes"`
		Chosen   bool     `json:"chosen"` // on this machine
	}
)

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

func (r *report) add(m *format.Module) {
	r.Metadata = m.Metadata
	for _, e := range m.Exports {
		r.Functions = append(r.Functions, reportFunction(e))
	}
	for _, i := range m.Imports {
		r.Imports = append(r.Imports, reportFunction(format.Export(i)))
	}
	for _, constant := range m.Constants {
		r.WeightBytes += len(constant)
	}
	for _, p := range m.Programs {
		program := programReport{Target: p.Target, Variants: []variantReport{}, Kernels: []string{}, Bytecode: m.Disassemble(&p)}
		for _, i := range p.UsedConstants() {
			program.WeightBytes += len(m.Constants[i])
		}
		chosen := hal.Chosen(&p)
		for i, v := range p.Variants {
			features, size := append([]string{}, v.Features...), 0
			for _, e := range v.Executables {
				size += len(e.Code)
			}
			program.Variants = append(program.Variants, variantReport{v.Name, v.Arch, features, size, chosen == &p.Variants[i]})
		}
		for _, k := range p.Kernels {
			program.Kernels = append(program.Kernels, k.Name)
		}
		r.Programs = append(r.Programs, program)
	}
}

func reportFunction(e format.Export) functionReport {
	return functionReport{e.Name, e.Signature.String(), reportParams(e.Signature.Inputs), reportParams(e.Signature.Outputs)}
}

func reportParams(params []format.Param) []paramReport {
	reports := []paramReport{}
	for _, p := range params {
		shape := make([]any, len(p.Dims))
		for axis, d := range p.Dims {
			if d.Size != format.Dynamic {
				shape[axis] = d.Size
			} else if d.Name != "" {
				shape[axis] = d.Name
			}
		}
		reports = append(reports, paramReport{p.Name, p.Type(), p.DType.String(), shape, p.Sequence, p.Optional})
	}
	return reports
}

func (r *report) print(w io.Writer, path string) {
	switch {
	case r.Compilable == nil:
		fmt.Fprintf(w, "%s: %s with %d bytes of weights\n", path, r.Format, r.WeightBytes)
	case *r.Compilable:
		fmt.Fprintf(w, "%s: %s, which Tenon can compile\n", path, r.Format)
	default:
		fmt.Fprintf(w, "%s: %s, which Tenon cannot compile as it is\n", path, r.Format)
	}
	for _, f := range r.Functions {
		fmt.Fprintf(w, "\nfunction %s\n", format.Printable(f.Name))
		for _, p := range f.Inputs {
			fmt.Fprintf(w, "  input   %s %s\n", format.Printable(p.Name), p.Type)
		}
		for _, p := range f.Outputs {
			fmt.Fprintf(w, "  output  %s %s\n", format.Printable(p.Name), p.Type)
		}
	}
	section(w, "imports", r.Imports, func(f functionReport) string { return format.Printable(f.Name) + " " + f.Signature })
	section(w, "metadata", slices.Sorted(maps.Keys(r.Metadata)), func(key string) string {
		return fmt.Sprintf("%s: %.200s", format.Printable(key), format.Printable(r.Metadata[key]))
	})
	for _, p := range r.Programs {
		target := format.Printable(p.Target)
		if len(r.Programs) > 1 {
			fmt.Fprintf(w, "\nthe program for %s uses %d bytes of the weights\n", target, p.WeightBytes)
		}
		section(w, "executables for "+target, p.Variants, func(v variantReport) string {
			line := v.Name
			if v.Arch != "" && v.Arch != v.Name {
				line += " (" + v.Arch + ")"
			}
			line += fmt.Sprintf(", %d bytes", v.Bytes)
			if len(v.Features) > 0 {
				line += ", needs " + strings.Join(v.Features, " ")
			}
			if v.Chosen {
				line += ", chosen on this machine"
			}
			return format.Printable(line)
		})
		section(w, "kernels for "+target, p.Kernels, format.Printable)
		fmt.Fprintf(w, "\nbytecode for %s\n%s", target, p.Bytecode)
	}
}

func section[T any](w io.Writer, title string, items []T, line func(T) string) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n%s\n", title)
	}
	for _, item := range items {
		fmt.Fprintf(w, "  %s\n", line(item))
	}
}
