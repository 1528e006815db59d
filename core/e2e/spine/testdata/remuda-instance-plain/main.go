// Command remuda-instance-plain is a plugin that can only validate. It declares no ability, except that of
// stopping instances if CAN_STOP is set.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

type template struct{}

func (template) Abilities() instance.Abilities {
	return instance.Abilities{PowerOff: os.Getenv("CAN_STOP") != ""}
}

func main() {
	instance.Serve(func(context.Context, sdk.Env, struct{}) (instance.Provider[template], error) {
		return nil, errors.ErrUnsupported
	})
}
