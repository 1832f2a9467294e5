// Package explain writes the page of 'tenon inspect --html': one file that shows a module's dispatches as a graph, with
// the nodes that became each, its time and code, and the memory plan.
//
// All that comes from a model travels as JSON, and the script puts it on the page only as text.
package explain

import (
	"context"
	"embed"
	"fmt"
	"html/template"
	"io"
	"iter"
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/runtime/hal"
)

// Subject is what a page is about.
type Subject struct {
	Title   string
	Module  *format.Module
	Origins []pipeline.Origin // if the module has just been compiled
	Profile *Profile          // may be nil
}

// Profile is what 'tenon bench --profile --json' prints.
type Profile struct {
	Device   string  `json:"device"`
	Function string  `json:"function"`
	Shapes   [][]int `json:"input_shapes"`
	Median   float64 `json:"median_ms"`
	Kernels  []Time  `json:"kernels"`
}

// Time is what a kernel takes of a call.
type Time struct {
	Name       string  `json:"name"`
	Median     float64 `json:"median_ms"`
	Share      float64 `json:"share"`
	Dispatches float64 `json:"dispatches"`
	Arithmetic float64 `json:"gflop_per_s"`
	Bandwidth  float64 `json:"gb_per_s"` // as if each of its buffers were read or written once
}

// What the script is given.
type (
	page struct {
		Title    string
		Programs []program
	}
	program struct {
		Target, Variant string
		WeightBytes     int
		Profile         *Profile
		Kernels         []kernel
		Functions       []*flow
	}
	kernel struct {
		Name, Schedule, Code string
		Time                 *Time
	}
)

//go:embed page.html page.css page.js
var assets embed.FS

// Write writes the page.
func Write(ctx context.Context, w io.Writer, s Subject) error {
	if err := s.checkProfile(); err != nil {
		return err
	}
	data := page{Title: s.Title}
	for p, variant := range s.shown() {
		data.Programs = append(data.Programs, s.program(ctx, p, variant))
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	style, _ := assets.ReadFile("page.css")
	script, _ := assets.ReadFile("page.js")
	return template.Must(template.ParseFS(assets, "page.html")).Execute(w, map[string]any{
		"Data": data, "Style": template.CSS(style), "Script": template.JS(script),
	})
}

// shown yields, for each target, the program and the variant that this machine would run, or else the first.
func (s *Subject) shown() iter.Seq2[*format.Program, *format.Variant] {
	return func(yield func(*format.Program, *format.Variant) bool) {
		for i := range s.Module.Programs {
			p := &s.Module.Programs[i]
			chosen := hal.Chosen(s.Module, p.Target)
			first := i == 0 || s.Module.Programs[i-1].Target != p.Target
			if chosen == nil && first && len(p.Variants) > 0 {
				chosen = &p.Variants[0]
			}
			holds := slices.ContainsFunc(p.Variants, func(v format.Variant) bool { return chosen != nil && v.Name == chosen.Name })
			if (holds || chosen == nil && first) && !yield(p, chosen) {
				return
			}
		}
	}
}

func (s *Subject) profiled(p *format.Program) bool {
	return s.Profile != nil && hal.TargetOf(s.Profile.Device) == p.Target
}

func (s *Subject) checkProfile() error {
	if s.Profile == nil {
		return nil
	}
	var profiled *format.Program
	for p := range s.shown() {
		if s.profiled(p) {
			profiled = p
		}
	}
	if profiled == nil {
		return fmt.Errorf("the profile was taken on %q, which %s is not compiled for", s.Profile.Device, s.Title)
	}
	for _, t := range s.Profile.Kernels {
		if !slices.ContainsFunc(profiled.Kernels, func(k format.Kernel) bool { return k.Name == t.Name }) {
			return fmt.Errorf("the profile has a kernel %q, which %s lacks: take it of the same model, compiled with the same flags", t.Name, s.Title)
		}
	}
	return nil
}

func (s *Subject) program(ctx context.Context, p *format.Program, variant *format.Variant) program {
	shown := program{Target: p.Target}
	times, origins := map[string]*Time{}, map[string][]pipeline.Origin{}
	if s.profiled(p) {
		shown.Profile = s.Profile
		for i, t := range s.Profile.Kernels {
			times[t.Name] = &s.Profile.Kernels[i]
		}
	}
	for _, constant := range s.Module.StoredWeights(p) {
		shown.WeightBytes += len(constant)
	}
	var code map[string]string
	shown.Variant, code = listings(ctx, p, variant)
	schedules := map[string]string{}
	for _, o := range s.Origins {
		if schedule, ours := o.Schedules[shown.Variant]; ours && o.Target == p.Target {
			origins[o.Kernel], schedules[o.Kernel] = append(origins[o.Kernel], o), schedule.Text
		}
	}
	for _, k := range p.Kernels {
		shown.Kernels = append(shown.Kernels, kernel{k.Name, schedules[k.Name], code[k.Name], times[k.Name]})
	}
	for i := range p.Functions {
		if f := trace(s.Module, p, i, origins); i < len(s.Module.Exports) || len(f.Steps) > 0 {
			shown.Functions = append(shown.Functions, f)
		}
	}
	return shown
}
