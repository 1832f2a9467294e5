package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenon/tenon"
)

// chunk is the most tokens in one call. It bounds the memory that a long prompt takes.
const chunk = 512

// A decoder gives a model the tokens of one sequence. The state holds the keys and values of those that it has read.
type decoder struct {
	state  *tenon.State
	length int
	logits []float32 // of the next token
}

func (d *decoder) feed(ctx context.Context, tokens []int) error {
	for tokens := range slices.Chunk(tokens, chunk) {
		inputs, err := d.inputs(tokens)
		if err != nil {
			return err
		}
		outputs, err := d.state.Run(ctx, inputs...)
		if err != nil {
			return err
		}
		if len(outputs[0].Shape()) != 3 {
			return fmt.Errorf("the model gives logits of %v, and this program needs them by example, token and word", outputs[0])
		}
		d.length += len(tokens)
		if d.logits, err = tenon.AppendFloats(d.logits[:0], outputs[0]); err != nil {
			return err
		}
	}
	return nil
}

// inputs returns what the model takes besides its cache, by the names that transformers gives.
func (d *decoder) inputs(tokens []int) (inputs []*tenon.Tensor, err error) {
	for _, p := range d.state.Signature().Inputs {
		var values []int64
		switch p.Name {
		case "input_ids":
			for _, token := range tokens {
				values = append(values, int64(token))
			}
		case "position_ids":
			for i := range tokens {
				values = append(values, int64(d.length+i))
			}
		case "attention_mask":
			values = slices.Repeat([]int64{1}, d.length+len(tokens))
		default:
			return nil, fmt.Errorf("the model has the input %q; this program gives only input_ids, position_ids and attention_mask", p.Name)
		}
		t, err := tenon.NewTensor(values, 1, len(values))
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, t)
	}
	return inputs, nil
}
