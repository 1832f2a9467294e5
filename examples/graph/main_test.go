package main

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon/compiler"
)

func TestThePricesAgree(t *testing.T) {
	t.Setenv("TENON_CACHE", "off")
	var out strings.Builder
	if err := run(t.Context(), 10_001, &out); errors.Is(err, compiler.ErrNoToolchain) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	_, last, _ := strings.Cut(out.String(), "at most ")
	if worst, err := strconv.ParseFloat(strings.TrimSpace(last), 64); err != nil || !(worst < 1e-4) {
		t.Errorf("it printed\n%s", &out)
	}
}
