package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"
)

// A text writes tokens out as they come.
type text struct {
	tokenizer *hftokenizer.Tokenizer
	ends      []int // the tokens by which the model says that it has finished
	out       io.Writer

	tokens  []int
	written int // bytes
}

func openText(folder string, out io.Writer) (*text, error) {
	tokenizer, err := hftokenizer.NewFromFile(nil, filepath.Join(folder, "tokenizer.json"))
	if err != nil {
		return nil, err
	}
	ends, err := endTokens(folder)
	return &text{tokenizer: tokenizer, ends: ends, out: out}, err
}

// endTokens reads eos_token_id, a number or a list, from the first of the model's configurations that has it.
func endTokens(folder string) (ends []int, err error) {
	for _, name := range []string{"generation_config.json", "config.json", "genai_config.json"} {
		type holder struct {
			End json.RawMessage `json:"eos_token_id"`
		}
		var config struct {
			holder
			Model holder // where onnxruntime-genai has it
		}
		data, err := os.ReadFile(filepath.Join(folder, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil {
			err = json.Unmarshal(data, &config)
		}
		if list := strings.Trim(string(config.End)+string(config.Model.End), "[]"); err == nil && list != "null" {
			err = json.Unmarshal([]byte("["+list+"]"), &ends)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		} else if len(ends) > 0 {
			break
		}
	}
	return ends, nil
}

// write adds tokens. How a token is spelled may depend on those before it, so all are decoded together. A letter may take
// several tokens, and is held back until it is whole.
func (t *text) write(tokens ...int) error {
	t.tokens = append(t.tokens, tokens...)
	all := t.tokenizer.Decode(t.tokens)
	if last, _ := utf8.DecodeLastRuneInString(all); last == utf8.RuneError {
		return nil
	}
	return t.writeUpTo(all)
}

// finish writes what was held back, and ends the line.
func (t *text) finish() error { return t.writeUpTo(t.tokenizer.Decode(t.tokens) + "\n") }

func (t *text) writeUpTo(all string) error {
	n, err := io.WriteString(t.out, all[min(t.written, len(all)):])
	t.written += n
	return err
}
