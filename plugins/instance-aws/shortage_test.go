package aws

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/sdk/instance"
)

func TestShortageRestsOnePlacementForAWhile(t *testing.T) {
	in := func(name string) map[string]string { return map[string]string{instance.TagPlacement: name} }
	starved := func(name string, at time.Time) machine {
		return machine{Instance: instance.Instance{Tags: in(name), LaunchedAt: at}, starved: true}
	}
	now := time.Now()
	listed := []machine{starved("spot", now), starved("", now), starved("long ago", now.Add(-time.Hour))}
	var known shortages
	known.note(listed, now)

	now = now.Add(2 * shortageRest)
	assert.Error(t, known.refusal(in("spot"), now), "however late the next launch comes")
	assert.Error(t, known.refusal(in("spot"), now.Add(shortageRest/2)))
	for _, other := range []string{"on-demand", "", "long ago"} {
		assert.NoError(t, known.refusal(in(other), now), other)
	}

	now = now.Add(shortageRest)
	known.note(listed, now)
	assert.NoError(t, known.refusal(in("spot"), now), "an instance that stays listed counts once")
	known.note(append(listed, starved("spot", now)), now)
	assert.Error(t, known.refusal(in("spot"), now))
}
