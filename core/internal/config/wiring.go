package config

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/schema"
)

// Wiring is what a core reads once, at start.
type Wiring struct {
	Cluster string
	// Dir is the absolute path of the folder that holds the cluster block. Commands run there.
	Dir string
	// Instances are in the order of their keys.
	Instances []Provider
	// Elector and State are nil for the built-in providers.
	Elector, State *Provider
	Registries     []Registry
	Discovery      Discovery
	Receivers      []fleet.Receiver
}

// Provider is an instance, elector or state block.
type Provider struct {
	// Kind is "instance", "elector" or "state".
	Kind string
	Type string
	// Name and PollInterval are set only for an instance block.
	Name         string
	PollInterval time.Duration
	// PollIntervalSet reports that the interval is the user's, and not the default.
	PollIntervalSet bool
	Plugin          Plugin
}

// Key is how groups and status name the provider, such as "process.local" or "etcd".
func (p Provider) Key() string {
	if p.Name == "" {
		return p.Type
	}
	return p.Type + "." + p.Name
}

// Plugin says how to start a provider's binary. Every field is optional.
type Plugin struct {
	// Path is absolute.
	Path string
	// SHA256 is in lower-case hexadecimal.
	SHA256 string
	Env    map[string]string
	// Secrets are the sensitive strings in Env.
	Secrets []string
}

// Settings is a provider's own part of its block.
type Settings struct {
	// JSON is in the form that sdk/schema describes.
	JSON    json.RawMessage
	Secrets []string
}

// Registry mirrors machines that Remuda does not manage.
type Registry struct {
	Name string
	// Provider is the Key of an instance block.
	Provider string
	// Match is tried on each instance's name. It is never nil.
	Match *regexp.Regexp
	// CPUs and MemoryMB are used where the provider reports none.
	CPUs, MemoryMB int
}

// Discovery says how nodes are published.
type Discovery struct {
	// DNS is the address to serve on, or empty for none.
	DNS string
}

const defaultPollInterval = 10 * time.Second

var (
	clusterSchema   = bodySchema("name")
	pluginSchema    = bodySchema("path", "sha256", "env")
	registrySchema  = bodySchema("provider", "match", "resources{}")
	resourcesSchema = bodySchema("cpus", "memory_mb")
	discoverySchema = bodySchema("dns")
)

func (p Provider) id() string { return p.Kind + "." + p.Key() }

// ownItems are the items of a provider's block that are the core's, and not the plugin's.
func ownItems(kind string) []string {
	return lo.Ternary(kind == "instance", []string{"plugin{}", "poll_interval"}, []string{"plugin{}"})
}

// declaredProviders lets wiring refer to its own instance blocks, whose schemas it does not need.
func (c *Config) declaredProviders() map[string][]schema.Field {
	return lo.MapValues(c.blocks["instance"], func(*hcl.Block, string) []schema.Field { return nil })
}

// Wiring evaluates the wiring blocks, apart from the settings that need a plugin's schema.
func (c *Config) Wiring() (Wiring, error) {
	var wiring Wiring
	err := c.run(c.declaredProviders(), func(e *evaluation) {
		if cluster := c.blocks["cluster"][""]; cluster != nil {
			name := e.open(cluster, e.newOrigins(cluster), nil, clusterSchema).clusterName()
			wiring.Cluster, wiring.Dir = cmp.Or(name, cluster.Labels[0]), c.sources.absolute(cluster.DefRange, ".")
		} else {
			e.fail(hcl.Range{}, "Missing cluster block", `Add one, such as cluster "demo" {}. Its name marks the instances that Remuda may change.`)
		}
		for _, source := range c.sorted("instance") {
			wiring.Instances = append(wiring.Instances, *e.providerBlock(source))
		}
		wiring.Elector, wiring.State = e.providerBlock(c.blocks["elector"][""]), e.providerBlock(c.blocks["state"][""])
		for _, source := range c.sorted("registry") {
			wiring.Registries = append(wiring.Registries, e.open(source, e.newOrigins(source), nil, registrySchema).registry(source.Labels[0]))
		}
		for _, source := range c.sorted("notify") {
			wiring.Receivers = append(wiring.Receivers, e.open(source, e.newOrigins(source), nil, notifySchema).receiver(source.Labels[0]))
		}
		if source := c.blocks["discovery"][""]; source != nil {
			wiring.Discovery = e.open(source, e.newOrigins(source), nil, discoverySchema).discovery()
		}
	})
	if err != nil {
		return Wiring{}, err
	}
	return wiring, nil
}

