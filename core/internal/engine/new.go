package engine

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/builtin"
	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/core/internal/metrics"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/core/internal/seal"
	"github.com/remuda/remuda/sdk"
)

// restPerInstance is a few hundred times what it costs the core to list one.
const restPerInstance = time.Millisecond

// Options describes a core to New.
type Options struct {
	Source  Source
	DataDir string
	// Name, Address, Self and Version are as in Parts.
	Name, Address, Self, Version string
	// CACert is the absolute path of the file that clients need in order to trust this core, if any.
	CACert     string
	LedgerKeys seal.Keys
	// Watch applies the configuration at start and after each save.
	Watch bool
	// Calls, unless nil, counts the calls made to instance providers.
	Calls *metrics.Calls
	Log   hclog.Logger
}

// New takes the data folder, loads the configuration and starts its plugins.
// The engine does nothing more until it is Run; one that never is must be closed.
func New(ctx context.Context, options Options) (_ *Engine, err error) {
	if options.DataDir, err = filepath.Abs(options.DataDir); err != nil {
		return nil, err
	}
	loaded, err := Load(ctx, options.Source, options.Log)
	if err != nil {
		return nil, err
	}
	if options.Watch && loaded.Wiring.Elector != nil {
		return nil, errors.New("--watch needs the built-in elector, since several cores' files could disagree; use `remuda apply` instead")
	}
	folder, err := builtin.Lock(options.DataDir, options.Name)
	if err != nil {
		return nil, err
	}
	w := &wirer{
		Options: options, loaded: loaded, folder: folder,
		host: pluginhost.Host{Dirs: options.Source.PluginDirs, Log: options.Log},
		parts: Parts{
			Name: options.Name, Address: options.Address, Self: options.Self, Version: options.Version, Log: options.Log,
			Wiring: loaded.Wiring, Fingerprints: loaded.files.Fingerprints(), Groups: loaded.Groups, Moves: loaded.Moves, LedgerKeys: options.LedgerKeys,
			Templates: map[string]Templates{}, BackupDir: filepath.Join(options.DataDir, "backups"), Closers: []io.Closer{folder},
		},
	}
	if err := w.wire(ctx); err != nil {
		closeAll(w.parts.Closers)
		return nil, err
	}
	e := Assemble(w.parts)
	if options.Watch {
		e.watcher = &watcher{engine: e, source: options.Source, files: loaded.files}
	}
	return e, nil
}

// wirer starts the providers of a loaded configuration.
type wirer struct {
	Options
	loaded *Loaded
	folder *builtin.Folder
	host   pluginhost.Host
	parts  Parts
}

// sourceOf spaces a provider's lists by their size, unless the user has said how often to list.
func sourceOf(block config.Provider) inventory.Source {
	source := inventory.Source{Name: block.Key(), Type: block.Type, PollInterval: block.PollInterval}
	if !block.PollIntervalSet {
		source.RestPerInstance = restPerInstance
	}
	return source
}

func (w *wirer) wire(ctx context.Context) error {
	root, err := access.RootToken(w.DataDir)
	if err == nil {
		w.parts.Guard, err = access.NewGuard(root, w.loaded.Wiring.Cluster)
	}
	if err != nil {
		return err
	}
	w.parts.Commands = withPass(command.In(w.loaded.Wiring.Dir), w.parts.Guard, w.Address, w.CACert)
	for _, block := range w.loaded.Wiring.Instances {
		plugin, err := startPlugin(ctx, w, block, w.host.StartInstance)
		if err != nil {
			return err
		}
		w.parts.Templates[block.Key()] = plugin
		var provider metrics.Provider = plugin
		if w.Calls != nil {
			provider = w.Calls.Measure(block.Key(), plugin)
		}
		source := sourceOf(block)
		source.Provider, source.Secrets = provider, w.settings(block).Secrets
		w.parts.Sources = append(w.parts.Sources, source)
	}
	if block := w.loaded.Wiring.State; block != nil {
		w.parts.State, err = startPlugin(ctx, w, *block, w.host.StartState)
	} else {
		w.parts.State, err = startBuiltin(w, pluginhost.KindState, func() (*builtin.State, error) { return w.folder.OpenState(w.Log) })
	}
	if err != nil {
		return err
	}
	if block := w.loaded.Wiring.Elector; block != nil {
		w.parts.Elector, err = startPlugin(ctx, w, *block, w.host.StartElector)
	} else {
		w.parts.Elector, err = startBuiltin(w, pluginhost.KindElector, w.folder.OpenElector)
	}
	return err
}

func (w *wirer) settings(block config.Provider) config.Settings {
	return w.loaded.settings[[2]string{block.Kind, block.Key()}]
}

type handle interface {
	io.Closer
	Status() fleet.PluginStatus
}

func startPlugin[H handle](ctx context.Context, w *wirer, block config.Provider, start func(context.Context, pluginhost.Config) (H, error)) (H, error) {
	name := block.Kind + "." + block.Key()
	plugin, err := start(ctx, pluginhost.Config{
		Plugin: pluginOf(block), Name: block.Key(), Settings: w.settings(block).JSON,
		Env: sdk.Env{
			Cluster: w.loaded.Wiring.Cluster, Core: w.Name, ConfigDir: w.loaded.Wiring.Dir,
			DataDir: filepath.Join(w.DataDir, "plugins", name), Log: w.Log.Named(name),
		},
	})
	if err != nil {
		return plugin, w.loaded.files.LocateSettings(block, err)
	}
	w.parts.Closers, w.parts.Plugins = append(w.parts.Closers, plugin), append(w.parts.Plugins, plugin.Status)
	return plugin, nil
}

func startBuiltin[P io.Closer](w *wirer, kind pluginhost.Kind, open func() (P, error)) (P, error) {
	provider, err := open()
	if err == nil {
		status := func() fleet.PluginStatus {
			return fleet.PluginStatus{Kind: string(kind), Name: "builtin", Running: true}
		}
		w.parts.Closers, w.parts.Plugins = append(w.parts.Closers, provider), append(w.parts.Plugins, status)
	}
	return provider, err
}
