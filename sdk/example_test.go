package sdk_test

import (
	"errors"
	"fmt"

	"github.com/remuda/remuda/sdk"
)

func ExampleErrorf() {
	soldOut := sdk.Errorf(sdk.NoCapacity, "zone %s is full", "a")
	fmt.Println(sdk.ClassOf(fmt.Errorf("launching: %w", soldOut)))
	fmt.Println(sdk.ClassOf(errors.New("connection reset")))
	// Output:
	// no_capacity
	// unknown
}

func ExampleFieldErrorf() {
	err := errors.Join(
		sdk.FieldErrorf("cpus", "must be at least %d", 1),
		sdk.FieldErrorf("volumes.0.id", "must start with vol-"),
	)
	fmt.Println(err)
	// Output:
	// cpus: must be at least 1
	// volumes.0.id: must start with vol-
}
