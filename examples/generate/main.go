// Command generate continues a prompt with a language model, from a folder as Hugging Face has it: an ONNX file and
// tokenizer.json. It is a module of its own, so that Tenon does not depend on the tokeniser.
//
//	cd examples/generate
//	go run . storyteller "Chloé found a green kite in Kraków."
//	go run . -model onnx/model_q4.onnx -temperature 0.7 ~/SmolLM2-360M "Once upon a time"
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/tenon/tenon"
)

type options struct {
	folder, model, prompt string
	tokens, threads       int
	sampler
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.model, "model", "", "the ONNX `file` within the folder (default: model.onnx or onnx/model.onnx)")
	flag.IntVar(&o.tokens, "tokens", 256, "the most tokens to generate")
	flag.IntVar(&o.threads, "threads", 0, "the most threads to use (default: all)")
	flag.Float64Var(&o.temperature, "temperature", 0.8, "divides the logits; 0 always takes the likeliest token")
	flag.IntVar(&o.topK, "top-k", 40, "choose among so many of the likeliest tokens; 0 is all")
	flag.Float64Var(&o.topP, "top-p", 0.95, "and among the fewest of those whose probabilities add up to this")
	seed := flag.Uint64("seed", 0, "makes the choices repeatable (default: random)")
	flag.Usage = func() {
		log.Print("usage: generate [flags] FOLDER PROMPT")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() != 2 {
		flag.Usage()
		os.Exit(2)
	}
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	o.folder, o.prompt, o.random = flag.Arg(0), flag.Arg(1), rand.New(rand.NewPCG(*seed, 0))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, os.Stdout, os.Stderr)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// run writes the prompt and its continuation to out, and then the speed to notes.
func run(ctx context.Context, o options, out, notes io.Writer) error {
	if !(o.temperature >= 0 && o.topP > 0 && o.topP <= 1) || o.topK < 0 || o.tokens < 1 || o.threads < 0 {
		return errors.New("-temperature, -top-k and -threads cannot be negative, -tokens must be positive, and -top-p above 0 and at most 1")
	}
	text, err := openText(o.folder, out)
	if err != nil {
		return err
	}
	prompt := text.tokenizer.Encode(o.prompt)
	if len(prompt) == 0 {
		return errors.New("the prompt has no tokens")
	}
	module, err := openModel(ctx, o.folder, o.model, notes, tenon.WithThreads(o.threads))
	if err != nil {
		return err
	}
	defer module.Close()
	state, err := module.Functions()[0].NewState(tenon.StateOptions{Capacity: len(prompt) + o.tokens})
	if err != nil {
		return err
	}
	defer state.Release()

	d, start := &decoder{state: state}, time.Now()
	if err := errors.Join(text.write(prompt...), d.feed(ctx, prompt)); err != nil {
		return err
	}
	reading, start := time.Since(start), time.Now()
	steps, err := generate(ctx, d, text, o)
	if err := errors.Join(err, text.finish()); err != nil {
		return err
	}
	_, err = fmt.Fprintf(notes, "read %d tokens at %.1f a second, and decoded %d at %.1f a second\n",
		len(prompt), float64(len(prompt))/reading.Seconds(), steps, float64(steps)/max(time.Since(start), 1).Seconds())
	return err
}

// generate writes tokens until the model ends its text, there are enough, or ctx ends. It returns how many the model has read.
func generate(ctx context.Context, d *decoder, text *text, o options) (steps int, err error) {
	for ; ; steps++ {
		token := o.sample(d.logits)
		if slices.Contains(text.ends, token) {
			return steps, nil
		}
		if err := text.write(token); err != nil || steps+1 == o.tokens {
			return steps, err
		}
		if err := d.feed(ctx, []int{token}); errors.Is(err, context.Canceled) {
			return steps, nil
		} else if err != nil {
			return steps, err
		}
	}
}
