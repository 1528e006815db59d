package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

func movedBlock(from, to string) string { return "moved {\nfrom = " + from + "\nto = " + to + "\n}\n" }

// propose stands in for the evaluation of two blocks: db, and web with a for_each whose keys are eu and ap.
func propose(t *testing.T, f files) (fleet.Proposal, error) {
	f["groups.hcl"] = "group \"db\" {}\ngroup \"web\" { for_each = { eu = 1, ap = 1 } }\n"
	f.write(t)
	config, err := Load([]string{"."}, Options{})
	if err != nil {
		return fleet.Proposal{}, err
	}
	return config.Propose([]fleet.Spec{{Name: "db"}, {Name: "web-ap"}, {Name: "web-eu"}})
}

func TestMoves(t *testing.T) {
	proposal, err := propose(t, files{
		"a.hcl":      movedBlock("group.web", `group.web["eu"]`) + movedBlock("group.far", `group.web["us"]`) + movedBlock("group.a", "group.b"),
		"b.hcl.json": `{"moved": [{"from": "group.b", "to": "group.c[\"1\"]"}, {"from": "group.c-1", "to": "group.db"}]}`,
	})
	require.NoError(t, err)
	assert.Equal(t, []fleet.Move{
		{From: "web", To: "web-eu"}, {From: "far", To: "web-us"}, {From: "a", To: "b"}, {From: "b", To: "c-1"}, {From: "c-1", To: "db"},
	}, proposal.Moves)
}

func TestOneBlockMovesAWholeForEach(t *testing.T) {
	for text, want := range map[string]string{
		movedBlock("group.a", "group.web"):                                                                             "a-ap>web-ap a-eu>web-eu",
		movedBlock("group.a", "group.b") + movedBlock("group.b", "group.web"):                                          "a-ap>b-ap a-eu>b-eu b-ap>web-ap b-eu>web-eu",
		movedBlock("group.a", "group.web") + movedBlock(`group.a["ap"]`, "group.db"):                                   "a-ap>db a-eu>web-eu",
		movedBlock("group.a", "group.web") + movedBlock(`group.web["uk"]`, `group.web["eu"]`):                          "a-ap>web-ap a-eu>web-eu a-uk>web-uk web-uk>web-eu",
		movedBlock("group.x", "group.a") + movedBlock("group.a", `group.a["eu"]`) + movedBlock("group.a", "group.web"): "a-ap>web-ap a-eu>web-eu a>a-eu x>a",
		movedBlock("group."+strings.Repeat("a", fleet.MaxNameLength), "group.web"):                                     "",
	} {
		proposal, err := propose(t, files{"a.hcl": text})
		require.NoError(t, err, text)
		assert.ElementsMatch(t, strings.Fields(want), lo.Map(proposal.Moves, func(m fleet.Move, _ int) string { return m.From + ">" + m.To }), text)
	}
}

func TestMovesOfAWholeForEachCountAgainstTheLimit(t *testing.T) {
	var text strings.Builder
	for i := range fleet.MaxMoves/2 + 1 {
		text.WriteString(movedBlock(fmt.Sprint("group.old", i), "group.web"))
	}
	_, err := propose(t, files{"a.hcl": text.String()})
	assert.ErrorContains(t, err, "more than 10000 groups")
}

func TestASavedPlanIsNamedAndNotQuoted(t *testing.T) {
	const plan = `{"remuda_plan":1,"proposal":{"groups":[{"secrets":["hush"]}]}}`
	files{"release.plan": plan, "plan.json": plan, "main.hcl": `variable "created_at" {}`, "vars.json": `{"created_at": "noon"}`}.write(t)
	for _, name := range []string{"release.plan", "plan.json"} {
		_, loading := Load([]string{name}, Options{})
		_, formatting := Format(name, []byte(plan))
		for _, err := range []error{loading, formatting} {
			require.ErrorContains(t, err, name+" is a saved plan")
			assert.NotContains(t, err.Error(), "hush")
		}
	}
	_, err := Load([]string{"main.hcl"}, Options{VarFiles: []string{"vars.json"}})
	assert.NoError(t, err)
}

func TestMistakenMoves(t *testing.T) {
	for text, want := range map[string]string{
		movedBlock(`"old"`, "group.db"):                                         "Name a group as group.NAME",
		movedBlock("group.old.name", "group.db"):                                "Name a group as group.NAME",
		movedBlock("group.old[0]", "group.db"):                                  "Name a group as group.NAME",
		movedBlock("group.old", "group.web[var.key]"):                           "Name a group as group.NAME",
		movedBlock(`group.old["a b"]`, "group.db"):                              "is not a valid name",
		"moved { from = group.old }":                                            `"to" is required`,
		movedBlock("group.old", "group.dv"):                                     `no group block named "dv"`,
		movedBlock(`group.old["eu"]`, "group.web"):                              "has for_each",
		movedBlock("group.db", "group.web"):                                     "give each its key",
		movedBlock("group.web", "group.a") + movedBlock("group.a", "group.web"): "is still declared",
		movedBlock("group.old", "group.web-us"):                                 `group.web["us"]`,
		movedBlock("group.old", `group.db["eu"]`):                               "has no for_each",
		movedBlock("group.db", `group.web["eu"]`):                               "is still declared",
		movedBlock("group.a", "group.db") + movedBlock("group.a", "group.b"):    "moved twice",
		movedBlock("group.a", "group.b") + movedBlock("group.b", "group.a"):     "in a circle",
	} {
		_, err := propose(t, files{"a.hcl": text})
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "a.hcl")
	}
}

func TestAClustersNameOverridesItsLabel(t *testing.T) {
	for body, want := range map[string][2]string{`name = "shop-${var.env}"`: {"shop-prod", "shop-prod"}, "": {"shop", ""}} {
		config := files{"main.hcl": "variable \"env\" {}\ncluster \"shop\" {\n" + body + "\n}"}.load(t, Options{Vars: []string{"env=prod"}})
		wiring, err := config.Wiring()
		require.NoError(t, err)
		proposal, err := config.Propose(nil)
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{wiring.Cluster, proposal.Cluster})
	}
}
