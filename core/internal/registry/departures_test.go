package registry

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheLatestDeparturesAreRemembered(t *testing.T) {
	var r Registry
	depart := func(id, detail string) {
		r.nodes.departures.add(departure{groupOwner("web"), description{id: id, traits: &traits{provider: "p", detail: detail}}})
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
