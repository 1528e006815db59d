package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

func movedBlock(from, to string) string { return "moved {\nfrom = " + from + "\nto = " + to + "\n}\n" }

// propose stands in for the evaluation of two blocks: db, and web with a for_each whose one key is eu.
func propose(t *testing.T, f files) (fleet.Proposal, error) {
	f["groups.hcl"] = "group \"db\" {}\ngroup \"web\" {}\n"
	f.write(t)
	config, err := Load([]string{"."}, Options{})
	if err != nil {
		return fleet.Proposal{}, err
	}
	return config.Propose([]fleet.Spec{{Name: "db"}, {Name: "web-eu"}})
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

func TestMistakenMoves(t *testing.T) {
	for text, want := range map[string]string{
		movedBlock(`"old"`, "group.db"):                                      "Name a group as group.NAME",
		movedBlock("group.old.name", "group.db"):                             "Name a group as group.NAME",
		movedBlock("group.old[0]", "group.db"):                               "Name a group as group.NAME",
		movedBlock("group.old", "group.web[var.key]"):                        "Name a group as group.NAME",
		movedBlock(`group.old["a b"]`, "group.db"):                           "is not a valid name",
		"moved { from = group.old }":                                         `"to" is required`,
		movedBlock("group.old", "group.dv"):                                  `no group block named "dv"`,
		movedBlock("group.old", "group.web"):                                 "has for_each",
		movedBlock("group.old", `group.db["eu"]`):                            "has no for_each",
		movedBlock("group.db", `group.web["eu"]`):                            "is still declared",
		movedBlock("group.a", "group.db") + movedBlock("group.a", "group.b"): "moved twice",
		movedBlock("group.a", "group.b") + movedBlock("group.b", "group.a"):  "in a circle",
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
