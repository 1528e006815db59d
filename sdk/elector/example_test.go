package elector_test

import (
	"context"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// The main of a plugin named remuda-elector-TYPE. For one that works, run: remuda plugin new elector TYPE
func ExampleServe() {
	type Settings struct {
		URL string `remuda:"url,required" doc:"The store that the cores share."`
	}
	type store struct {
		elector.Provider // write its methods in place of this line
		url, cluster     string
	}
	elector.Serve(func(_ context.Context, env sdk.Env, settings Settings) (elector.Provider, error) {
		return &store{url: settings.URL, cluster: env.Cluster}, nil
	})
}
