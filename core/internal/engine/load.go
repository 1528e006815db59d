package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
)

// Source says where a configuration is, and where its plugins are.
type Source struct {
	Paths      []string
	Options    config.Options
	PluginDirs []string
}

// Loaded is a configuration that has been evaluated, and checked by its plugins.
type Loaded struct {
	Wiring config.Wiring
	fleet.Proposal

	files *config.Config
	// settings is keyed by the block's kind and key.
	settings map[[2]string]config.Settings
}

// Templates is what an instance plugin can tell about templates without reaching its platform.
type Templates interface {
	Schema() schema.Plugin
	Declared() instance.Abilities
	ValidateTemplate(ctx context.Context, template json.RawMessage, use instance.Use) ([]pluginhost.Problem, error)
}

// Load evaluates and checks a configuration. It runs the plugins but does not configure them, and so
// needs no credentials. Mistakes in the files come back as config.Diagnostics.
func Load(ctx context.Context, source Source, log hclog.Logger) (*Loaded, error) {
	files, err := config.Load(source.Paths, source.Options)
	if err != nil {
		return nil, err
	}
	loaded := &Loaded{files: files, settings: map[[2]string]config.Settings{}}
	if loaded.Wiring, err = files.Wiring(); err != nil {
		return nil, err
	}
	host := pluginhost.Host{Dirs: source.PluginDirs, Log: log}
	templates := map[string]Templates{}
	for _, block := range blocksOf(loaded.Wiring) {
		plugin, err := host.Open(ctx, pluginOf(block))
		if err != nil {
			return nil, files.LocateSettings(block, err)
		}
		defer plugin.Close()
		if err := loaded.loadSettings(ctx, block, plugin); err != nil {
			return nil, err
		}
		if block.Kind == string(pluginhost.KindInstance) {
			templates[block.Key()] = plugin
		}
	}
	if loaded.Groups, err = files.Groups(schemasOf(templates)); err != nil {
		return nil, err
	}
	if loaded.Proposal, err = files.Propose(loaded.Groups); err != nil {
		return nil, err
	}
	if err := checkTemplates(ctx, templates, loaded.Groups); err != nil {
		return nil, files.Locate(err)
	}
	return loaded, nil
}

func blocksOf(wiring config.Wiring) []config.Provider {
	blocks := slices.Clone(wiring.Instances)
	for _, block := range []*config.Provider{wiring.Elector, wiring.State} {
		if block != nil {
			blocks = append(blocks, *block)
		}
	}
	return blocks
}

func pluginOf(block config.Provider) pluginhost.Plugin {
	return pluginhost.Plugin{
		Kind: pluginhost.Kind(block.Kind), Type: block.Type,
		Path: block.Plugin.Path, SHA256: block.Plugin.SHA256, Env: block.Plugin.Env,
	}
}

func (l *Loaded) loadSettings(ctx context.Context, block config.Provider, plugin *pluginhost.Inspector) error {
	settings, err := l.files.Settings(block, plugin.Schema().Settings)
	if err != nil {
		return err
	}
	settings.Secrets = slices.Concat(settings.Secrets, block.Plugin.Secrets)
	l.settings[[2]string{block.Kind, block.Key()}] = settings

	problems, err := plugin.ValidateSettings(ctx, settings.JSON)
	faults := []error{err}
	for _, problem := range problems {
		faults = append(faults, sdk.FieldErrorf(problem.Field, "%s", problem.Message))
	}
	if err := errors.Join(faults...); err != nil {
		return l.files.LocateSettings(block, err)
	}
	return nil
}

func schemasOf(templates map[string]Templates) map[string][]schema.Field {
	schemas := make(map[string][]schema.Field, len(templates))
	for name, provider := range templates {
		schemas[name] = provider.Schema().Template
	}
	return schemas
}

// maxProblems bounds a refusal, which could otherwise name every field of every member.
const maxProblems = 100

// lacking returns a setting that needs what a plugin does not offer, and what that is.
func lacking(use instance.Use, has instance.Abilities) (setting, deed string) {
	switch {
	case (use.PowerOff || use.Suspend) && !has.PowerOff:
		return "warm_pool", "stop and start"
	case use.Suspend && !has.Suspend:
		return "warm_pool.state", "suspend"
	case use.Reboot && !has.Reboot:
		return "repair.reboots", "reboot"
	default:
		return "", ""
	}
}

// checkTemplates asks the plugins about each template, and returns their objections as fleet.Problems.
func checkTemplates(ctx context.Context, templates map[string]Templates, specs []fleet.Spec) error {
	type question struct {
		provider, template string
		use                instance.Use
	}
	answers := map[question][]pluginhost.Problem{}
	var problems fleet.Problems
	for _, spec := range specs {
		secrets := sync.OnceValue(func() *fleet.Scrubber { return fleet.NewScrubber(spec.Secrets) })
		for _, slot := range spec.Slots {
			provider := templates[slot.Provider]
			if provider == nil {
				return fleet.Refuse(fleet.ErrInvalid, "group %q uses instance.%s, which the leading core does not have; add its block and restart the cores", spec.Name, slot.Provider)
			}
			asked := question{provider: slot.Provider, template: string(slot.Template), use: spec.Policy.Use()}
			if setting, deed := lacking(asked.use, provider.Declared()); setting != "" {
				message := fmt.Sprintf("instance.%s cannot %s instances; take this out, or use a plugin that can", slot.Provider, deed)
				problems = append(problems, fleet.Problem{Group: spec.Name, Setting: setting, Message: message})
				break
			}
			if spec.Policy.Kind == fleet.Quorum {
				asked.use.Member = slot.Name
			}
			found, answered := answers[asked]
			if !answered {
				var err error
				if found, err = provider.ValidateTemplate(ctx, slot.Template, asked.use); err != nil {
					return couldNotCheck(slot.Provider, spec.Name, err)
				}
				answers[asked] = found
			}
			for _, problem := range found {
				if len(problems) >= maxProblems {
					return problems
				}
				message := secrets().Scrub(problem.Message)
				problems = append(problems, fleet.Problem{Group: spec.Name, Slot: slot.Name, Field: problem.Field, Message: message})
			}
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return checkClaims(ctx, templates, specs)
}

func couldNotCheck(provider, group string, err error) error {
	return fmt.Errorf("%w: instance.%s could not check group %q: %w", fleet.ErrUnavailable, provider, group, err)
}
