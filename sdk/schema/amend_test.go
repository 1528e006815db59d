package schema

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAmendChangesOnlyWhatDiffers(t *testing.T) {
	type disk struct {
		Image string `remuda:"image"`
		Size  int    `remuda:"size" default:"10"`
	}
	type machine struct {
		Image  string                   `remuda:"image"`
		Family string                   `remuda:"family"`
		Kind   string                   `remuda:"kind" default:"small"`
		Spot   *bool                    `remuda:"spot"`
		Wait   time.Duration            `remuda:"wait"`
		Waits  map[string]time.Duration `remuda:"waits"`
		Boot   *disk                    `remuda:"boot"`
		Disks  []disk                   `remuda:"disk"`
	}
	for _, test := range []struct {
		data, want string
		change     func(*machine)
	}{
		{`{"wait":"90s","image":""}`, `{"wait":"90s","image":""}`, func(*machine) {}},
		{`{"family":"f","wait":"90s"}`, `{"image":"i","wait":"90s"}`, func(m *machine) { m.Image, m.Family = "i", "" }},
		{`{"disk":[{"size":10},{"image":"f"}]}`, `{"disk":[{"size":10},{"image":"i"}]}`, func(m *machine) { m.Disks[1].Image = "i" }},
		{`{"boot":{}}`, `{"boot":{"image":"i"}}`, func(m *machine) { m.Boot.Image = "i" }},
		{`{"boot":{}}`, `{}`, func(m *machine) { m.Boot = nil }},
		{``, `{"boot":{"size":0},"disk":[{}]}`, func(m *machine) { m.Boot, m.Disks = &disk{}, []disk{{Size: 10}} }},
		{`{}`, `{"kind":"","spot":false}`, func(m *machine) { m.Kind, m.Spot = "", new(false) }},
		{`{}`, `{"waits":{"a":"1s"}}`, func(m *machine) { m.Waits = map[string]time.Duration{"a": time.Second} }},
	} {
		value, err := Decode[machine]([]byte(test.data))
		require.NoError(t, err)
		test.change(&value)
		amended, err := Amend([]byte(test.data), value)
		require.NoError(t, err)
		assert.JSONEq(t, test.want, string(amended))
		again, err := Decode[machine](amended)
		require.NoError(t, err)
		assert.Equal(t, value, again)
	}
}

func TestOnlyAFieldAtTheTopIsInPlace(t *testing.T) {
	type balanced struct {
		Pools []string `remuda:"pools,in_place"`
	}
	fields, err := Of[struct{ balanced }]()
	require.NoError(t, err)
	assert.True(t, fields[0].InPlace)
	_, err = Of[struct {
		Network balanced `remuda:"network"`
	}]()
	assert.ErrorContains(t, err, "put the option on the whole block")
}
