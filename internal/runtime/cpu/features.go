package cpu

import (
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/runtime/hal"
)

// features holds LLVM's names of what both the processor and the operating system support.
var features = func() map[string]bool {
	all := detect()
	maps.DeleteFunc(all, func(_ string, present bool) bool { return !present })
	return all
}()

// Supports reports whether this machine has all of the named features. It lacks any that it has never heard of.
func Supports(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !features[name] })
}

// Features lists this machine's features, by LLVM's names.
func Features() []string { return hal.SortedKeys(features) }
