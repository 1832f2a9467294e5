package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend/source"
	"github.com/tenon/tenon/internal/runtime/hal"
)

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
		Target       string          `json:"target"`
		WeightBytes  int             `json:"weight_bytes"`            // of those that it uses
		DerivedBytes int64           `json:"derived_bytes,omitempty"` // of those that it computes as it loads
		Variants     []variantReport `json:"variants"`
		Kernels      []string        `json:"kernels"`
		Bytecode     string          `json:"bytecode"`
	}
	variantReport struct {
		Name     string   `json:"name"`
		Arch     string   `json:"arch"`
		Features []string `json:"features"`
		Bytes    int      `json:"bytes"`
		Chosen   bool     `json:"chosen"` // on this machine
		// Arithmetic says how each kernel multiplies, if it has a product.
		Arithmetic map[string]string `json:"arithmetic,omitempty"`
	}
)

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
		for _, constant := range m.StoredWeights(&p) {
			program.WeightBytes += len(constant)
		}
		for _, d := range p.Derived {
			program.DerivedBytes += d.Size
		}
		chosen := hal.Chosen(m, p.Target)
		for i, v := range p.Variants {
			features, size := append([]string{}, v.Features...), 0
			for _, e := range v.Executables {
				size += len(e.Code)
			}
			arithmetic := map[string]string{}
			for j, k := range p.Kernels {
				if text := v.ArithmeticOf(j); text != "" {
					arithmetic[k.Name] = text
				}
			}
			program.Variants = append(program.Variants, variantReport{v.Name, v.Arch, features, size, chosen == &p.Variants[i], arithmetic})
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
		if p.DerivedBytes > 0 {
			fmt.Fprintf(w, "\nthe program for %s derives %d bytes of weights as it loads\n", target, p.DerivedBytes)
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
		section(w, "kernels for "+target, p.Kernels, p.describeKernel)
		fmt.Fprintf(w, "\nbytecode for %s\n%s", target, p.Bytecode)
	}
}

// describeKernel returns a kernel's name and its arithmetic, for each variant in which that differs from the one before.
func (p *programReport) describeKernel(name string) string {
	line, last := name, ""
	for _, v := range p.Variants {
		if text := v.Arithmetic[name]; text != last {
			line, last = line+fmt.Sprintf("  [%s: %s]", v.Name, text), text
		}
	}
	return format.Printable(line)
}

func section[T any](w io.Writer, title string, items []T, line func(T) string) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n%s\n", title)
	}
	for _, item := range items {
		fmt.Fprintf(w, "  %s\n", line(item))
	}
}
