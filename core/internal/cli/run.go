package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/engine"
	"github.com/remuda/remuda/core/internal/gc"
	"github.com/remuda/remuda/core/internal/metrics"
	"github.com/remuda/remuda/core/internal/seal"
	"github.com/remuda/remuda/core/internal/ui"
)

const defaultPort = "7460"

// listenFlags say where a core's API is.
type listenFlags struct {
	listen, advertise string
	tlsCert, tlsKey   string
}

func (a *app) runCommand() *cobra.Command {
	options := engine.Options{Version: version(), Calls: metrics.NewCalls()}
	var where listenFlags
	var keyFile string
	cmd := &cobra.Command{
		Use:   "run [PATH...]",
		Short: "Run a core, the daemon that keeps groups as their files describe",
		Long: `Run a core, the daemon that keeps groups as their files describe, until SIGINT or SIGTERM.
Stopping it leaves instances running.

It commits only the groups that the ledger has never known. Changes to the others need
remuda apply, so a core that restarts with an old file undoes nothing.

A core collects garbage as with GOGC=40, and rarely while it is idle. Set GOGC or
GOMEMLIMIT to choose otherwise.`,
		Example: `  remuda run           # on the files in this folder
  remuda run --watch   # and apply each save
  remuda run /etc/remuda --listen 10.0.0.1:7460 --tls-cert core.pem --tls-key core.key`,
		Args:              argsAsInUse,
		ValidArgsFunction: completeFiles,
	}
	flags := cmd.Flags()
	flags.StringVar(&where.listen, "listen", "127.0.0.1:"+defaultPort, "the API's `address`; port 0 picks a free one; off loopback it needs TLS")
	flags.StringVar(&where.advertise, "advertise", "", "the `URL` at which other cores and clients reach this one (default from --listen, with the host's name for 0.0.0.0)")
	flags.StringVar(&where.tlsCert, "tls-cert", "", "PEM `file` of the API's certificate")
	flags.StringVar(&where.tlsKey, "tls-key", "", "PEM `file` of the API's private key")
	flags.StringVar(&keyFile, "ledger-key-file", "", "`file` of the keys that encrypt the ledger, the newest first (or $"+seal.Variable+")")
	flags.StringVar(&options.Name, "name", "", "this core's `name` (default the host's, and the port unless it is "+defaultPort+")")
	flags.StringVar(&options.Self, "self", "", "the `ID` of the managed instance that this core runs on, to be rolled last")
	flags.BoolVar(&options.Watch, "watch", false, "apply the files at start and on each save; needs the built-in elector")
	level := addChoiceFlag(cmd, "log-level", "info", "trace", "debug", "warn", "error")
	format := addChoiceFlag(cmd, "log-format", "text", "json")
	addVariableFlags(cmd, &options.Source.Options)
	addPluginDirFlag(cmd, &options.Source.PluginDirs)

	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		if a.address != "" {
			return usageError(cmd, errors.New("--addr names a core to talk to; to choose this core's address, use --listen"))
		}
		if options.LedgerKeys, err = readLedgerKeys(keyFile); err != nil {
			return err
		}
		if a.caCert != "" {
			if options.CACert, err = filepath.Abs(a.caCert); err != nil {
				return err
			}
		}
		a.json = a.json || format.word == "json"
		options.Source.Paths, options.DataDir, options.Log = orHere(paths), a.dataFolder(), a.newLog(level.word)
		return a.runCore(cmd.Context(), options, where)
	}
	return cmd
}

func (a *app) newLog(level string) hclog.Logger {
	options := &hclog.LoggerOptions{Output: a.streams.Err, Level: hclog.LevelFromString(level), JSONFormat: a.json}
	if a.stderr.Colour() && !a.json {
		options.Color, options.ColorHeaderOnly, options.TimeFormat = hclog.ForceColor, true, "15:04:05"
	}
	return hclog.New(options)
}

