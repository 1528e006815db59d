// Command remuda-state-gossip is the state plugin that shares records among cores by gossip.
package main

import (
	gossip "github.com/remuda/remuda/plugins/state-gossip"
	"github.com/remuda/remuda/sdk/state"
)

func main() { state.Serve(gossip.New) }
