package rollout_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPlanShowsWhatChangesAndNoSecret(t *testing.T) {
	t.Parallel()
	s := newSite(t, "db", `
provider = instance.mock.lab
members  = { a = "v1", b = "v1", c = "v1" }
template {
  image     = each.value
  zone      = each.key == "b" ? var.password : null
  user_data = each.key == "b" ? "boot-hush-1" : null
}
hook "after_healthy" { command = ["echo", "logged in with", var.password] }
`)
	s.lab.Write("password.hcl", "variable \"password\" {\n default = \"hush-1\"\n sensitive = true\n}\n")
	old := s.settled().members()
	s.lab.Edit("password.hcl", "hush-1", "hush-2")
	s.lab.Edit("group.hcl", "boot-hush-1", "boot-hush-3")
	s.lab.Edit("group.hcl", `b = "v1"`, `b = "v2"`)

	plan := s.Must("plan")
	assert.Contains(t, plan, `template.image = "v1" -> "v2"`)
	assert.Contains(t, plan, "template.zone = (sensitive)")
	assert.Contains(t, plan, "template.user_data = (sensitive)")
	assert.Contains(t, plan, "replace member b ("+old["b"]+")")
	assert.NotContains(t, plan, old["a"])
	s.idle()

	shown := []string{plan, s.Must("plan", "--json"), s.Must("apply", "--yes", "--wait")}
	for _, command := range []string{"status db", "events", "rollout history db", "nodes"} {
		shown = append(shown, s.Must(strings.Fields(command)...), s.Must(strings.Fields(command+" --json")...))
	}
	everything := strings.Join(shown, "\n") + s.Log()
	assert.Contains(t, everything, "logged in with (sensitive)")
	assert.NotContains(t, everything, "hush")
	assert.Equal(t, []string{"-b", "+b"}, s.steps()[3:], "the plan should have come true")
	assert.Equal(t, "boot-hush-3", s.verdict().Live[2].Template.UserData)
}
