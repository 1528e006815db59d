package spine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMovedAliasChangesAFleetOnlyWhenItIsApplied(t *testing.T) {
	r := prepare(t, mock(), strings.Replace(web(2), "v1", "@stable", 1))
	r.cloud.Hand("alias", "stable", "v1")
	r.core.Args = []string{"--watch"}
	r.core.Start()
	r.awaitSteady()

	r.cloud.Hand("alias", "stable", "v2")
	r.core.Restart()
	r.Edit(file, "size = 2", "size = 3")
	r.awaitCreates("web", 3)
	r.awaitSteady()
	assert.Equal(t, map[string]int{"v1": 3}, images(r.judge().Group("web")))

	assert.Contains(t, r.apply(), `template.image = "v1" -> "v2"`)
	assert.Equal(t, map[string]int{"v2": 3}, images(r.judge().Group("web")))

	r.Edit(file, "@stable", "@mistyped")
	refused(t, r.core.Run("plan"), `there is no alias "mistyped"`, "main.hcl")
}

func TestLoadBalancersChangeInPlace(t *testing.T) {
	r := startSteady(t, mock(`balancers = ["blue", "green"]`), strings.Replace(web(2), `{ image = "v1" }`, `{ balancers = ["blue"] }`, 1))
	r.Edit(file, `["blue"]`, `["green"]`)
	assert.Regexp(t, `update 2 instances \(.*\): balancers can change in place`, r.apply())
	r.expectOnly("web", 2)

	moves := map[string]string{}
	for _, entry := range r.cloud.Journal() {
		if entry.Balancer != "" {
			moves[entry.ID] += entry.Op + " " + entry.Balancer + ";"
		}
	}
	for _, id := range r.live("web") {
		assert.Equal(t, "attach blue;attach green;detach blue;", moves[id])
	}
}
