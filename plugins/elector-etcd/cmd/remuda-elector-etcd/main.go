// Command remuda-elector-etcd is the elector plugin for etcd. A core starts it.
package main

import (
	etcd "github.com/remuda/remuda/plugins/elector-etcd"
	"github.com/remuda/remuda/sdk/elector"
)

func main() { elector.Serve(etcd.New) }
