package gossip

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
)

func TestBadSettingsNameTheirField(t *testing.T) {
	keys := []string{oldKey}
	for _, c := range []struct {
		settings       Settings
		field, message string
	}{
		{Settings{Bind: "0.0.0.0:7946"}, "keys", "0.0.0.0 is not a loopback address"},
		{Settings{Bind: ":7946"}, "keys", "0.0.0.0 is not a loopback address"},
		{Settings{Advertise: "192.0.2.1"}, "keys", "a key is required"},
		{Settings{Join: []string{"192.0.2.1"}}, "keys", "a key is required"},
		{Settings{Keys: []string{oldKey, "hunter2!"}}, "keys.1", "not base64"},
		{Settings{Keys: []string{"c2hvcnQ="}}, "keys.0", "has 5 bytes"},
		{Settings{Keys: []string{""}}, "keys.0", "has 0 bytes"},
		{Settings{Bind: "127.0.0.1:99999"}, "bind", "optional port"},
		{Settings{Join: []string{"127.0.0.1", "http://127.0.0.1:7946"}}, "join.1", "optional port"},
		{Settings{Join: []string{"a,b"}}, "join.0", "optional port"},
		{Settings{Join: []string{""}}, "join.0", "optional port"},
		{Settings{Advertise: "0.0.0.0:1", Keys: keys}, "advertise", "another core can reach"},
		{Settings{Bind: "[::]:7946", Keys: keys}, "advertise", "required"},
	} {
		err := c.settings.Validate()
		problem, ok := errors.AsType[*sdk.Error](err)
		require.True(t, ok, "%+v", c.settings)
		assert.Equal(t, c.field, problem.Field)
		assert.ErrorContains(t, err, c.message)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestSettingsAreReadAsPeopleTypeThem(t *testing.T) {
	c, err := Settings{Join: []string{" 127.0.0.2 ", "::1", "[::1]:80", "cores.example"}, Keys: []string{oldKey + "\r\n"}}.
		check(func(e endpoint) ([]netip.AddrPort, error) { return e.resolve(t.Context()) })
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1:7946", c.bind.String())
	assert.Equal(t, []endpoint{{"127.0.0.2", 7946}, {"::1", 7946}, {"::1", 80}, {"cores.example", 7946}}, c.seeds)
	assert.Len(t, c.keyring.GetPrimaryKey(), 32)
}
