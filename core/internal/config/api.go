// Package config turns a user's HCL files into a core's wiring and into group specs.
package config

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/schema"
)

// Options gives values to variables. Vars override VarFiles, which override Environ.
type Options struct {
	// Vars are "name=value".
	Vars     []string
	VarFiles []string
	// Environ is as from os.Environ. Only REMUDA_VAR_name entries are read.
	Environ []string
}

// Config is a set of parsed files, evaluated on demand. It is safe for concurrent use.
// Every error that this package returns is a Diagnostics.
type Config struct{}

// Load parses the files, and the files directly inside the folders, that paths name.
func Load(paths []string, options Options) (*Config, error) { return nil, errors.ErrUnsupported }

// Find returns the configuration files that Load would read.
func Find(paths []string) ([]string, error) { return nil, errors.ErrUnsupported }

// Format returns a file in the canonical layout. JSON syntax is checked and returned unchanged.
func Format(name string, content []byte) ([]byte, error) { return nil, errors.ErrUnsupported }

// Files returns the absolute path of each file read so far, by Load or by a function such as file.
func (c *Config) Files() []string { return nil }

// Fingerprints returns a digest of each wiring block, keyed by such as "instance.process.local".
// It is empty for files that hold only groups.
func (c *Config) Fingerprints() map[string]string { return nil }

// Wiring evaluates the wiring blocks, apart from the settings that need a plugin's schema.
func (c *Config) Wiring() (Wiring, error) { return Wiring{}, errors.ErrUnsupported }

// Settings evaluates one provider's settings against its plugin's schema.
func (c *Config) Settings(provider Provider, fields []schema.Field) (Settings, error) {
	return Settings{}, errors.ErrUnsupported
}

// Groups evaluates the group blocks, in name order, against each instance provider's template
// fields, keyed by such as "process.local".
func (c *Config) Groups(schemas map[string][]schema.Field) ([]fleet.Spec, error) {
	return nil, errors.ErrUnsupported
}

// Locate turns the fleet.Problems in err into Diagnostics at the lines that Groups read them from.
// It returns any other error as it is.
func (c *Config) Locate(err error) error { return err }

// LocateSettings turns a provider's failure into Diagnostics at its block: one for each sdk.Error
// in err's tree, at the line of its Field, or else one for the whole.
func (c *Config) LocateSettings(provider Provider, err error) error { return err }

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
}

// Provider is an instance, elector or state block.
type Provider struct {
	// Kind is "instance", "elector" or "state".
	Kind string
	Type string
	// Name and PollInterval are set only for an instance block.
	Name         string
	PollInterval time.Duration
	Plugin       Plugin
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

// Diagnostic is one error in a user's input. It holds no sensitive value.
type Diagnostic struct {
	Summary string `json:"summary"`
	Detail  string `json:"detail,omitempty"`
	// File, Line and Column are unset for an error that has no place. They count from one.
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// Snippet is the text of the line.
	Snippet string `json:"snippet,omitempty"`
}

// Diagnostics is an error that lists what is wrong with a configuration. Its text has a line for each.
type Diagnostics []Diagnostic

func (d Diagnostics) Error() string { return "" }

// Render writes the diagnostics for a person, with their snippets.
func (d Diagnostics) Render(w io.Writer, colour bool) error { return errors.ErrUnsupported }
