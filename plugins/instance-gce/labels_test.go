package gce

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// The samples were written by the released plugin.
func TestLabelFormatIsFrozen(t *testing.T) {
	for _, file := range []string{"testdata/labels-v1.json", "testdata/labels-v1-edges.json"} {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		var sample struct{ Tags, Labels map[string]string }
		require.NoError(t, json.Unmarshal(data, &sample))
		labels, err := codec.Labels(nil, sample.Tags)
		require.NoError(t, err)
		assert.Equal(t, sample.Labels, labels)
		assert.Equal(t, sample.Tags, codec.Tags(sample.Labels))
	}
}

func TestAnyValueSurvivesLabelRules(t *testing.T) {
	values := rapid.OneOf(rapid.StringN(0, -1, 140), rapid.StringMatching(`[_2ef.]{0,70}`), rapid.StringMatching(`[a-z]{61,64}|[a-z]{125,127}`))
	for seed := range 500 {
		tags := map[string]string{instance.TagMember: values.Example(seed)}
		labels, err := codec.Labels(nil, tags)
		require.NoError(t, err)
		for _, value := range labels {
			require.Regexp(t, labelValuePattern, value)
		}
		require.Equal(t, tags, codec.Tags(labels))
	}
}

func TestAwkwardNamesReachTheCloudAndComeBack(t *testing.T) {
	t.Parallel()
	_, p := setup(t, gcefake.Options{})
	for _, name := range []string{"10.0.0.5", "10-0-0-5", "DB_0", "数据库", "-", strings.Repeat("Long.", 12)} {
		launch := memberLaunch(name, small)
		launch.Tags[instance.TagGroup] = name
		ids := create(t, p, launch)
		found := list(t, p, instance.Filter{Tags: map[string]string{instance.TagMember: name}})
		require.Equal(t, ids, idsOf(found))
		assert.Equal(t, launch.Tags, found[0].Tags)
	}
}

func TestTagKeepsOtherLabels(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	vm := cloud.AddVM(gcefake.VM{Zone: zoneA, Name: "seed", Labels: map[string]string{"owner": "ops"}})
	for _, member := range []string{strings.Repeat("a", 100), strings.Repeat("b", 63)} {
		cloud.Inject(gcefake.Fault{Method: "instances.setLabels", Status: http.StatusPreconditionFailed, Reason: "conditionNotMet"})
		require.NoError(t, p.Tag(t.Context(), vm.ID(), map[string]string{instance.TagMember: member}))
		assert.Equal(t, map[string]string{"owner": "ops", instance.TagMember: member}, list(t, p, instance.Filter{})[0].Tags)
	}
	requireClass(t, sdk.Invalid, p.Tag(t.Context(), zoneA+"-1", ofCluster.Tags))
	requireClass(t, sdk.Invalid, p.Tag(t.Context(), "seed", ofCluster.Tags))
}
