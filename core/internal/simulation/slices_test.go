package simulation

import "cmp"

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func filter[T any](items []T, keeps func(T) bool) (kept []T) {
	for _, item := range items {
		if keeps(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func highest[T any, V cmp.Ordered](items []T, value func(T) V) (most V) {
	for _, item := range items {
		most = max(most, value(item))
	}
	return most
}
