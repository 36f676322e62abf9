// Package sorting sorts with one copy of the algorithm. slices.SortFunc is compiled
// anew for each type, which here came to 360 kB of the binary that every node keeps in memory.
package sorting

import (
	"iter"
	"slices"
	"sort"
)

// By is slices.SortStableFunc.
func By[T any](items []T, compare func(a, b T) int) {
	sort.SliceStable(items, func(i, j int) bool { return compare(items[i], items[j]) < 0 })
}

// Collect is slices.SortedStableFunc.
func Collect[T any](items iter.Seq[T], compare func(a, b T) int) []T {
	all := slices.Collect(items)
	By(all, compare)
	return all
}
