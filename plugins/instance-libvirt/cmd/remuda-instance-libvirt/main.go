// Command remuda-instance-libvirt is the plugin whose instances are virtual machines on a libvirt host.
package main

import (
	libvirt "github.com/remuda/remuda/plugins/instance-libvirt"
	"github.com/remuda/remuda/sdk/instance"
)

func main() { instance.Serve(libvirt.New) }
