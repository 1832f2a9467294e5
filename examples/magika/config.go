package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// config says how a Magika model sees a file, and what its answers mean.
type config struct {
	BlockSize int   `json:"block_size"`
	HeadSize  int   `json:"beg_size"`
	MidSize   int   `json:"mid_size"`
	TailSize  int   `json:"end_size"`
	MinSize   int   `json:"min_file_size_for_dl"`
	Padding   int32 `json:"padding_token"`

	Labels     []string           `json:"target_labels_space"`
	Renames    map[string]string  `json:"overwrite_map"`
	Threshold  float32            `json:"medium_confidence_threshold"`
	Thresholds map[string]float32 `json:"thresholds"`
}

func readConfig(model string) (*config, error) {
	path := strings.TrimSuffix(model, filepath.Ext(model)) + ".config.json"
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		path = filepath.Join(filepath.Dir(model), "config.min.json")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the model's configuration must lie beside it: %w", err)
	}
	var c config
	if err := json.Unmarshal(text, &c); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if c.MidSize != 0 || c.MinSize < 1 || c.HeadSize < c.MinSize || c.TailSize < 0 || c.BlockSize < 1 {
		return nil, fmt.Errorf("%s is not the configuration of a Magika model of version 3", path)
	}
	return &c, nil
}

// readEnds returns the first and the last block of a file. They overlap if it is small.
func readEnds(path string, blockSize int) (head, tail []byte, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, nil, err
	}
	n := min(size, int64(blockSize))
	head, tail = make([]byte, n), make([]byte, n)
	_, headErr := f.ReadAt(head, 0)
	_, tailErr := f.ReadAt(tail, size-n)
	return head, tail, cmp.Or(headErr, tailErr)
}

// features returns the model's input: the first and last bytes inside any white space, with padding between them.
func (c *config) features(head, tail []byte) []int32 {
	const space = " \t\n\v\f\r"
	head, tail = bytes.TrimLeft(head, space), bytes.TrimRight(tail, space)
	head, tail = head[:min(len(head), c.HeadSize)], tail[max(len(tail)-c.TailSize, 0):]
	features := slices.Repeat([]int32{c.Padding}, c.HeadSize+c.TailSize)
	for i, b := range head {
		features[i] = int32(b)
	}
	for i, b := range tail {
		features[len(features)-len(tail)+i] = int32(b)
	}
	return features
}

func (c *config) verdict(label string, score float32) string {
	name := cmp.Or(c.Renames[label], label)
	if score < cmp.Or(c.Thresholds[label], c.Threshold) {
		return fmt.Sprintf("unsure, perhaps %s (%.0f%%)", name, 100*score)
	}
	return fmt.Sprintf("%s (%.0f%%)", name, 100*score)
}
