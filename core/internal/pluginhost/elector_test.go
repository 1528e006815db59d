package pluginhost

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// usher is an elector that does nothing but tell, through a file, that it was closed.
type usher struct {
	elector.Provider
	dir string
}

func newUsher(_ context.Context, _ sdk.Env, settings puppetSettings) (elector.Provider, error) {
	return usher{dir: settings.Dir}, nil
}

func (u usher) Close() error { return os.WriteFile(filepath.Join(u.dir, "closed"), nil, 0o600) }

func (b bench) usher() *Elector {
	return start(b.t, b.StartElector, Config{Plugin: Plugin{Type: "usher"}, Settings: json.RawMessage(fmt.Sprintf(`{"dir": %q}`, b.dir))})
}

func TestASignalledElectorIsClosedOnlyOnceItsCoreLetsGo(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	p := b.usher()
	pid := signal(t, p.handle, syscall.SIGTERM)
	await(t, func() bool { return gone(pid) })
	assert.NoFileExists(t, b.path("closed"), "it would have resigned while its core acted")
	require.NoError(t, p.Close())

	// A service manager signals the core and its plugins together.
	b = newBench(t)
	p = b.usher()
	signal(t, p.handle, syscall.SIGTERM)
	require.NoError(t, p.Close())
	assert.FileExists(t, b.path("closed"))
}

func TestAnElectorUnderADebuggerIsClosedForEachNewCore(t *testing.T) {
	b := newBench(t)
	_, setting := b.debug("remuda-elector-usher")
	t.Setenv("REMUDA_ATTACH", setting)
	require.NoError(t, b.usher().Close())
	b.usher()
	assert.FileExists(t, b.path("closed"))
}
