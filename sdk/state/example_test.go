package state_test

import (
	"context"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/state"
)

// The main of a plugin named remuda-state-TYPE. For one that works, run: remuda plugin new state TYPE
func ExampleServe() {
	type Settings struct {
		URL string `remuda:"url,required" doc:"The store that the cores share."`
	}
	type store struct {
		state.Provider // write its methods in place of this line
		url, cluster   string
	}
	state.Serve(func(_ context.Context, env sdk.Env, settings Settings) (state.Provider, error) {
		return &store{url: settings.URL, cluster: env.Cluster}, nil
	})
}
