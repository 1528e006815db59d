package builtin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk/conformance"
)

func TestElectorConforms(t *testing.T) {
	e, err := lock(t, t.TempDir()).OpenElector()
	require.NoError(t, err)
	defer e.Close()
	conformance.ElectorSuite(e, e).Test(t)
}

func TestStateConforms(t *testing.T) {
	conformance.StateSuite(openState(t, lock(t, t.TempDir()))).Test(t)
}
