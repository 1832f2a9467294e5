package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/source"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/testing/graphs"
)

// A subject is a program to compile.
type subject struct {
	name  string
	build func() (*hlo.Module, error)
}

// subjects lists the models, the property test's fixed graphs, and the given number of its random ones.
func subjects(random uint64, models []string) (all []subject) {
	for _, path := range models {
		all = append(all, subject{path, func() (*hlo.Module, error) { return source.Import(path, frontend.Options{}) }})
	}
	add := func(name string, seed uint64, finish func(graphs.Graph) *hlo.Func) {
		all = append(all, subject{name, func() (*hlo.Module, error) { return graphs.Export(finish(graphs.New(seed))), nil }})
	}
	for _, s := range graphs.Structures {
		add(s.Name, 1, func(g graphs.Graph) *hlo.Func { return g.Finish(s.Build(g)) })
	}
	for _, s := range slices.Concat(graphs.SharedWork, graphs.Passes) {
		add(s.Name, 1, func(g graphs.Graph) *hlo.Func { return g.Finish(s.Build(g)...) })
	}
	for seed := range random {
		add(fmt.Sprint("random graph ", seed), seed, graphs.Graph.Random)
	}
	return all
}

// A record holds hashes, each under a name such as "model.onnx: cpu x86-64-v3 contraction_4".
type record map[string]string

// replay compiles each subject for every target.
func replay(ctx context.Context, all []subject) (record, error) {
	records := make([]record, len(all))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, s := range all {
		group.Go(func() error {
			program, err := s.build()
			if err != nil {
				return err
			}
			m, err := pipeline.Compile(ctx, program, pipeline.Options{
				Targets: []string{"*"}, CPUs: []string{"amd64", "arm64", "armv7"}, SourceOnly: true,
			})
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			records[i] = hashModule(s.name, m)
			return nil
		})
	}
	err, whole := group.Wait(), record{}
	for _, r := range records {
		maps.Copy(whole, r)
	}
	return whole, err
}

func hashModule(name string, m *format.Module) record {
	r := record{}
	for i := range m.Programs {
		p := &m.Programs[i]
		hostHash, weightsHash := hash([]byte(m.Disassemble(p))), hash(m.StoredWeights(p)...)
		for _, v := range p.Variants {
			prefix := fmt.Sprintf("%s: %s %s ", name, p.Target, v.Name)
			r[prefix+"host program"], r[prefix+"weights"] = hostHash, weightsHash
			for _, e := range v.Executables {
				r[prefix+p.Kernels[e.Kernels[0]].Name] = hash(e.Code)
			}
		}
	}
	return r
}

func hash(pieces ...[]byte) string {
	h := sha256.New()
	for _, piece := range pieces {
		h.Write(piece)
	}
	return fmt.Sprintf("%.8x", h.Sum(nil))
}

// String gives a line for each hash, in the order of their names.
func (r record) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r)) {
		fmt.Fprintln(&text, r[name], name)
	}
	return text.String()
}

// parse is the inverse of String.
func parse(text string) record {
	r := record{}
	for line := range strings.Lines(text) {
		hash, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		r[name] = hash
	}
	return r
}

// since lists the differences from an earlier record.
func (r record) since(before record) (changes []string) {
	all := maps.Clone(before)
	maps.Copy(all, r)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch {
		case before[name] == "":
			changes = append(changes, "added   "+name)
		case r[name] == "":
			changes = append(changes, "removed "+name)
		case r[name] != before[name]:
			changes = append(changes, "changed "+name)
		}
	}
	return changes
}
