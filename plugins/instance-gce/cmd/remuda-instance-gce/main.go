// Command remuda-instance-gce is the Remuda plugin for Google Compute Engine.
package main

import (
	gce "github.com/remuda/remuda/plugins/instance-gce"
	"github.com/remuda/remuda/sdk/instance"
)

func main() { instance.Serve(gce.New) }
