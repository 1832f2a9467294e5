package target

import (
	"slices"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, name := range []string{"vulkan", "cpu", "cuda"} {
		Register(name, nil)
	}
	if got, err := Match([]string{"c*", "cpu"}); err != nil || !slices.Equal(got, []string{"cpu", "cuda"}) {
		t.Errorf("got %v, %v", got, err)
	}
	const want = `unknown target "metal": the targets are cpu, cuda, vulkan`
	if _, err := Match([]string{"*", "metal"}); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
