package hal

import "strings"

// sortFew is an insertion sort. Each instance of slices.SortFunc would add some 20 kB to every program.
func sortFew[T any](items []T, compare func(a, b T) int) {
	for i := range items {
		for j := i; j > 0 && compare(items[j], items[j-1]) < 0; j-- {
			items[j], items[j-1] = items[j-1], items[j]
		}
	}
}

// SortedKeys lists the keys of a small map, such as one of drivers or features.
func SortedKeys[V any](m map[string]V) []string {
	keys := make([]string, 0, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	sortFew(keys, strings.Compare)
	return keys
}
