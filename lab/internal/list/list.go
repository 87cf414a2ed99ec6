// Package list asks of a slice what package slices has no word for. Nothing here changes its argument.
package list

import "slices"

type number interface{ ~int | ~int64 | ~float64 }

// Find returns the first item that matches.
func Find[T any](items []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return found, false
}

// Filter returns the items that match, or nil.
func Filter[T any](items []T, match func(T) bool) (kept []T) {
	for _, item := range items {
		if match(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Map converts each item.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Sum adds up a figure of each item.
func Sum[T any, N number](items []T, figure func(T) N) (total N) {
	for _, item := range items {
		total += N(figure(item)) // the conversion forbids a fused multiply-add, which only some CPUs have
	}
	return total
}

// Max returns the highest figure of any item, and no less than zero.
func Max[T any, N number](items []T, figure func(T) N) (most N) {
	for _, item := range items {
		most = max(most, figure(item))
	}
	return most
}

// Group gathers the items that have the same key.
func Group[T any, K comparable](items []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range items {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}

// Partition is Group with the groups in the order in which their keys first come.
func Partition[T any, K comparable](items []T, key func(T) K) [][]T {
	groups := Group(items, key)
	return Map(Unique(Map(items, key)), func(k K) []T { return groups[k] })
}

// Unique leaves out the items that have come before.
func Unique[T comparable](items []T) []T {
	seen := map[T]bool{}
	return Filter(items, func(item T) bool {
		first := !seen[item]
		seen[item] = true
		return first
	})
}

// Set holds the key of each item.
func Set[T any, K comparable](items []T, key func(T) K) map[K]bool {
	set := make(map[K]bool, len(items))
	for _, item := range items {
		set[key(item)] = true
	}
	return set
}
