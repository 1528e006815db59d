package hetzner

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/builtin"
	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/engine"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/core/internal/pluginhost"
	hetzner "github.com/remuda/remuda/plugins/instance-hetzner"
	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
)

// site is the whole core and the plugin in this process, with their default settings, so that they can run on fake time.
type site struct {
	*engine.Engine
	t        *testing.T
	file     string
	cloud    *hetznerfake.Cloud
	provider inProcess
}

// newSite must be called in a bubble of fake time, by a test that is not parallel. Its fake takes about as long as Hetzner.
func newSite(t *testing.T) *site {
	s := &site{t: t, file: filepath.Join(t.TempDir(), "main.hcl"), cloud: hetznerfake.New(t, hetznerfake.Options{
		InMemory: true, CreateTime: 15 * time.Second, ActionTime: 3 * time.Second, ShutdownTime: 10 * time.Second, HealthTime: 45 * time.Second,
	})}
	network := http.DefaultTransport
	http.DefaultTransport = s.cloud
	defer func() { http.DefaultTransport = network }()
	settings, err := schema.Decode[hetzner.Settings](fmt.Appendf(nil, `{"token": %q, "endpoint": %q}`, hetznerfake.Token, s.cloud.URL))
	require.NoError(t, err)
	s.provider.Provider, err = hetzner.New(t.Context(), sdk.Env{Log: hclog.NewNullLogger()}, settings)
	require.NoError(t, err)
	return s
}

func (s *site) load(groups string) (parts engine.Parts) {
	require.NoError(s.t, os.WriteFile(s.file, []byte("cluster \"demo\" {}\ninstance \"hetzner\" \"main\" {}\n"+groups), 0o600))
	files, err := config.Load([]string{s.file}, config.Options{})
	require.NoError(s.t, err)
	parts.Wiring, err = files.Wiring()
	require.NoError(s.t, err)
	block := parts.Wiring.Instances[0]
	parts.Templates = map[string]engine.Templates{block.Key(): s.provider}
	parts.Sources = []inventory.Source{{Provider: s.provider, Name: block.Key(), Type: block.Type, PollInterval: block.PollInterval}}
	parts.Groups, err = files.Groups(map[string][]schema.Field{block.Key(): s.provider.Schema().Template})
	require.NoError(s.t, err)
	return parts
}

func (s *site) start(groups string) {
	parts := s.load(groups)
	parts.Name, parts.Log = "a", hclog.NewNullLogger()
	folder, err := builtin.Lock(s.t.TempDir(), parts.Name)
	require.NoError(s.t, err)
	state, err := folder.OpenState(parts.Log)
	require.NoError(s.t, err)
	ledger, err := folder.OpenElector()
	require.NoError(s.t, err)
	parts.State, parts.Elector, parts.Closers = state, ledger, []io.Closer{folder, state, ledger}

	s.Engine = engine.Assemble(parts)
	ended := make(chan error)
	go func() { ended <- s.Run(s.t.Context()) }()
	s.t.Cleanup(func() { assert.NoError(s.t, <-ended) })
	_, err = s.Leader(s.t.Context())
	require.NoError(s.t, err)
}

func (s *site) apply(groups string) {
	_, err := s.Apply(s.t.Context(), fleet.Proposal{Groups: s.load(groups).Groups})
	require.NoError(s.t, err)
}

// inProcess does for the core what the plugin's host does.
type inProcess struct {
	instance.Provider[hetzner.Template]
}

func decoded(template json.RawMessage) hetzner.Template {
	return lo.Must(schema.Decode[hetzner.Template](template))
}

func (p inProcess) Schema() schema.Plugin {
	return schema.Plugin{Template: lo.Must(schema.Of[hetzner.Template]())}
}

func (p inProcess) Declared() instance.Abilities { return instance.Abilities{} }

func (p inProcess) ValidateTemplate(_ context.Context, template json.RawMessage, use instance.Use) ([]pluginhost.Problem, error) {
	return nil, decoded(template).Validate(use)
}

func (p inProcess) Create(ctx context.Context, l instance.Launch[json.RawMessage]) ([]instance.Instance, error) {
	return p.Provider.Create(ctx, instance.Launch[hetzner.Template]{Token: l.Token, Count: l.Count, Tags: l.Tags, Template: decoded(l.Template)})
}

func (p inProcess) Finish(ctx context.Context, template json.RawMessage, ids []string) error {
	return p.Provider.(instance.Finisher[hetzner.Template]).Finish(ctx, decoded(template), ids)
}

func (p inProcess) Drain(ctx context.Context, template json.RawMessage, ids []string) error {
	return p.Provider.(instance.Drainer[hetzner.Template]).Drain(ctx, decoded(template), ids)
}
