package conformance_test

import (
	"context"
	"fmt"

	"github.com/remuda/remuda/sdk/conformance"
)

func ExampleSuite_Run() {
	provider := newCloud("forgets tokens", 0)
	_ = conformance.InstanceSuite(provider, struct{}{}).Run(context.Background(), func(result conformance.Result) {
		if result.Err != nil {
			fmt.Println("failed:", result.Check)
		}
	})
	// Output:
	// failed: tokens
}
