package registry

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheLatestDeparturesAreRemembered(t *testing.T) {
	r := Registry{mirror: newMirror()}
	depart := func(id, detail string) {
		r.nodes.departures.add(departure{groupOwner("web"), description{id: id, traits: &traits{provider: "p", detail: detail}}, time.Now()})
	}
	for i := range 10_002 {
		depart(fmt.Sprint("i-", i), "surplus")
	}
	depart("i-5000", "once more")
	detailOf := func(group, provider, id string) string {
		last, _ := r.Departed(group, provider, id)
		return last.Detail
	}
	assert.Empty(t, detailOf("web", "p", "i-2"))
	assert.Equal(t, "surplus", detailOf("web", "p", "i-3"))
	assert.Equal(t, "once more", detailOf("web", "p", "i-5000"))
	assert.Empty(t, detailOf("db", "p", "i-3"))
	assert.Empty(t, detailOf("web", "q", "i-3"))
}

func TestAGroupSeesNoDepartureFromAnEarlierOneOfItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := Registry{mirror: newMirror()}
		remembered := func() bool {
			time.Sleep(time.Second)
			r.mirror.putGroup("web", nil)
			_, found := r.Departed("web", "p", "i-1")
			return found
		}
		r.mirror.putGroup("web", nil)
		r.nodes.departures.add(departure{groupOwner("web"), description{id: "i-1", traits: &traits{provider: "p"}}, time.Now()})
		assert.True(t, remembered(), "a new status is not a new group")
		r.mirror.dropGroup("web")
		assert.False(t, remembered())
	})
}
