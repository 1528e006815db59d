package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/scaffold"
	"github.com/remuda/remuda/core/internal/fleet"
)

const defaultDataFolder = ".remuda"

func (a *app) dataFolder() string {
	return cmp.Or(a.dataDir, os.Getenv("REMUDA_DATA_DIR"), defaultDataFolder)
}

// remoteAddress is empty when the core is to be found through its data folder. A flag beats the environment.
func (a *app) remoteAddress() string {
	if a.address != "" || a.dataDir != "" {
		return a.address
	}
	address := os.Getenv("REMUDA_ADDR")
	if access.IsCommandPass(givenToken()) {
		// A core gave this hook an address and a viewer's token. One that can read a data folder keeps the rights that come with that.
		if local, err := api.ReadEndpoint(a.dataFolder()); err == nil && (local.Address == address || os.Getenv("REMUDA_DATA_DIR") != "") {
			return ""
		}
	}
	return address
}

func givenToken() string { return strings.TrimSpace(os.Getenv(access.TokenVariable)) }

func (a *app) endpoint() (api.Endpoint, error) {
	if address := a.remoteAddress(); address != "" {
		return a.remoteEndpoint(address)
	}
	endpoint, err := api.ReadEndpoint(a.dataFolder())
	switch given := givenToken(); {
	case access.IsIssued(given): // whoever sets one does not mean to act as root
		endpoint.Token = given
	case err == nil && given != "" && given != endpoint.Token && !access.IsCommandPass(given):
		a.warnOfToken.Do(func() {
			a.warn("%s holds neither a named token nor this core's own, so this acts as root, by %s", access.TokenVariable, api.EndpointPath(a.dataFolder()))
		})
	}
	if errors.Is(err, fs.ErrNotExist) {
		return endpoint, fleet.Refuse(api.ErrUnreachable, "no core is running here: there is no %s\n"+
			"%s\nTo reach a core elsewhere, use --data-dir, or --addr and %s.",
			api.EndpointPath(a.dataFolder()), a.howToStart(), access.TokenVariable)
	}
	if errors.Is(err, fs.ErrPermission) {
		return endpoint, fmt.Errorf("%w; run as the core's user, or use --addr with %s", err, access.TokenVariable)
	}
	endpoint.CACert = cmp.Or(a.caCert, endpoint.CACert)
	return endpoint, err
}

func (a *app) howToStart() string {
	if file, err := scaffold.Configuration("."); file == "" && err == nil && a.dataFolder() == defaultDataFolder {
		return "This folder has no configuration: write one with `remuda init`, then start a core with `remuda run`."
	}
	return "Start one with `remuda run`."
}

func (a *app) remoteEndpoint(address string) (api.Endpoint, error) {
	address, err := api.NormalizeAddress(address)
	if err != nil {
		return api.Endpoint{}, err
	}
	token := givenToken()
	if token == "" {
		return api.Endpoint{}, fmt.Errorf("the core at %s needs a token: set %s to one from `remuda token create`, or to the one in its api.json", address, access.TokenVariable)
	}
	return api.Endpoint{Address: address, Token: token, CACert: a.caCert}, nil
}

func (a *app) connect() (*api.Client, error) {
	endpoint, err := a.endpoint()
	if err != nil {
		return nil, err
	}
	client, err := api.NewClient(endpoint)
	if err == nil {
		client.Message = a.message
	}
	return client, err
}

// withCore makes a command's body out of a function that talks to a core.
func (a *app) withCore(run func(ctx context.Context, core *api.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		core, err := a.connect()
		if err != nil {
			return err
		}
		defer core.Close()
		return a.advise(run(cmd.Context(), core, args))
	}
}

// advise adds the next step to a failure to reach the core, which depends on how the core was found.
func (a *app) advise(err error) error {
	file, remote := api.EndpointPath(a.dataFolder()), a.remoteAddress() != ""
	refused, unauthorized := errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, access.ErrUnauthorized)
	switch {
	case refused && remote:
		return fmt.Errorf("%w\nCheck the address, and that `remuda run` is running there", err)
	case refused:
		return fmt.Errorf("%w\nThe core that wrote %s has stopped. Start it again with `remuda run`", err, file)
	case unauthorized && access.IsIssued(givenToken()):
		return fmt.Errorf("the core refused the token in %s: it has expired or been revoked, or is another cluster's; an admin can make a new one", access.TokenVariable)
	case unauthorized && remote:
		return fmt.Errorf("the core refused the token in %s; check it for quotes or a missing part, or have an admin run `remuda token create`. "+
			"The core's own token is in its api.json", access.TokenVariable)
	case unauthorized:
		return fmt.Errorf("the token in %s was refused: the file is stale, and another core now has its address; "+
			"point at that core's folder with --data-dir", file)
	}
	return err
}
