// Package group sorts items into groups, in the order of their first appearance.
package group

// By returns the items that share a key, for each key.
func By[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	at := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, seen := at[k]
		if !seen {
			i, groups = len(groups), append(groups, nil)
			at[k] = i
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// Distinct returns each item once.
func Distinct[T comparable](items []T) []T {
	var distinct []T
	seen := map[T]bool{}
	for _, item := range items {
		if !seen[item] {
			distinct, seen[item] = append(distinct, item), true
		}
	}
	return distinct
}

// Map returns what a function gives for each item.
func Map[T, U any](items []T, of func(T) U) []U {
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = of(item)
	}
	return mapped
}

// Where returns the items that pass a test, in a new slice.
func Where[T any](items []T, test func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if test(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
