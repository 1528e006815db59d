// Package sdk holds what every kind of Remuda plugin shares: its surroundings and its errors.
//
// A plugin is a program whose main calls Serve from one of the packages instance, elector or state.
package sdk

import "github.com/hashicorp/go-hclog"

// Env tells a provider where it runs.
type Env struct {
	// Cluster is the label of the configuration's cluster block.
	Cluster string
	// Core names the core that started the provider.
	Core string
	// ConfigDir is the absolute folder of the core's configuration.
	// Relative paths in a template are relative to it.
	ConfigDir string
	// DataDir is an existing folder, private to this provider on this core, that survives restarts.
	DataDir string
	// Log reaches the core's log. It is never nil.
	Log hclog.Logger
}