func (a *app) runCore(ctx context.Context, options engine.Options, where listenFlags) error {
	host, port, err := net.SplitHostPort(where.listen)
	if err != nil {
		return fmt.Errorf("--listen takes HOST:PORT, such as 127.0.0.1:%s, not %q", defaultPort, where.listen)
	}
	// A fixed port is opened only once the data folder is ours, so that a second core on one folder is
	// told just that. A free port must be opened first, to learn which it is.
	listen := sync.OnceValues(func() (net.Listener, error) {
		return api.Listen(where.listen, where.tlsCert, where.tlsKey, options.Log)
	})
	if strings.Trim(port, "0") == "" {
		listener, err := listen()
		if err != nil {
			return err
		}
		defer listener.Close()
		port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	if options.Name, options.Address, err = where.identify(options.Name, host, port); err != nil {
		return err
	}
	pacing, stopPacing := context.WithCancel(ctx)
	defer stopPacing()
	go gc.Pace(pacing)
	core, err := engine.New(ctx, options)
	if err != nil {
		return err
	}
	defer core.Close()
	listener, err := listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	services, err := startServices(ctx, core, options)
	if err != nil {
		return err
	}
	defer services.stop()
	server, err := publish(core, services, options)
	if err != nil {
		return err
	}
	a.greet(core.Status().Cluster, options)
	return serve(ctx, core, server, listener, options)
}

// identify returns a core's name, unless one was chosen, and the URL of its API.
func (f listenFlags) identify(chosen, host, port string) (name, address string, err error) {
	hostname, err := os.Hostname()
	if err != nil {
		return "", "", fmt.Errorf("finding this host's name: %w", err)
	}
	name = hostname
	if port != defaultPort {
		name += "-" + port
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = hostname
	}
	address = cmp.Or(f.advertise, net.JoinHostPort(host, port))
	if f.tlsCert != "" && !strings.Contains(address, "://") {
		address = "https://" + address
	}
	address, err = api.NormalizeAddress(address)
	return cmp.Or(chosen, name), address, err
}

// publish makes the API's server, and tells clients on this host how to reach it.
func publish(core *engine.Engine, services *services, options engine.Options) (*api.Server, error) {
	server, err := api.NewServer(core, api.Options{
		Guard: core.Guard(), DataDir: options.DataDir, Relay: core.Relay(), CACert: options.CACert,
		Protected: services.routes, Dashboard: ui.Files(), Log: options.Log.Named("api"),
	})
	if err != nil {
		return nil, err
	}
	return server, api.WriteEndpoint(options.DataDir, api.Endpoint{Address: options.Address, Token: core.Guard().Root(), CACert: options.CACert})
}

func (a *app) greet(cluster string, options engine.Options) {
	if a.json {
		options.Log.Info("running", "cluster", cluster, "core", options.Name, "address", options.Address, "version", options.Version)
		return
	}
	try := "remuda status"
	if a.dataDir != "" {
		try += " --data-dir " + a.dataDir
	}
	a.stdout.Line("Remuda is running cluster %s at %s. Try `%s` in another terminal.", display.Bold.Of(cluster), options.Address, display.Cyan.Of(try))
}

// serve stops the API before the engine, so that changes under way can finish, and so that api.json is
// removed while the data folder is still ours.
func serve(ctx context.Context, core *engine.Engine, server *api.Server, listener net.Listener, options engine.Options) error {
	serving, stopServing := context.WithCancel(ctx)
	defer stopServing()
	running, stopRunning := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRunning()
	ended := make(chan error, 1)
	go func() {
		ended <- core.Run(running)
		stopServing()
	}()

	err := server.Serve(serving, listener)
	if len(ended) == 0 {
		options.Log.Info("stopping; instances keep running")
		if removal := os.Remove(api.EndpointPath(options.DataDir)); !errors.Is(removal, fs.ErrNotExist) {
			err = errors.Join(err, removal)
		}
	}
	stopRunning()
	return errors.Join(err, <-ended)
}
