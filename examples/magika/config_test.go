package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestFeatures(t *testing.T) {
	c := config{BlockSize: 6, HeadSize: 3, TailSize: 3, Padding: 256}
	for content, want := range map[string][]int32{
		"ab":              {'a', 'b', 256, 256, 'a', 'b'},
		"\n a\t":          {'a', '\t', 256, '\n', ' ', 'a'},
		" abcdefghijk\n":  {'a', 'b', 'c', 'i', 'j', 'k'},
		"     abcdz     ": {'a', 256, 256, 256, 256, 'z'},
	} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		head, tail, err := readEnds(path, c.BlockSize)
		if got := c.features(head, tail); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v; want %v", content, got, err, want)
		}
	}
}
