package engine

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// claimFinder is the Templates of a plugin that can be asked what only one instance can hold.
type claimFinder interface {
	Claims(ctx context.Context, template json.RawMessage, use instance.Use) ([]instance.Claim, error)
}

// checkClaims refuses members of a quorum that name the same address or disk. A rollout would find that
// out only after it had destroyed a healthy member.
func checkClaims(ctx context.Context, templates map[string]Templates, specs []fleet.Spec) error {
	type resource struct{ provider, name string }
	var problems fleet.Problems
	for _, spec := range specs {
		if spec.Policy.Kind != fleet.Quorum {
			continue
		}
		holders, use := map[resource]string{}, spec.Policy.Use()
		for _, slot := range spec.Slots {
			plugin, ok := templates[slot.Provider].(claimFinder)
			if !ok {
				continue
			}
			use.Member = slot.Name
			claims, err := plugin.Claims(ctx, slot.Template, use)
			if err != nil {
				return couldNotCheck(slot.Provider, spec.Name, err)
			}
			for _, claim := range claims {
				claimed := resource{slot.Provider, claim.Resource}
				if holder, held := holders[claimed]; !held {
					holders[claimed] = slot.Name
				} else if holder != slot.Name && len(problems) < maxProblems {
					message := fmt.Sprintf("member %s has it too, and only one can; use each.key or each.value to give each its own", holder)
					problems = append(problems, fleet.Problem{Group: spec.Name, Slot: slot.Name, Field: claim.Field, Message: message})
				}
			}
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}
