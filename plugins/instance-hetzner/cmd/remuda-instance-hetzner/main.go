// Command remuda-instance-hetzner is the Remuda plugin for Hetzner Cloud.
package main

import (
	hetzner "github.com/remuda/remuda/plugins/instance-hetzner"
	"github.com/remuda/remuda/sdk/instance"
)

func main() { instance.Serve(hetzner.New) }
