package hetzner

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk"
)

const (
	// markerName is that of an empty placement group, which costs nothing. The API does not say which project a token
	// belongs to, so the marker's ID stands for it: another token finds the same, and another project's does not.
	markerName = "remuda-project"
	// scopeLabel lets a person make a new marker stand for one that was deleted.
	scopeLabel = "remuda-scope"
)

// identifyProject returns the scope, and marks the project if it is new to Remuda.
func (a *api) identifyProject(ctx context.Context) (string, error) {
	ctx = withPriority(ctx, listing)
	scope, err := a.findMarker(ctx)
	if scope == "" && err == nil {
		_, _, refusal := a.PlacementGroup.Create(ctx, hcloud.PlacementGroupCreateOpts{
			Name: markerName, Type: hcloud.PlacementGroupTypeSpread,
			Labels: map[string]string{"remuda-note": "do-not-delete"}, // for whoever tidies up what is empty
		})
		// Another core may have made it meanwhile.
		if scope, err = a.findMarker(ctx); scope == "" && err == nil {
			err = cmp.Or(classify(refusal, "making the placement group %s, which marks the project", markerName),
				fmt.Errorf("the placement group %s was made, but is not listed yet", markerName))
		}
	}
	if sdk.ClassOf(err) == sdk.Invalid { // that would keep the core from starting
		return "", sdk.Errorf(sdk.Unknown, "%w", err)
	}
	return scope, err
}

func (a *api) findMarker(ctx context.Context) (string, error) {
	found, err := everyPage(func(page hcloud.ListOpts) ([]*hcloud.PlacementGroup, *hcloud.Response, error) {
		return a.PlacementGroup.List(ctx, hcloud.PlacementGroupListOpts{ListOpts: page, Name: markerName, Sort: byID})
	}, func(group *hcloud.PlacementGroup) int64 { return group.ID })
	if len(found) == 0 {
		return "", classify(err, "identifying the project")
	}
	return cmp.Or(found[0].Labels[scopeLabel], formatID(found[0].ID)), nil
}
