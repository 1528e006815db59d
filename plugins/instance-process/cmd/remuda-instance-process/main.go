// Command remuda-instance-process is the plugin whose instances are processes on this host.
package main

import (
	process "github.com/remuda/remuda/plugins/instance-process"
	"github.com/remuda/remuda/sdk/instance"
)

func main() { instance.Serve(process.New) }