// Settings evaluates one provider's settings against its plugin's schema.
func (c *Config) Settings(provider Provider, fields []schema.Field) (Settings, error) {
	var settings Settings
	err := c.run(c.declaredProviders(), func(e *evaluation) {
		source, ok := lo.Find(c.sorted(provider.Kind), func(source *hcl.Block) bool { return blockID(source) == provider.id() })
		if !ok {
			e.fail(hcl.Range{}, "Unknown provider", "There is no block for %s.", provider.id())
			return
		}
		o := e.newOrigins(source)
		for _, secret := range provider.Plugin.Secrets {
			o.secrets[secret] = true
		}
		var object cty.Value
		if e.succeeds(func() {
			items := bodySchema(append(fieldItems(fields), ownItems(provider.Kind)...)...)
			object = e.open(source, o, nil, items).fields(fields, decoding{absolutePaths: true})
		}) {
			e.checkRequired(object, fields, o, place{})
			settings.JSON, _ = e.encode(object, source.DefRange)
			settings.Secrets = o.sortedSecrets()
		}
	})
	if err != nil {
		return Settings{}, err
	}
	return settings, nil
}

// clusterName returns the name that overrides the block's label, if it has one.
func (b block) clusterName() (name string) {
	if b.text("name", &name) {
		if err := fleet.CheckName(name); err != nil {
			b.fail(b.at("name"), "Invalid name", "%v.", err)
		}
	}
	return name
}

func (e *evaluation) providerBlock(source *hcl.Block) *Provider {
	if source == nil {
		return nil
	}
	provider := &Provider{Kind: source.Type, Type: source.Labels[0]}
	b := e.peek(source, e.newOrigins(source), nil, bodySchema(ownItems(source.Type)...))
	if source.Type == "instance" {
		interval := fleet.Duration(defaultPollInterval)
		provider.PollIntervalSet = b.duration("poll_interval", &interval)
		if provider.PollIntervalSet && (interval < fleet.MinInterval || interval > fleet.MaxDuration) {
			b.invalid("poll_interval", fmt.Errorf("must be from %s to ten years", fleet.MinInterval))
		}
		provider.Name, provider.PollInterval = source.Labels[1], interval.Std()
	}
	if plugin, ok := b.single("plugin", pluginSchema); ok {
		provider.Plugin = plugin.plugin()
	}
	return provider
}

func (b block) plugin() (plugin Plugin) {
	if b.text("path", &plugin.Path) && plugin.Path != "" {
		plugin.Path = b.sources.absolute(b.at("path"), plugin.Path)
	}
	if b.text("sha256", &plugin.SHA256) {
		plugin.SHA256 = strings.ToLower(strings.TrimSpace(plugin.SHA256))
		if digest, err := hex.DecodeString(plugin.SHA256); err != nil || len(digest) != 32 {
			b.invalid("sha256", errors.New("must be 64 hexadecimal digits, as sha256sum prints them"))
		}
	}
	if env, ok := b.secret("env", stringMap); ok {
		plugin.Env = lo.MapValues(env.AsValueMap(), func(value cty.Value, _ string) string { return value.AsString() })
	}
	plugin.Secrets = b.origins.sortedSecrets()
	return plugin
}

func (b block) registry(name string) Registry {
	registry := Registry{Name: name}
	b.required("provider", func() bool { return b.provider(&registry.Provider) })
	var pattern string
	b.text("match", &pattern)
	var err error
	if registry.Match, err = regexp.Compile(pattern); err != nil {
		b.invalid("match", fmt.Errorf("must be a regular expression: %w", err))
	}
	if resources, ok := b.single("resources", resourcesSchema); ok {
		for name, target := range map[string]*int{"cpus": &registry.CPUs, "memory_mb": &registry.MemoryMB} {
			if resources.integer(name, target) && *target < 0 {
				resources.invalid(name, errors.New("must not be negative"))
			}
		}
	}
	return registry
}

func (b block) discovery() (discovery Discovery) {
	if b.text("dns", &discovery.DNS) {
		_, port, _ := net.SplitHostPort(discovery.DNS)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			b.invalid("dns", errors.New(`must be an address and port, such as "127.0.0.1:8600"`))
		}
	}
	return discovery
}
