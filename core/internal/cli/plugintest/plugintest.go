// Package plugintest runs the conformance suites against a plugin's binary, as a core would call it.
package plugintest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/internal/conformance"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
	"github.com/remuda/remuda/sdk/state"
)

// folderSetting is where, by convention, a plugin keeps its files. A test gives it a temporary folder.
const folderSetting = "dir"

// Subject is a plugin to test, and what to configure it with.
type Subject struct {
	Host   pluginhost.Host
	Plugin pluginhost.Plugin
	// Config is a file or folder to take settings and a template from.
	Config    string
	Variables config.Options
	// Settings and Template are assignments such as "image=v1", which win over Config.
	Settings, Template []string
	// Peer runs a state plugin as two cores, the second with PeerSettings over the settings of the first.
	Peer         bool
	PeerSettings []string
}

// Bench is a subject that is running, with its suite.
type Bench struct {
	Suite conformance.Suite
	Kind  pluginhost.Kind
	// Source is the file that values were taken from, if any.
	Source string

	scratch string
	cores   io.Closer
}

// Start runs the plugin in a cluster of its own. The caller closes the bench.
func (s Subject) Start(ctx context.Context) (*Bench, error) {
	inspector, err := s.Host.Open(ctx, s.Plugin)
	if err != nil {
		return nil, err
	}
	defer inspector.Close()
	s.Plugin.Kind = inspector.Kind()

	bench := &Bench{Kind: s.Plugin.Kind}
	if bench.scratch, err = os.MkdirTemp("", "remuda-plugin-test-"); err != nil {
		return nil, err
	}
	cores, template, err := s.configure(ctx, inspector, bench)
	if err == nil {
		err = bench.start(ctx, s.Host, cores, template)
	}
	if err != nil {
		_ = bench.Close()
		return nil, err
	}
	return bench, nil
}

// configure returns the configuration of each core that the suite needs, and the template.
func (s Subject) configure(ctx context.Context, inspector *pluginhost.Inspector, bench *Bench) ([]pluginhost.Config, json.RawMessage, error) {
	described := inspector.Schema()
	program, err := s.Host.Find(s.Plugin)
	if err != nil {
		return nil, nil, err
	}
	found, err := s.findExample(program, described)
	if err != nil {
		return nil, nil, err
	}
	bench.Source, s.Plugin.Env = found.path, found.env

	if found.settings[folderSetting] == nil && slices.ContainsFunc(described.Settings, func(f schema.Field) bool { return f.Name == folderSetting && f.Path }) {
		s.Settings = append([]string{folderSetting + "=" + filepath.Join(bench.scratch, folderSetting)}, s.Settings...)
	}
	assignments := [][]string{s.Settings}
	if s.Plugin.Kind == pluginhost.KindElector || s.Peer || len(s.PeerSettings) > 0 {
		assignments = append(assignments, slices.Concat(s.Settings, s.PeerSettings))
	}
	configDir, err := filepath.Abs(cmp.Or(found.dir, "."))
	if err != nil {
		return nil, nil, err
	}
	var cores []pluginhost.Config
	for _, assigned := range assignments {
		settings, err := found.settings.with("--setting", assigned, described.Settings)
		if err == nil {
			err = settings.check("--setting", described.Settings, func(encoded json.RawMessage) ([]pluginhost.Problem, error) {
				return inspector.ValidateSettings(ctx, encoded)
			})
		}
		if err != nil {
			return nil, nil, err
		}
		cores = append(cores, pluginhost.Config{Plugin: s.Plugin, Settings: settings.encode(), Env: sdk.Env{ConfigDir: configDir}})
	}

	template, err := found.template.with("--template", s.Template, described.Template)
	if err == nil && s.Plugin.Kind == pluginhost.KindInstance {
		err = template.check("--template", described.Template, func(encoded json.RawMessage) ([]pluginhost.Problem, error) {
			return inspector.ValidateTemplate(ctx, encoded, instance.Use{})
		})
	}
	return cores, template.encode(), err
}

func (b *Bench) start(ctx context.Context, host pluginhost.Host, configs []pluginhost.Config, template json.RawMessage) error {
	switch b.Kind {
	case pluginhost.KindInstance:
		cores, err := startCores(ctx, b, 1, configs, host.StartInstance, func(p *pluginhost.Instance) instance.Provider[json.RawMessage] { return proxy{p} })
		if err != nil {
			return err
		}
		b.Suite = conformance.InstanceSuiteOn(cores, template)
	case pluginhost.KindElector:
		cores, err := startCores(ctx, b, len(configs), configs, host.StartElector, func(p *pluginhost.Elector) elector.Provider { return p })
		if err != nil {
			return err
		}
		b.Suite = conformance.ElectorSuiteOn(cores)
	default:
		cores, err := startCores(ctx, b, len(configs), configs, host.StartState, func(p *pluginhost.State) state.Provider { return p })
		if err != nil {
			return err
		}
		b.Suite = conformance.StateSuiteOn(cores)
	}
	return nil
}

// proxy lets the suite ask the plugin which uses its template rules out.
type proxy struct{ *pluginhost.Instance }

func (p proxy) Refusal(ctx context.Context, template json.RawMessage, use instance.Use) (string, error) {
	problems, err := p.ValidateTemplate(ctx, template, use)
	return strings.Join(describe(problems), "; "), err
}

// Close stops the plugin and removes its temporary folders.
func (b *Bench) Close() (err error) {
	if b.cores != nil {
		err = b.cores.Close()
	}
	return errors.Join(err, os.RemoveAll(b.scratch))
}
