package config

import (
	"regexp"

	"github.com/hashicorp/hcl/v2"
)

var planStart = regexp.MustCompile(`^\s*\{\s*"(remuda_plan|created_at)"`)

// IsSavedPlan tells a saved plan from a configuration, even if it was reformatted or cut short.
func IsSavedPlan(text []byte) bool { return planStart.Match(text) }

// notConfiguration quotes nothing, since a plan holds secrets.
func notConfiguration(name string) hcl.Diagnostics {
	return errorAt(hcl.Range{}, "Not a configuration",
		"%s is a saved plan. `remuda plan %[1]s` shows it and checks that it still holds, and `remuda apply %[1]s` applies it.", name)
}
