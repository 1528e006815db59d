package conformance_test

import (
	"context"
	"fmt"

	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/instance"
)

// idle is a provider that starts nothing.
type idle struct{}

func (idle) Info() instance.Info { return instance.Info{Scope: "nowhere"} }

func (idle) List(context.Context, instance.Filter) ([]instance.Instance, error) { return nil, nil }

func (idle) Create(context.Context, instance.Launch[struct{}]) ([]instance.Instance, error) {
	return nil, nil
}

func (idle) Destroy(context.Context, []string) error { return nil }

func ExampleSuite_Run() {
	_ = conformance.InstanceSuite(idle{}, struct{}{}).Run(context.Background(), func(result conformance.Result) {
		if result.Err != nil {
			fmt.Println("failed:", result.Check)
		}
	})
	// Output:
	// failed: create
}

func ExampleSuite_maxInstances() {
	suite := conformance.InstanceSuite(idle{}, struct{}{})
	suite.MaxInstances = 1
	_ = suite.Run(context.Background(), func(result conformance.Result) {
		if result.Check == "create" {
			fmt.Println("skipped:", result.Skipped)
		}
	})
	// Output:
	// skipped: it needs 2 instances, and may make 1
}
