package inventory

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk/instance"
)

func TestNothingIsKeptOfAGroupThatHasGone(t *testing.T) {
	v := New(Source{}, "demo")
	for i := range 10 {
		name := fmt.Sprint("g", i)
		v.Subscribe(name, func() {})
		v.takeEvents([]instance.Instance{{ID: name, State: instance.Gone, Tags: map[string]string{instance.TagCluster: "demo", instance.TagGroup: name}}})
		v.Subscribe(name, nil)
	}
	require.Len(t, v.groups, 10)
	v.round++
	v.takeList(nil, time.Now().Add(time.Hour))
	require.Empty(t, v.groups)
	require.Zero(t, v.records.Len())
}
