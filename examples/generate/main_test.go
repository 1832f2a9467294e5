package main

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// storyteller returns greedy options for a copy of the model that tools/train_storyteller.py has trained.
func storyteller(t *testing.T) options {
	t.Helper()
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("storyteller")); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(filepath.Join(folder, "model.tenon")); err != nil {
		t.Fatal(err)
	}
	return options{folder: folder, tokens: 100, sampler: sampler{topP: 1, random: rand.New(rand.NewPCG(1, 2))}}
}

// pieces keeps each write apart.
type pieces struct {
	all   []string
	after func(count int)
}

func (p *pieces) Write(data []byte) (int, error) {
	if p.all = append(p.all, string(data)); p.after != nil {
		p.after(len(p.all))
	}
	return len(data), nil
}

func (p *pieces) String() string { return strings.Join(p.all, "") }

func TestStories(t *testing.T) {
	o, compiled := storyteller(t), 0
	tell := func(ctx context.Context, o options, out *pieces) string {
		t.Helper()
		var notes strings.Builder
		if err := run(ctx, o, out, &notes); err != nil {
			t.Fatal(err)
		}
		if !regexp.MustCompile(`read \d+ tokens at [\d.]+ a second, and decoded \d+ at [\d.]+ a second\n$`).MatchString(notes.String()) {
			t.Errorf("the notes are %q", &notes)
		}
		if slices.ContainsFunc(out.all, func(piece string) bool { return !utf8.ValidString(piece) }) {
			t.Errorf("a letter was cut in two: %q", out.all)
		}
		compiled += strings.Count(notes.String(), "compiling")
		return out.String()
	}

	// The second sentence repeats words that only the cache has.
	for prompt, want := range map[string]string{
		"Chloé found a green kite in Kraków.": " So Kraków lost a kite, and Chloé loves all that is green.\n",
		"Ada found a black piano in Zürich.":  " So Zürich lost a piano, and Ada loves all that is black.\n",
		"Björn found a red teapot in Lima.":   " So Lima lost a teapot, and Björn loves all that is red.\n",
	} {
		var out pieces
		if o.prompt = prompt; tell(t.Context(), o, &out) != prompt+want || len(out.all) < 10 {
			t.Errorf("got %q, want %q word by word", out.all, prompt+want)
		}
	}

	o.prompt = "Hiro found a red kite in Oslo."
	short := o
	if short.tokens = 3; tell(t.Context(), short, &pieces{}) != o.prompt+" So Oslo lost\n" {
		t.Error("three tokens are not three words")
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	interrupted := &pieces{after: func(count int) {
		if count == 3 {
			cancel()
		}
	}}
	if got := tell(ctx, o, interrupted); got != o.prompt+" So Oslo\n" {
		t.Errorf("interrupted after two words, it wrote %q", got)
	}

	// Where the story is open, sampling varies it, and the rest agrees with what was chosen.
	o.prompt, o.temperature, o.topK, o.topP = "Grace found a", 1, 40, 0.9
	pattern, stories := regexp.MustCompile(`^Grace found a (\S+) (\S+) in (\S+)\. `), map[string]bool{}
	for range 8 {
		got := tell(t.Context(), o, &pieces{})
		want := pattern.ExpandString(nil, "${0}So $3 lost a $2, and Grace loves all that is $1.\n", got, pattern.FindStringSubmatchIndex(got))
		if stories[got] = true; got != string(want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if len(stories) < 6 || compiled != 1 {
		t.Errorf("8 samples gave %d stories, and the model was compiled %d times", len(stories), compiled)
	}
}

func TestErrors(t *testing.T) {
	write := func(o *options, name, content string) {
		if err := os.WriteFile(filepath.Join(o.folder, name), []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for want, spoil := range map[string]func(*options){
		"the prompt has no tokens": func(o *options) { o.prompt = "" },
		"-top-p above 0":           func(o *options) { o.topP = 0 },
		"has no q4.onnx":           func(o *options) { o.model = "q4.onnx" },
		"tokenizer.json":           func(o *options) { o.folder = t.TempDir() },
		"generation_config.json":   func(o *options) { write(o, "generation_config.json", `{"eos_token_id": "stop"}`) },
		"model.onnx":               func(o *options) { write(o, "model.onnx", "no model") },
	} {
		o := storyteller(t)
		o.prompt = "Ada"
		spoil(&o)
		if err := run(t.Context(), o, &pieces{}, &pieces{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}

func TestEndTokens(t *testing.T) {
	for name, content := range map[string]string{
		"config.json":       `{"eos_token_id": [2, 7]}`,
		"genai_config.json": `{"model": {"eos_token_id": [2, 7]}}`,
	} {
		folder := t.TempDir()
		for name, content := range map[string]string{name: content, "generation_config.json": `{"eos_token_id": null}`} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := endTokens(folder); err != nil || !slices.Equal(got, []int{2, 7}) {
			t.Errorf("from %s, got %v and the error %v", name, got, err)
		}
	}
}
