//go:build ignore

// This is no package of its own, so that `go install ./...` leaves it out.
package main

import "github.com/remuda/remuda/core/internal/simulation/mutate"

func main() { mutate.Main() }
