package schema_test

import (
	"fmt"
	"time"

	"github.com/remuda/remuda/sdk/schema"
)

type Template struct {
	Image   string        `remuda:"image,required" doc:"What to boot."`
	Timeout time.Duration `remuda:"timeout" default:"10s" doc:"How long a stop may take."`
}

func ExampleOf() {
	fields, _ := schema.Of[Template]()
	for _, field := range fields {
		fmt.Printf("%s (%s): %s\n", field.Name, field.Type.Kind, field.Doc)
	}
	// Output:
	// image (string): What to boot.
	// timeout (duration): How long a stop may take.
}

func ExampleDecode() {
	fmt.Println(schema.Decode[Template]([]byte(`{"image": "v1"}`)))

	_, err := schema.Decode[Template]([]byte(`{"timeout": 5}`))
	fmt.Println(err)
	// Output:
	// {v1 10s} <nil>
	// image: is required
	// timeout: must be a duration such as "30s"
}
