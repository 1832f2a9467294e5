// Package remote lets the compiler's tests run modules in another process, which may be under an emulator. The
// compiler and the reference evaluator then keep their own speed.
package remote

import (
	"context"
	"encoding/gob"
	"errors"
	"io"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline/convert"
)

// A request asks for a module to be run on each list of inputs.
type request struct {
	Module  []byte
	Threads int
	Inputs  [][]*literal.Tensor
}

type response struct {
	Outputs [][]*literal.Tensor
	Error   string
}

// Client is the other end of Serve.
type Client struct {
	requests  *gob.Encoder
	responses *gob.Decoder
}

// NewClient takes the server's output and its input.
func NewClient(r io.Reader, w io.Writer) *Client {
	return &Client{gob.NewEncoder(w), gob.NewDecoder(r)}
}

// Run is the function Run, in the server.
func (c *Client) Run(_ context.Context, module []byte, threads int, inputs [][]*literal.Tensor) ([][]*literal.Tensor, error) {
	if err := c.requests.Encode(request{module, threads, inputs}); err != nil {
		return nil, err
	}
	var r response
	if err := c.responses.Decode(&r); err != nil {
		return nil, err
	}
	if r.Error != "" {
		return r.Outputs, errors.New(r.Error)
	}
	return r.Outputs, nil
}

// Serve answers requests until r ends.
func Serve(r io.Reader, w io.Writer) error {
	requests, responses := gob.NewDecoder(r), gob.NewEncoder(w)
	for {
		var q request
		if err := requests.Decode(&q); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		outputs, err := Run(context.Background(), q.Module, q.Threads, q.Inputs)
		answer := response{Outputs: outputs}
		if err != nil {
			answer.Error = err.Error()
		}
		if err := responses.Encode(answer); err != nil {
			return err
		}
	}
}

// Run loads a module, and returns its outputs for each list of inputs up to the first that fails.
func Run(ctx context.Context, module []byte, threads int, inputs [][]*literal.Tensor) (outputs [][]*literal.Tensor, err error) {
	m, err := tenon.Load(module, tenon.WithThreads(threads))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	for _, list := range inputs {
		tensors := make([]*tenon.Tensor, len(list))
		for i, x := range list {
			if tensors[i], err = convert.Tensor(x); err != nil {
				return outputs, err
			}
		}
		if tensors, err = m.Run(ctx, tensors...); err != nil {
			return outputs, err
		}
		results := make([]*literal.Tensor, len(tensors))
		for i, y := range tensors {
			results[i] = convert.Literal(y)
		}
		outputs = append(outputs, results)
	}
	return outputs, nil
}
