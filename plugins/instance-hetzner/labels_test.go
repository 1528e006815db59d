package hetzner

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestLabelFormatIsFrozen(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		data, err := os.ReadFile("testdata/labels-v1.json")
		require.NoError(t, err)
		var sample struct{ Tags, Labels map[string]string }
		require.NoError(t, json.Unmarshal(data, &sample))
		r.create(instance.Launch[Template]{Token: sample.Tags[instance.TagLaunch], Count: 1, Tags: sample.Tags, Template: small})
		assert.Equal(t, sample.Labels, r.cloud.Servers()[0].Labels)
		assert.Equal(t, sample.Tags, r.only().Tags)
	})
}

func TestAwkwardNamesReachTheCloudAndComeBack(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		for _, name := range []string{"10.0.0.5", "10-0-0-5", "DB_0", "db_0", "数据库", "-", "a,b!=c", "k in (a)", strings.Repeat("Long-", 13), strings.Repeat("a", 64)} {
			launch := warmLaunch(1, small)
			launch.Tags[instance.TagGroup], launch.Tags[instance.TagMember] = name, name
			ids := r.create(launch)
			found := r.list(instance.Filter{Tags: map[string]string{instance.TagMember: name}})
			require.Equal(t, ids, idsOf(found))
			assert.Equal(t, launch.Tags, found[0].Tags)
		}
		assert.Empty(t, r.list(instance.Filter{Tags: map[string]string{"no,key": "x"}}))
	})
}

func TestTagKeepsOtherLabels(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		seed := r.cloud.AddServer(hetznerfake.Server{Name: "seed", Labels: map[string]string{"owner": "ops"}})
		for _, member := range []string{strings.Repeat("a", 100), strings.Repeat("b", 63)} {
			require.NoError(t, r.Tag(t.Context(), formatID(seed.ID), map[string]string{instance.TagMember: member}))
			assert.Equal(t, map[string]string{"owner": "ops", instance.TagMember: member}, r.only().Tags)
		}
		requireFailure(t, r.Tag(t.Context(), "seed", ofCluster.Tags), sdk.Invalid, `no server with the ID "seed"`)
	})
}
