// Command remuda-instance-aws is Remuda's plugin for Amazon EC2. The core starts it.
package main

import (
	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/sdk/instance"
)

func main() {
	instance.Serve(aws.New)
}
